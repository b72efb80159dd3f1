package io.varve.client.async;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/** Waits by blocking the calling thread. An interrupt ends the wait with EINTR, which consumes the interrupt. */
public final class BlockingWaiter implements Waiter {
    private final SerialExecutor background;

    public BlockingWaiter(SerialExecutor background) {
        this.background = background;
    }

    @Override
    public <T> CompletableFuture<T> await(CompletableFuture<T> future) {
        if (!future.isDone() && background.isRunningHere()) {
            // What it waits for could never happen.
            future.completeExceptionally(FsException.of(Code.EINVAL, "A callback of the client must not block."));
        }
        try {
            future.get();
        } catch (InterruptedException e) {
            if (!future.completeExceptionally(FsException.interrupted())) {
                // The result came first, so the interrupt is left for the next wait.
                Thread.currentThread().interrupt();
            }
        } catch (ExecutionException e) {
            // The next step finds it in the future.
        }
        return future;
    }

    @Override
    public void checkInterrupt() throws FsException {
        if (Thread.interrupted()) {
            throw FsException.interrupted();
        }
    }
}
