package io.varve.client.async;

import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;

/** Runs a call that has many steps under way at once on the program's own thread, one step at a time. */
public final class CallerLoop implements Waiter {
    private final BlockingQueue<Runnable> tasks = new LinkedBlockingQueue<>();
    private volatile boolean interrupted;

    private CallerLoop() {}

    /** The call must not end before all its steps have. After an interrupt it begins no more changes, and fails with EINTR. */
    public static <T> T run(Async.NextStep<Waiter, T> call) throws FsException {
        CallerLoop loop = new CallerLoop();
        CompletableFuture<T> result = loop.await(Async.start(() -> call.start(loop)));
        while (!result.isDone()) {
            try {
                loop.tasks.take().run();
            } catch (InterruptedException e) {
                loop.interrupted = true;
            }
        }
        return Waits.await(result);
    }

    @Override
    public <T> CompletableFuture<T> await(CompletableFuture<T> future) {
        return future.isDone() ? future : future.whenCompleteAsync((value, failure) -> {}, tasks::add);
    }

    @Override
    public void checkInterrupt() throws FsException {
        if (interrupted) {
            throw FsException.interrupted();
        }
    }
}
