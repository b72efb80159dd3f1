package io.varve.meta.raft;

import io.varve.meta.stored.Batch;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;
import org.apache.ratis.proto.RaftProtos.StateMachineLogEntryProto;
import org.apache.ratis.protocol.ClientId;
import org.apache.ratis.protocol.RaftPeerId;
import org.apache.ratis.server.RaftConfiguration;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.raftlog.RaftLog;
import org.apache.ratis.thirdparty.com.google.protobuf.UnsafeByteOperations;
import org.jspecify.annotations.Nullable;

/**
 * Appends the leader's batches to Ratis's log, and applies each on the thread that learns of its majority. Ratis would
 * reach the same entry two threads later, and still does whenever the case is not the plain one: the members are
 * changing, or an earlier entry is not yet applied.
 */
public final class Proposer {
    private static final int ENTRY_OVERHEAD_BYTES = 128;

    private final ClientId clientId = ClientId.randomId();
    private final Applier applier;
    private final List<Replicator> replicators = new CopyOnWriteArrayList<>();
    /**
     * Only the newest is followed. An earlier one is applied, or was proposed by a leader in this process that has
     * resigned since.
     */
    private volatile @Nullable Proposal newest;

    /** The state, which Ratis's own thread applies entries to as well. */
    public interface Applier {
        long appliedIndex();

        /** Does nothing if the entry has been applied already. */
        void apply(Batch batch, TermIndex position, int entryBytes);
    }

    private static final class Proposal {
        final CompletableFuture<Void> outcome = new CompletableFuture<>();
        final RaftLog log;
        final Batch batch;
        final LogEntryProto entry;
        private final Set<RaftPeerId> awaited = new HashSet<>();
        private final RaftPeerId self;
        /** How many of the members it can do without, or -1 if committing it is left to Ratis. */
        private int dispensable = -1;

        Proposal(RaftServer.Division division, Batch batch, StateMachineLogEntryProto.Builder content) {
            this.batch = batch;
            log = division.getRaftLog();
            self = division.getId();
            long index = log.getNextIndex();
            entry = LogEntryProto.newBuilder()
                    .setTerm(division.getInfo().getCurrentTerm())
                    .setIndex(index)
                    .setStateMachineLogEntry(content.setCallId(index))
                    .build();
            RaftConfiguration members = division.getRaftConf();
            members.getCurrentPeers().forEach(peer -> awaited.add(peer.getId()));
            // Committing it must not commit a change of members too, which Ratis has to act on.
            if (members.getPreviousPeers().isEmpty()
                    && awaited.contains(self)
                    && log.getLastCommittedIndex() == index - 1) {
                dispensable = (awaited.size() - 1) / 2;
            }
        }

        /** True once: when the leader and enough others have synced it. */
        synchronized boolean isCommittedBy(RaftPeerId member) {
            awaited.remove(member);
            boolean committed = !awaited.contains(self) && awaited.size() <= dispensable;
            dispensable = committed ? -1 : dispensable;
            return committed;
        }
    }

    Proposer(Applier applier) {
        this.applier = applier;
    }

    /** The future only ever fails, when the entry may not have been committed. This takes Ratis's lock. */
    CompletableFuture<?> propose(RaftServer.Division self, Batch batch) {
        if (batch.getSerializedSize() > RaftWire.MAX_ENTRY_BYTES - ENTRY_OVERHEAD_BYTES) {
            return CompletableFuture.failedFuture(FsException.of(Code.E2BIG, "An entry is too large for the log."));
        }
        StateMachineLogEntryProto.Builder content = StateMachineLogEntryProto.newBuilder()
                .setClientId(clientId.toByteString())
                .setLogData(UnsafeByteOperations.unsafeWrap(batch.toByteArray()));
        Proposal proposal;
        CompletableFuture<Long> synced;
        synchronized (self) {
            if (!self.getInfo().isLeaderReady() || !self.getInfo().isAlive()) {
                return CompletableFuture.failedFuture(notLeading());
            }
            proposal = new Proposal(self, batch, content);
            synced = proposal.log.appendEntry(proposal.entry);
            newest = proposal;
        }
        replicators.forEach(Replicator::appended);
        // Ratis tells the state machine of a failure, which stops the server.
        synced.thenRun(() -> synced(self.getId(), proposal.entry.getTerm(), proposal.entry.getIndex()));
        return proposal.outcome;
    }

    /** The member has synced the log of that term's leader, up to the index. */
    void synced(RaftPeerId member, long term, long index) {
        Proposal proposal = newest;
        if (proposal == null || proposal.entry.getTerm() != term || proposal.entry.getIndex() > index) {
            return;
        }
        LogEntryProto entry = proposal.entry;
        if (proposal.isCommittedBy(member) && applier.appliedIndex() == entry.getIndex() - 1) {
            // This wakes nothing: Ratis's thread passes over the entry at its next look, within 100 ms.
            proposal.log.updateCommitIndex(entry.getIndex(), term, true);
            applier.apply(proposal.batch, TermIndex.valueOf(entry), entry.getSerializedSize());
        }
    }

    void add(Replicator replicator) {
        replicators.add(replicator);
    }

    void remove(Replicator replicator) {
        replicators.remove(replicator);
    }

    void stoppedLeading() {
        Proposal proposal = newest;
        newest = null;
        if (proposal != null) {
            proposal.outcome.completeExceptionally(notLeading());
        }
    }

    private static FsException notLeading() {
        return FsException.of(Code.NOT_LEADER, "This meta server has stopped leading.");
    }
}
