package io.varve.client.async;

import io.varve.protocol.error.FsException;
import java.util.concurrent.CompletableFuture;

/**
 * How one call waits. Every step that may have to wait passes its future through here, and goes on from the future that
 * comes back. So the waiter decides where the call's code runs, and whether it can be interrupted:
 *
 * <ul>
 *   <li>A program's call has a {@link BlockingWaiter}, and all its steps run on the program's own thread.
 *   <li>Background work has the {@link SerialExecutor}, and holds no thread while it waits.
 *   <li>The simulation has its own, which resumes the call from its queue of events.
 * </ul>
 *
 * <p>No monitor may be held across a wait. An {@link AsyncSemaphore} may.
 */
public interface Waiter {
    /** An interrupt fails the given future with EINTR, which tells whoever was to complete it that it is not wanted. */
    <T> CompletableFuture<T> await(CompletableFuture<T> future);

    /** For a future that others depend on too, and that an interrupt must therefore leave alone. */
    default <T> CompletableFuture<T> awaitShared(CompletableFuture<T> future) {
        return future.isDone() ? future : await(future.copy());
    }

    /** Throws EINTR if there has been an interrupt that no wait has met yet. */
    default void checkInterrupt() throws FsException {}
}
