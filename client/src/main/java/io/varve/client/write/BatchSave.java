package io.varve.client.write;

import io.varve.client.async.Async;
import io.varve.client.async.SerialExecutor;
import io.varve.client.session.NewFile;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Commit;
import io.varve.protocol.wire.MetaRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Makes one batch durable: sends it to chunk servers, waits for their syncs, and commits it. A file's batches are sent
 * in order, synced side by side and committed in order. Runs on the background executor.
 */
final class BatchSave {
    final Batch batch;

    private final WriteBack writeBack;
    private final SerialExecutor background;
    private final LostWrites losses;
    private final ChunkStream stream;
    private final CompletableFuture<Void> previousSent;
    private final CompletableFuture<Void> previousEnded;
    private final Resends resends;
    /** The most bytes that any one attempt has had acknowledged. */
    private int furthestAcknowledged;

    BatchSave(WriteBack writeBack, LostWrites losses, Batch batch, @Nullable Batch previous, ChunkStream stream) {
        this.writeBack = writeBack;
        this.losses = losses;
        this.batch = batch;
        this.stream = stream;
        background = writeBack.background;
        resends = new Resends(writeBack);
        previousSent = previous == null ? Async.done() : previous.sent;
        previousEnded = previous == null ? Async.done() : previous.ended;
    }

    /** For any thread. The listener gets the failure or null, once the previous batch has ended too. */
    void start(Consumer<@Nullable Throwable> listener) {
        Async.start(() -> background.submit(this::run)).whenComplete((none, failure) -> {
            batch.sent.complete(null);
            NewFile.CommitPlace place = batch.place;
            if (place != null && failure != null && !batch.committed) {
                place.giveUp(FsException.from(failure));
            }
            batch.stored.complete(null);
            previousEnded.thenRun(() -> background.execute(() -> listener.accept(failure)));
        });
    }

    /** A broken pipeline is not repaired: the whole batch goes again, into fresh chunks. */
    private CompletableFuture<Void> run() {
        return background
                .await(previousSent)
                .thenCompose(ready -> Async.repeatWhile(() -> !batch.committed, () -> new Attempt().run()));
    }

    private void requireNoEarlierLoss() throws FsException {
        if (losses.anySince(batch.lease.lossAtGrant)) {
            throw FsException.of(Code.EIO, "An earlier write was lost.");
        }
    }

    private final class Attempt {
        private final List<Batch.Placed> places = new ArrayList<>();
        private int acknowledged;
        private boolean synced;

        /** Succeeds if the batch is committed, or is to be sent again. */
        CompletableFuture<Void> run() throws FsException {
            requireNoEarlierLoss();
            return Async.start(() -> stream.send(batch, places))
                    .thenCompose(sent -> {
                        batch.sent.complete(null);
                        return Async.forEach(places, this::awaitAcknowledgement);
                    })
                    .thenCompose(all -> {
                        synced = true;
                        // Deferred commits are in order already, and may have to be logged together.
                        return batch.place == null ? background.await(previousEnded) : Async.done();
                    })
                    .thenCompose(Async.checked(inOrder -> commit()))
                    .whenComplete((none, failure) -> places.forEach(placed -> {
                        if (failure != null) {
                            placed.pipeline().retire();
                        }
                        placed.pipeline().endAppend();
                    }))
                    .exceptionallyCompose(Async.recovering(this::pauseOrGiveUp));
        }

        private CompletableFuture<Void> awaitAcknowledgement(Batch.Placed placed) {
            return resends.acknowledgement(placed).thenRun(() -> {
                acknowledged += placed.length();
                // Getting only as far as an earlier attempt is no progress, or a batch that always fails late
                // would never end.
                if (acknowledged > furthestAcknowledged) {
                    furthestAcknowledged = acknowledged;
                    writeBack.progressed(batch);
                }
            });
        }

        private CompletableFuture<Void> commit() throws FsException {
            requireNoEarlierLoss();
            Commit commit = Commit.newBuilder()
                    .setFile(batch.lease.author.handle)
                    .addAllExtents(batch.extents(places))
                    .setMtimeNanos(batch.mtimeNanos)
                    .setReleaseLease(batch.releasesLease)
                    .build();
            MetaRequest.Builder request = MetaRequest.newBuilder()
                    .setCaller(batch.lease.author.caller)
                    .setCommit(commit);
            CompletableFuture<?> logged = batch.place == null
                    ? writeBack
                            .session
                            .change(background, request.setSession(batch.lease.session), batch.deadlineNanos)
                            .thenAccept(batch.lease::committed)
                    : background.await(batch.place.fill(request.build()));
            batch.stored.complete(null);
            return logged.thenRun(() -> {
                batch.committed = true;
                writeBack.bytesWritten.mark(batch.bytes());
            });
        }

        private CompletableFuture<Void> pauseOrGiveUp(FsException failure) throws FsException {
            return background.pause(resends.pauseOrGiveUp(failure, synced, batch.deadlineNanos));
        }
    }
}
