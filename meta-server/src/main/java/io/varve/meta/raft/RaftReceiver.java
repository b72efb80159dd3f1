package io.varve.meta.raft;

import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import org.apache.ratis.proto.RaftProtos.AppendEntriesReplyProto;
import org.apache.ratis.proto.RaftProtos.AppendEntriesRequestProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotReplyProto;
import org.apache.ratis.proto.RaftProtos.InstallSnapshotRequestProto;
import org.apache.ratis.proto.RaftProtos.RaftRpcRequestProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteReplyProto;
import org.apache.ratis.proto.RaftProtos.RequestVoteRequestProto;
import org.apache.ratis.server.RaftServer;
import org.jspecify.annotations.Nullable;

/** Hands other members' calls to Ratis, and holds back any answer that promises more than is on the disk. */
final class RaftReceiver implements RaftCalls, AutoCloseable {
    /** Several, since a candidate that is asked for its vote first waits for the answers to its own requests. */
    private final ExecutorService threads = Threads.pool("varve-raft", 8);
    /**
     * Held by the one call that may write to the log. Ratis acknowledges at once an entry that it has in memory, so a
     * resent one must not overtake its original. Others are refused rather than queued, and the leader tries again.
     */
    private final Semaphore writing = new Semaphore(1);

    private final DirectAppends direct = new DirectAppends();
    private volatile RaftServer.@Nullable Division started;

    private interface Step<T> {
        CompletableFuture<T> run(RaftServer.Division self) throws IOException;
    }

    void start(RaftServer.Division self) {
        started = self;
    }

    /** Ratis renames the file of its term and vote into place, and does not sync the folder. */
    static void syncVote(RaftServer.Division self) throws IOException {
        DurableFiles.sync(self.getRaftStorage().getStorageDir().getCurrentDir().toPath());
    }

    @Override
    public CompletableFuture<RequestVoteReplyProto> requestVote(RequestVoteRequestProto request) {
        return run(request.getServerRequest(), threads, self -> {
            RequestVoteReplyProto reply = self.getRaftServer().requestVote(request);
            if (!request.getPreVote() && reply.getServerReply().getSuccess()) {
                syncVote(self);
            }
            return CompletableFuture.completedFuture(reply);
        });
    }

    @Override
    public CompletableFuture<AppendEntriesReplyProto> appendEntries(AppendEntriesRequestProto request) {
        Step<AppendEntriesReplyProto> append = self ->
                self.getRaftServer().appendEntriesAsync(request).thenApply(reply -> checked(self, request, reply));
        if (request.getEntriesCount() == 0) {
            return run(request.getServerRequest(), threads, append);
        }
        // With no term to save and no role to leave, Ratis only queues the entries, which the event loop can do.
        RaftServer.Division own = started;
        boolean following =
                own != null && own.getInfo().isFollower() && own.getInfo().getCurrentTerm() == request.getLeaderTerm();
        return write(request.getServerRequest(), following ? Runnable::run : threads, self -> {
            CompletableFuture<AppendEntriesReplyProto> answer = direct.tryAppend(self, request);
            return answer != null ? answer : append.run(self);
        });
    }

    @Override
    public CompletableFuture<InstallSnapshotReplyProto> installSnapshot(InstallSnapshotRequestProto request) {
        return write(
                request.getServerRequest(),
                threads,
                self -> CompletableFuture.completedFuture(self.getRaftServer().installSnapshot(request)));
    }

    @Override
    public void close() {
        started = null;
        threads.shutdown();
    }

    /** Ratis checks the term, and only then, outside its lock, adds the entries. A vote in between did not count them. */
    private static AppendEntriesReplyProto checked(
            RaftServer.Division self, AppendEntriesRequestProto request, AppendEntriesReplyProto reply) {
        if (reply.getResult() != AppendEntriesReplyProto.AppendResult.SUCCESS) {
            return reply;
        }
        long term;
        synchronized (self) {
            term = self.getInfo().getCurrentTerm();
        }
        if (term != request.getLeaderTerm()) {
            return reply.toBuilder()
                    .setResult(AppendEntriesReplyProto.AppendResult.NOT_LEADER)
                    .setTerm(term)
                    .build();
        }
        // A former leader may be sent an entry of its own that it is still syncing.
        if (reply.getMatchIndex() > self.getRaftLog().getFlushIndex()) {
            throw new CompletionException(stillWriting());
        }
        return reply;
    }

    private <T> CompletableFuture<T> write(RaftRpcRequestProto envelope, Executor executor, Step<T> step) {
        return writing.tryAcquire()
                ? run(envelope, executor, step).whenComplete((reply, failure) -> writing.release())
                : CompletableFuture.failedFuture(stillWriting());
    }

    private <T> CompletableFuture<T> run(RaftRpcRequestProto envelope, Executor executor, Step<T> step) {
        RaftServer.Division self = started;
        // A member that has lost its disk returns at the same address, and must not be taken for the one that it was.
        if (self == null || !self.getId().toByteString().equals(envelope.getReplyId())) {
            return CompletableFuture.failedFuture(FsException.of(
                    Code.EAGAIN,
                    "Member %s is not running at this address.",
                    envelope.getReplyId().toStringUtf8()));
        }
        return CompletableFuture.completedFuture(self)
                .thenComposeAsync(
                        same -> {
                            try {
                                return step.run(self);
                            } catch (IOException e) {
                                return CompletableFuture.failedFuture(e);
                            }
                        },
                        executor);
    }

    private static FsException stillWriting() {
        return FsException.of(Code.EAGAIN, "This meta server is still writing what it was sent before.");
    }
}
