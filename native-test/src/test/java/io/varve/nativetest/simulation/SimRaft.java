package io.varve.nativetest.simulation;

import io.varve.meta.raft.CheckpointStorage;
import io.varve.meta.raft.Membership;
import io.varve.meta.server.Replica;
import io.varve.meta.stored.Batch;
import io.varve.nativetest.harness.Unchecked;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.ratis.server.protocol.TermIndex;

/**
 * A member of a fixed Raft group, in place of Ratis and with its timeouts: pre-votes, elections, replication, purging, and
 * sending checkpoints. Its log is durable at once.
 */
final class SimRaft implements Membership {
    private static final long TICK_MILLIS = 200;
    private static final long ELECTION_NANOS = Duration.ofMillis(400).toNanos();

    /** What each entry is said to weigh, so that checkpoints come every few hundred. */
    private static final int ENTRY_BYTES = 32 << 10;

    /** A null batch is the entry with which a term begins. */
    private record Entry(long term, Batch batch) {}

    /** What outlasts the process. */
    static final class Member {
        Machine machine;
        SimRaft running;
        private final List<Entry> log = new ArrayList<>();

        /** The position before the log's first entry. */
        private TermIndex start = CheckpointStorage.FOUNDING;

        private long term;
        private Member votedFor;

        long lastIndex() {
            return start.getIndex() + log.size();
        }

        Stream<Batch> batches() {
            return log.stream().map(Entry::batch).filter(Objects::nonNull);
        }

        private long termAt(long index) {
            return index == start.getIndex()
                    ? start.getTerm()
                    : after(index - 1).get(0).term();
        }

        private List<Entry> after(long index) {
            return log.subList((int) (index - start.getIndex()), log.size());
        }

        private void startAt(TermIndex checkpoint) {
            long index = checkpoint.getIndex();
            if (index > start.getIndex()) {
                boolean continues = index <= lastIndex() && termAt(index) == checkpoint.getTerm();
                log.subList(0, continues ? (int) (index - start.getIndex()) : log.size())
                        .clear();
                start = checkpoint;
            }
        }
    }

    private static final class Follower {
        long next;
        long matched;
        long heardNanos;
    }

    private final Simulation sim;
    private final SimNetwork network;
    private final SimProcess process;
    private final Member self;
    private final List<Member> others;
    private final Replica replica;
    private final CheckpointStorage checkpoints;
    private final ExecutorService submitter;
    private final ExecutorService applier;

    /** Empty unless it is the leader. */
    private final Map<Member, Follower> followers = new LinkedHashMap<>();

    private final NavigableMap<Long, CompletableFuture<Void>> appends = new TreeMap<>();
    /** Ratis takes a second, but nothing may depend on how soon a leader notices that it has lost its majority. */
    private long stepDownNanos;

    private Member leader;
    private long heardNanos;
    private long committed;
    private long applied;
    private long readyAtIndex;
    private boolean installing;

    SimRaft(
            Simulation sim,
            SimNetwork network,
            SimProcess process,
            Member self,
            List<Member> group,
            Replica replica,
            CheckpointStorage checkpoints) {
        this.sim = sim;
        this.network = network;
        this.process = process;
        this.self = self;
        this.replica = replica;
        this.checkpoints = checkpoints;
        others = group.stream().filter(member -> member != self).toList();
        submitter = process.pool("log", 1);
        applier = process.pool("apply", 1);
    }

    @Override
    public void start() throws IOException {
        loadCheckpoint();
        self.running = this;
        heardNanos = process.nanoTime() - ELECTION_NANOS;
        process.timer("raft")
                .scheduleWithFixedDelay(
                        this::tick, sim.random().nextLong(TICK_MILLIS), TICK_MILLIS, TimeUnit.MILLISECONDS);
    }

    long applied() {
        return applied;
    }

    @Override
    public CompletableFuture<?> append(Batch batch) {
        sim.noteProposed(Unchecked.get(() -> replica.decrypt(batch)));
        CompletableFuture<Void> done = new CompletableFuture<>();
        submitter.execute(() -> {
            if (isLeading()) {
                appends.put(self.lastIndex() + 1, done);
                replicate(batch);
            } else {
                done.completeExceptionally(notLeader());
            }
        });
        return done;
    }

