package io.varve.meta.raft;

import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotReplyProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotResult;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;
import org.apache.ratis.proto.RaftProtos.RaftGroupIdProto;
import org.apache.ratis.proto.RaftProtos.RaftRpcRequestProto;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.leader.FollowerInfo;
import org.apache.ratis.server.leader.LeaderState;
import org.apache.ratis.server.leader.LogAppenderBase;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.raftlog.RaftLog;
import org.apache.ratis.statemachine.SnapshotInfo;
import org.apache.ratis.util.LifeCycle;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends the leader's log to one follower, with one call of entries and one heartbeat under way at most. No call is made
 * only to tell of a commit. The newest entry is sent by the thread that appended it; this class's own thread sends
 * heartbeats, checkpoints and older entries, which may have to be read from the disk.
 */
final class Replicator extends LogAppenderBase {
    private static final Logger LOG = LoggerFactory.getLogger(Replicator.class);
    /**
     * A follower that the majority has just done without is spare. It gets its entries in a batch once none has come for
     * this long, so that is the longest extra wait when another follower stalls. Entries further apart go to all at once.
     */
    private static final long SPARE_QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private static final long SPARE_BATCH_NANOS = TimeUnit.MILLISECONDS.toNanos(50);
    private static final int MAX_CALL_BYTES = 1 << 20;
    /** Fewer than the follower's log can queue without blocking. */
    private static final int MAX_CALL_ENTRIES = 1024;

    private final Proposer proposer;
    private final PeerLinks forEntries;
    private final PeerLinks forHeartbeats;
    private final long term;
    private final RaftRpcRequestProto envelope;

    /** Guards the fields below. Ratis's own lock is never taken under it, since Ratis calls in with that held. */
    private final Object lock = new Object();

    private boolean sending;
    private boolean beating;
    /** After a failure, nothing but heartbeats is sent until one is answered. */
    private boolean failed;
    /** Whether the log already tells of the present run of failures. */
    private boolean warned;

    private long notBeforeNanos = System.nanoTime();
    private long wakesAtNanos = notBeforeNanos;
    private long notAfterNanos = notBeforeNanos;

    Replicator(
            RaftServer.Division self,
            LeaderState leader,
            FollowerInfo follower,
            Proposer proposer,
            PeerLinks forEntries,
            PeerLinks forHeartbeats) {
        super(self, leader, follower);
        this.proposer = proposer;
        this.forEntries = forEntries;
        this.forHeartbeats = forHeartbeats;
        term = self.getInfo().getCurrentTerm();
        envelope = RaftRpcRequestProto.newBuilder()
                .setRequestorId(self.getId().toByteString())
                .setReplyId(follower.getId().toByteString())
                .setRaftGroupId(RaftGroupIdProto.newBuilder()
                        .setId(self.getMemberId().getGroupId().toByteString()))
                .build();
    }

    @Override
    public void start() {
        proposer.add(this);
        super.start();
    }

    @Override
    public CompletableFuture<LifeCycle.State> stopAsync() {
        proposer.remove(this);
        return super.stopAsync();
    }

    /** Ratis orders calls by their ids only to confirm its own reads, which Varve does not use. */
    @Override
    public long getCallId() {
        return 0;
    }

    @Override
    public Comparator<Long> getCallIdComparator() {
        return Comparator.naturalOrder();
    }

    /** The leader has added an entry to its log. */
    void appended() {
        synchronized (lock) {
            long now = System.nanoTime();
            if (now - notBeforeNanos < 0) {
                notBeforeNanos = now + Math.min(SPARE_QUIET_NANOS, notAfterNanos - now);
            }
        }
        notifyLogAppender();
    }

    @Override
    public void notifyLogAppender() {
        synchronized (lock) {
            if (!hasWork()) {
                return;
            }
            long next = getFollower().getNextIndex();
            boolean newestOnly = next == getRaftLog().getNextIndex() - 1
                    && next > getRaftLog().getStartIndex();
            boolean due = System.nanoTime() - notBeforeNanos >= 0;
            if (!due || !newestOnly || isJoining()) {
                if (due || wakesAtNanos - notBeforeNanos > 0) {
                    lock.notifyAll();
                }
                return;
            }
            sending = true;
        }
        sendEntries();
    }

