package io.varve.meta.raft;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.LogEntryProto;
import org.apache.ratis.proto.RaftProtos.RaftRpcReplyProto;
import org.apache.ratis.server.DivisionInfo;
import org.apache.ratis.server.RaftServer;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.raftlog.RaftLog;
import org.jspecify.annotations.Nullable;

/**
 * Adds a busy leader's entries to a follower's log, and answers on the thread that syncs them. Ratis would answer one
 * thread later, and wake another to apply each entry. It still gets a call every 25 ms, which resets its election timer
 * and tells it what has been committed, and every call that does more than extend the log.
 *
 * <p>For one call at a time.
 */
final class DirectAppends {
    private static final long BETWEEN_CALLS_TO_RATIS_NANOS = TimeUnit.MILLISECONDS.toNanos(25);

    private long leftToRatisNanos = System.nanoTime() - BETWEEN_CALLS_TO_RATIS_NANOS;

    /** Null if the call is left to Ratis. */
    @Nullable
    CompletableFuture<AppendEntriesReplyProto> tryAppend(RaftServer.Division self, AppendEntriesRequestProto request) {
        long now = System.nanoTime();
        CompletableFuture<?> synced =
                now - leftToRatisNanos < BETWEEN_CALLS_TO_RATIS_NANOS ? extendLog(self, request) : null;
        if (synced == null) {
            leftToRatisNanos = now;
            return null;
        }
        long last = request.getEntries(request.getEntriesCount() - 1).getIndex();
        return synced.thenApply(done -> AppendEntriesReplyProto.newBuilder()
                // A leader of the last release matches answers to its calls by their ids.
                .setServerReply(RaftRpcReplyProto.newBuilder()
                        .setCallId(request.getServerRequest().getCallId())
                        .setSuccess(true))
                .setResult(AppendEntriesReplyProto.AppendResult.SUCCESS)
                .setTerm(request.getLeaderTerm())
                .setMatchIndex(last)
                .setNextIndex(last + 1)
                .build());
    }

    /** Under Ratis's lock, so any vote either comes first and changes the term, or counts these entries. */
    private static @Nullable CompletableFuture<?> extendLog(
            RaftServer.Division self, AppendEntriesRequestProto request) {
        List<LogEntryProto> entries = request.getEntriesList();
        if (request.getInitializing() || !entries.stream().allMatch(LogEntryProto::hasStateMachineLogEntry)) {
            return null;
        }
        synchronized (self) {
            DivisionInfo info = self.getInfo();
            RaftLog log = self.getRaftLog();
            if (!info.isFollower()
                    || !info.isAlive()
                    || info.getCurrentTerm() != request.getLeaderTerm()
                    || !TermIndex.valueOf(request.getPreviousLog()).equals(log.getLastEntryTermIndex())
                    || log.getSnapshotIndex() > request.getPreviousLog().getIndex()) {
                return null;
            }
            return CompletableFuture.allOf(
                    entries.stream().map(log::appendEntry).toArray(CompletableFuture<?>[]::new));
        }
    }
}