    @Override
    public boolean isLeading() {
        return leader == self && applied >= readyAtIndex;
    }

    @Override
    public boolean knowsLeader() {
        return leader != null;
    }

    @Override
    public boolean isAlone() {
        return false;
    }

    @Override
    public List<MetaServerStatus> members() {
        return sim.metaAddresses().stream()
                .map(address -> MetaServerStatus.newBuilder()
                        .setAddress(address)
                        .setUp(true)
                        .build())
                .toList();
    }

    @Override
    public CompletableFuture<?> add(io.varve.protocol.wire.Member member) {
        throw new UnsupportedOperationException();
    }

    @Override
    public CompletableFuture<?> remove(String address) {
        throw new UnsupportedOperationException();
    }

    @Override
    public void purgeLog() {
        applier.execute(() -> self.startAt(checkpoints.getLatestSnapshot().getTermIndex()));
    }

    @Override
    public long firstStoredIndex() {
        return self.start.getIndex() + 1;
    }

    @Override
    public int logFileBytes() {
        return 1;
    }

    @Override
    public void close() {}

    /** Stands for election without asking whether the others still hear a leader. */
    void campaign() {
        observe(self.term + 1);
        self.votedFor = self;
        long term = self.term;
        askForVotes(term, false, () -> {
            if (self.term == term && leader == null) {
                lead();
            }
        });
    }

    private void tick() {
        long now = process.nanoTime();
        if (leader == self) {
            if (followers.values().stream().allMatch(follower -> now - follower.heardNanos > stepDownNanos)) {
                stepDown();
            }
            followers.keySet().forEach(this::sendEntries);
        } else if (now - heardNanos > ELECTION_NANOS + sim.random().nextLong(ELECTION_NANOS) && !installing) {
            leader = null;
            long term = self.term;
            askForVotes(term + 1, true, () -> {
                if (self.term == term && leader == null) {
                    campaign();
                }
            });
        }
    }

    /** With three members, one more vote is a majority. */
    private void askForVotes(long term, boolean preVote, Runnable onVote) {
        TermIndex last = TermIndex.valueOf(self.termAt(self.lastIndex()), self.lastIndex());
        for (Member other : others) {
            send(other, voter -> {
                if (voter.vote(self, term, last, preVote)) {
                    voter.send(self, candidate -> {
                        if (candidate == this) {
                            onVote.run();
                        }
                    });
                }
            });
        }
    }

    private boolean vote(Member candidate, long term, TermIndex last, boolean preVote) {
        boolean upToDate = last.compareTo(TermIndex.valueOf(self.termAt(self.lastIndex()), self.lastIndex())) >= 0;
        if (preVote) {
            // A candidate whose term is behind catches up here, as it does from a refusal in Ratis.
            long own = self.term;
            if (own >= term) {
                send(candidate, late -> late.observe(own));
            }
            return upToDate && term > own && leader != self && process.nanoTime() - heardNanos > ELECTION_NANOS;
        }
        observe(term);
        if (term == self.term && upToDate && self.votedFor == null) {
            self.votedFor = candidate;
            heardNanos = process.nanoTime();
        }
        return term == self.term && self.votedFor == candidate;
    }

    private void lead() {
        sim.count("elections");
        stepDownNanos = Duration.ofSeconds(sim.chance(0.3) ? 30 : 1).toNanos();
        leader = self;
        readyAtIndex = self.lastIndex() + 1;
        for (Member other : others) {
            Follower follower = new Follower();
            follower.next = readyAtIndex;
            follower.heardNanos = process.nanoTime();
            followers.put(other, follower);
        }
        if (self.after(Math.max(committed, self.start.getIndex())).stream().anyMatch(entry -> entry.batch() != null)) {
            sim.count("elections that inherited undecided entries");
        }
        replicate(null);
    }

    private void observe(long term) {
        if (term > self.term) {
            self.term = term;
            self.votedFor = null;
            stepDown();
        }
    }

    private void stepDown() {
        leader = null;
        heardNanos = process.nanoTime();
        followers.clear();
        appends.values().forEach(append -> submitter.execute(() -> append.completeExceptionally(notLeader())));
        appends.clear();
    }

    private void replicate(Batch batch) {
        self.log.add(new Entry(self.term, batch));
        followers.keySet().forEach(this::sendEntries);
    }

