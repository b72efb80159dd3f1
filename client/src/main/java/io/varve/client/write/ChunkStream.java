package io.varve.client.write;

import io.varve.client.async.Async;
import io.varve.client.async.AsyncSemaphore;
import io.varve.client.async.SerialExecutor;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Policy;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** A succession of open chunks for one user, replication factor and policy. Runs on the background executor. */
final class ChunkStream {
    record Key(Caller user, int replication, Policy policy) {}

    private final Key key;
    private final Pipelines pipelines;
    private final SerialExecutor background;
    /** Keeps a batch's frames together while it waits for a new chunk. */
    private final AsyncSemaphore mutex = new AsyncSemaphore(1);

    private @Nullable Pipeline current;

    ChunkStream(Key key, Pipelines pipelines, SerialExecutor background) {
        this.key = key;
        this.pipelines = pipelines;
        this.background = background;
    }

    Key key() {
        return key;
    }

    /** Adds to the empty list as it goes, so that the caller knows what was sent before a failure. */
    CompletableFuture<Void> send(Outgoing batch, List<Batch.Placed> places) {
        if (batch.bytes() == 0) {
            return Async.done();
        }
        AtomicInteger position = new AtomicInteger();
        return mutex.withPermit(
                background,
                () -> Async.repeatWhile(() -> position.get() < batch.bytes(), () -> {
                    if (current != null && !current.isRetired()) {
                        Batch.Placed placed = current.append(batch, position.get());
                        places.add(placed);
                        position.addAndGet(placed.length());
                        return Async.done();
                    }
                    if (!places.isEmpty()
                            && !places.get(places.size() - 1).pipeline().isFull()) {
                        // The frames already in it were not followed by a sync.
                        throw FsException.of(Code.CHUNK_SEALED, "The chunk was retired in the middle of a batch.");
                    }
                    return pipelines.open(key, batch.deadlineNanos()).thenAccept(fresh -> current = fresh);
                }));
    }
}