    @Override
    public void run() throws InterruptedException {
        while (isRunning()) {
            boolean beat;
            boolean send;
            synchronized (lock) {
                long now = System.nanoTime();
                long untilBeat = TimeUnit.MILLISECONDS.toNanos(
                        beating ? getServer().properties().minRpcTimeoutMs() / 4 : millisUntilHeartbeat());
                long untilSend = hasWork() ? notBeforeNanos - now : Long.MAX_VALUE;
                beat = untilBeat <= 0;
                send = untilSend <= 0;
                beating |= beat;
                sending |= send;
                if (!beat && !send) {
                    wakesAtNanos = now + Math.min(untilBeat, untilSend);
                    TimeUnit.NANOSECONDS.timedWait(lock, wakesAtNanos - now);
                }
            }
            if (beat) {
                sendHeartbeat();
            }
            if (send) {
                SnapshotInfo checkpoint = shouldInstallSnapshot();
                if (checkpoint == null) {
                    sendEntries();
                } else {
                    sendCheckpoint(checkpoint);
                }
            }
        }
    }

    /** From the last call, not its answer: {@link DirectAppends} does not reset the follower's timer after a slow sync. */
    private long millisUntilHeartbeat() {
        long silence = getFollower().getLastRpcSendTime().elapsedTimeMs();
        return Math.min(getHeartbeatWaitTimeMs(), getServer().properties().minRpcTimeoutMs() / 2 - silence);
    }

    private boolean hasWork() {
        return !sending
                && !failed
                && isRunning()
                && (hasAppendEntries() || (isJoining() && !getFollower().hasAttemptedToInstallSnapshot()));
    }

    private boolean isJoining() {
        return getLeaderState().isFollowerBootstrapping(getFollower());
    }

    private void sendEntries() {
        long sentNanos = System.nanoTime();
        try {
            long first = getFollower().getNextIndex();
            AppendEntriesRequestProto.Builder request =
                    request(getPrevious(first), getRaftLog().getLastCommittedIndex());
            addEntries(request, first);
            // Checked last: while the term stands, the log has not been overwritten.
            if (!request.hasPreviousLog() || getServer().getInfo().getCurrentTerm() != term) {
                throw FsException.of(Code.EAGAIN, "The log has changed.");
            }
            getFollower().updateLastRpcSendTime(false);
            call(forEntries, request.build())
                    .thenAccept(reply -> entriesAnswered(reply, first, sentNanos))
                    .whenComplete((done, failure) -> endSending(failure));
        } catch (IOException | RuntimeException e) {
            endSending(e);
        }
    }

    private void addEntries(AppendEntriesRequestProto.Builder request, long first) throws IOException {
        long end = Math.min(getRaftLog().getNextIndex(), first + MAX_CALL_ENTRIES);
        long bytes = 0;
        for (long index = first; index < end; index++) {
            LogEntryProto entry = getRaftLog().get(index);
            if (entry == null) {
                throw FsException.of(Code.EAGAIN, "Entry %d has been purged.", index);
            }
            bytes += entry.getSerializedSize();
            if (bytes > MAX_CALL_BYTES && index > first) {
                return;
            }
            request.addEntries(entry);
        }
    }

    private void entriesAnswered(AppendEntriesReplyProto reply, long first, long sentNanos) {
        if (reply.getResult() != AppendEntriesReplyProto.AppendResult.SUCCESS) {
            getFollower().setNextIndex(getNextIndexForInconsistency(first, reply.getNextIndex()));
            return;
        }
        long[] matches = getServer().getInfo().getFollowerMatchIndices();
        long match = reply.getMatchIndex();
        boolean spare = matches != null
                && !isJoining()
                && Arrays.stream(matches).filter(other -> other >= match).count() >= (matches.length + 1) / 2;
        synchronized (lock) {
            notBeforeNanos = spare ? sentNanos + SPARE_QUIET_NANOS : sentNanos;
            notAfterNanos = spare ? sentNanos + SPARE_BATCH_NANOS : sentNanos;
        }
        getFollower().updateMatchIndex(match);
        proposer.synced(getFollowerId(), term, match);
        matched(match);
    }