    private void sendEntries(Member other) {
        long term = self.term;
        long before = followers.get(other).next - 1;
        if (before < self.start.getIndex()) {
            sendCheckpoint(other);
            return;
        }
        TermIndex previous = TermIndex.valueOf(self.termAt(before), before);
        List<Entry> entries = List.copyOf(self.after(before));
        long commit = committed;
        send(other, follower -> {
            if (follower.acceptLeader(self, term)) {
                boolean taken = follower.takeEntries(previous, entries, commit);
                long reached = taken ? before + entries.size() : follower.committed;
                follower.send(self, sender -> sender.answered(other, term, taken, reached));
            }
        });
    }

    private boolean acceptLeader(Member sender, long term) {
        observe(term);
        long own = self.term;
        if (term < own) {
            send(sender, stale -> stale.observe(own));
            return false;
        }
        leader = sender;
        heardNanos = process.nanoTime();
        return !installing;
    }

    private boolean takeEntries(TermIndex previous, List<Entry> entries, long commit) {
        long index = previous.getIndex();
        if (index < self.start.getIndex() || index > self.lastIndex() || self.termAt(index) != previous.getTerm()) {
            return false;
        }
        for (Entry entry : entries) {
            if (index < self.lastIndex() && self.termAt(index + 1) != entry.term()) {
                sim.count("times an old leader's entries were dropped");
                self.after(index).clear();
            }
            if (index++ == self.lastIndex()) {
                self.log.add(entry);
            }
        }
        commit(Math.min(commit, index));
        return true;
    }

    private void answered(Member other, long term, boolean taken, long reached) {
        Follower follower = followers.get(other);
        if (follower == null || term != self.term) {
            return;
        }
        follower.heardNanos = process.nanoTime();
        follower.matched = Math.max(follower.matched, reached);
        boolean moved = follower.next != follower.matched + 1;
        follower.next = follower.matched + 1;
        if (follower.matched >= readyAtIndex) {
            commit(follower.matched);
        }
        if (!taken && moved) {
            sendEntries(other);
        }
    }

    private void commit(long index) {
        if (index > committed) {
            committed = index;
            applier.execute(this::applyCommitted);
        }
    }

    private void applyCommitted() {
        while (applied < committed && process.isAlive()) {
            Entry entry = self.after(applied++).get(0);
            if (entry.batch() == null) {
                replica.notifyTermIndexUpdated(entry.term(), applied);
            } else {
                replica.apply(entry.batch(), TermIndex.valueOf(entry.term(), applied), ENTRY_BYTES);
            }
            CompletableFuture<Void> append = appends.remove(applied);
            if (append != null) {
                append.complete(null);
            }
        }
    }

    private void sendCheckpoint(Member other) {
        if (!other.machine.isRunning()) {
            return;
        }
        long term = self.term;
        var latest = checkpoints.getLatestSnapshot();
        try {
            byte[] content = Files.readAllBytes(latest.getFile().getPath());
            send(other, follower -> {
                if (follower.acceptLeader(self, term)) {
                    follower.install(
                            latest.getTermIndex(),
                            content,
                            () -> follower.send(
                                    self, sender -> sender.answered(other, term, false, latest.getIndex())));
                }
            });
        } catch (IOException e) {
            process.exit(e);
        }
    }

    private void install(TermIndex position, byte[] content, Runnable then) {
        installing = true;
        applier.execute(() -> {
            try {
                if (position.getIndex() > committed) {
                    checkpoints.publish(Files.write(process.path("/disk-0/received"), content), position);
                    loadCheckpoint();
                    sim.count("checkpoints sent to a member");
                }
                installing = false;
                then.run();
            } catch (IOException e) {
                process.exit(e);
            }
        });
    }

    private void loadCheckpoint() throws IOException {
        replica.load();
        TermIndex position = replica.getLastAppliedTermIndex();
        self.startAt(position);
        applied = position.getIndex();
        committed = applied;
    }

    private void send(Member other, Consumer<SimRaft> message) {
        network.sendDatagram(process, other.machine, () -> message.accept(other.running));
    }

    private static FsException notLeader() {
        return FsException.of(Code.NOT_LEADER, "It is not the leader.");
    }
}
