package io.varve.client.async;

import com.google.common.util.concurrent.MoreExecutors;
import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a client's background work one task at a time and in order, so that the state which only those tasks touch needs
 * no lock. It has no thread: a task runs on the thread that hands it in, unless another is running tasks already and
 * takes this one too. That may be an event loop, so tasks are brief and never block.
 */
public final class SerialExecutor implements Executor, Waiter {
    private static final Logger LOG = LoggerFactory.getLogger(SerialExecutor.class);

    private final Environment environment;
    private final Executor inOrder = MoreExecutors.newSequentialExecutor(MoreExecutors.directExecutor());
    /** Not volatile: a thread only asks whether this is itself, which depends on its own writes alone. */
    private @Nullable Thread runner;

    public SerialExecutor(Environment environment) {
        this.environment = environment;
    }

    @Override
    public void execute(Runnable task) {
        inOrder.execute(() -> {
            runner = Thread.currentThread();
            try {
                task.run();
            } catch (Throwable e) {
                LOG.error("A background task of the client failed", e);
            } finally {
                runner = null;
            }
        });
    }

    /** Starts the step as a task. */
    public <T> CompletableFuture<T> submit(Async.Step<T> step) {
        CompletableFuture<T> result = new CompletableFuture<>();
        execute(() -> Async.forward(Async.start(step), result));
        return result;
    }

    public Future<?> schedule(Duration delay, Runnable task) {
        return environment.schedule(delay, () -> execute(task));
    }

    /** For use in a task, as {@link #await} is. */
    public CompletableFuture<Void> pause(Duration length) {
        return await(Async.pause(environment, length));
    }

    /** For use in a task: what is chained to the result runs as a task too. */
    @Override
    public <T> CompletableFuture<T> await(CompletableFuture<T> future) {
        return future.isDone() ? future : future.whenCompleteAsync((value, failure) -> {}, this);
    }

    boolean isRunningHere() {
        return Thread.currentThread().equals(runner);
    }
}