    private void matched(long index) {
        getFollower().updateNextIndex(index + 1);
        getFollower().updateMatchIndex(index);
        if (index > getRaftLog().getLastCommittedIndex() || isJoining()) {
            getLeaderState().onFollowerSuccessAppendEntries(getFollower());
        }
    }

    /** It names only an entry that the follower is known to have, since others may be on their way. */
    private void sendHeartbeat() {
        long match = getFollower().getMatchIndex();
        getFollower().updateLastRpcSendTime(true);
        AppendEntriesRequestProto request = request(
                        match < 0 ? null : getPrevious(match + 1), getRaftLog().getLastCommittedIndex())
                .build();
        call(forHeartbeats, request).whenComplete((reply, failure) -> {
            if (failure == null) {
                // Makes up for a lost answer. Past this leader's own commits, the follower's could be a later leader's.
                matched(Math.min(reply.getFollowerCommit(), getRaftLog().getLastCommittedIndex()));
            }
            synchronized (lock) {
                beating = false;
                note(failure);
            }
            notifyLogAppender();
        });
    }

    private AppendEntriesRequestProto.Builder request(@Nullable TermIndex previous, long commit) {
        AppendEntriesRequestProto.Builder request = AppendEntriesRequestProto.newBuilder()
                .setServerRequest(envelope)
                .setLeaderTerm(term)
                .setInitializing(isJoining());
        return previous == null
                ? request.setLeaderCommit(RaftLog.INVALID_LOG_INDEX)
                : request.setPreviousLog(previous.toProto()).setLeaderCommit(commit);
    }

    /** Fails if the follower has another leader. */
    private CompletableFuture<AppendEntriesReplyProto> call(PeerLinks links, AppendEntriesRequestProto request) {
        return links.to(getFollower().getPeer())
                .thenCompose(link -> link.appendEntries(request))
                .thenApply(reply -> {
                    answered(reply.getResult() != AppendEntriesReplyProto.AppendResult.NOT_LEADER, reply.getTerm());
                    return reply;
                });
    }

    private void answered(boolean following, long followerTerm) {
        if (!following) {
            getLeaderState().onFollowerTerm(getFollower(), followerTerm);
            throw new CompletionException(FsException.of(Code.NOT_LEADER, "It follows another leader."));
        }
        getFollower().updateLastRpcResponseTime();
    }

    /** One piece at a time, each of which also serves as a heartbeat. */
    private void sendCheckpoint(SnapshotInfo checkpoint) {
        try {
            for (InstallSnapshotRequestProto piece :
                    newInstallSnapshotRequests(UUID.randomUUID().toString(), checkpoint)) {
                getFollower().updateLastRpcSendTime(false);
                InstallSnapshotReplyProto reply = Waits.await(
                        forEntries.to(getFollower().getPeer()).thenCompose(link -> link.installSnapshot(piece)));
                answered(reply.getResult() != InstallSnapshotResult.NOT_LEADER, reply.getTerm());
                if (reply.getResult() == InstallSnapshotResult.ALREADY_INSTALLED) {
                    break;
                } else if (reply.getResult() != InstallSnapshotResult.SUCCESS) {
                    throw FsException.of(Code.EIO, "It refused the checkpoint: %s.", reply.getResult());
                }
            }
            matched(checkpoint.getIndex());
            getFollower().setAttemptedToInstallSnapshot();
            endSending(null);
        } catch (IOException | RuntimeException e) {
            endSending(e);
        }
    }

    private void endSending(@Nullable Throwable failure) {
        synchronized (lock) {
            sending = false;
            note(failure);
            warned &= failure != null;
        }
        notifyLogAppender();
    }

    private void note(@Nullable Throwable failure) {
        failed = failure != null;
        if (failure != null && !warned && isRunning()) {
            warned = true;
            LOG.warn(
                    "Cannot send the log to {}: {}",
                    getFollower().getPeer().getClientAddress(),
                    FsException.from(failure).getMessage());
        }
    }
}
