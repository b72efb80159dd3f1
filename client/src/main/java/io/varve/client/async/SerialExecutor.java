package io.varve.client.async;

import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a client's background work one task at a time and in order, so that the state which only those tasks touch needs
 * no lock. It has no thread: a task runs on the thread that hands it in, unless another is running tasks already and
 * takes this one too. That may be an event loop, so tasks are brief and never block; and a thread that has run many
 * leaves the rest to the process's timer, so that it gets back to its own work.
 */
public final class SerialExecutor implements Executor, Waiter {
    private static final Logger LOG = LoggerFactory.getLogger(SerialExecutor.class);

    private static final int MAX_TASKS_IN_A_ROW = 64;

    private final Environment environment;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    /** The tasks that have not ended. The thread that raises it from zero starts running them. */
    private final AtomicInteger unfinished = new AtomicInteger();
    /** Not volatile: a thread only asks whether this is itself, which depends on its own writes alone. */
    private @Nullable Thread runner;

    public SerialExecutor(Environment environment) {
        this.environment = environment;
    }

    @Override
    public void execute(Runnable task) {
        tasks.add(task);
        if (unfinished.getAndIncrement() == 0) {
            runTasks();
        }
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

    private void runTasks() {
        for (int i = 0; i < MAX_TASKS_IN_A_ROW; i++) {
            run(tasks.remove());
            if (unfinished.decrementAndGet() == 0) {
                return;
            }
        }
        environment.schedule(Duration.ZERO, this::runTasks);
    }

    private void run(Runnable task) {
        // The thread's interrupt is meant for its own call, and the task may be another's.
        boolean interrupted = Thread.interrupted();
        runner = Thread.currentThread();
        try {
            task.run();
        } catch (Throwable e) {
            logFailure(e);
        } finally {
            runner = null;
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static void logFailure(Throwable failure) {
        try {
            LOG.error("A background task of the client failed", failure);
        } catch (OutOfMemoryError e) {
            // If this escaped, no thread would ever run a task again.
        }
    }
}
