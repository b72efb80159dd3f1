package io.varve.compute.coordinate;

import io.varve.protocol.daemon.Threads;
import io.varve.protocol.rpc.Call;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one thread that owns the scheduler's state, and the rule for failures: a step that throws may have left that state
 * half changed, so the daemon resigns, and the next scheduler starts from what is stored.
 */
final class SchedulerLoop implements Executor {
    private static final Logger LOG = LoggerFactory.getLogger(SchedulerLoop.class);

    private final ScheduledExecutorService thread = Threads.timer("varve-scheduler");
    private final AtomicBoolean closed = new AtomicBoolean();
    private final Runnable resign;

    interface Step {
        void run() throws IOException;
    }

    SchedulerLoop(Runnable resign) {
        this.resign = resign;
    }

    boolean isClosed() {
        return closed.get();
    }

    /** Returns true the first time. Steps are skipped from now on, and calls are refused. */
    boolean markClosed() {
        return closed.compareAndSet(false, true);
    }

    @Override
    public void execute(Runnable step) {
        thread.execute(() -> runOrResign(step::run));
    }

    /** For clean-up, which must also run after {@link #markClosed}. */
    void executeEvenIfClosed(Runnable cleanUp) {
        thread.execute(cleanUp);
    }

    /** A failure goes to the future, and does not make the daemon resign. */
    <T> Future<T> submit(Callable<T> step) {
        return thread.submit(step);
    }

    void repeat(long pauseMillis, Step step) {
        thread.scheduleWithFixedDelay(() -> runOrResign(step), pauseMillis, pauseMillis, TimeUnit.MILLISECONDS);
    }

    /** Runs the task after a delay, even if the loop is closed by then, since it may have a call to refuse. */
    void schedule(long delayMillis, Runnable task) {
        thread.schedule(task, delayMillis, TimeUnit.MILLISECONDS);
    }

    /** Work that is queued still runs, so that its calls are told to look for the next scheduler. */
    void shutdown() {
        thread.shutdown();
    }

    /** Runs a step on the calling thread, whichever that is. */
    void runOrResign(Step step) {
        try {
            if (!isClosed()) {
                step.run();
            }
        } catch (Throwable e) {
            resign(e);
        }
    }

    void answerOnLoop(Call call, Step step) {
        answerOn(thread, call, step);
    }

    void answerOn(Executor executor, Call call, Step step) {
        try {
            executor.execute(() -> answer(call, step));
        } catch (RejectedExecutionException e) {
            call.fail(SchedulerLock.notHeld());
        }
    }

    /** As {@link #runOrResign}, except that an IOException only fails the call. */
    void answer(Call call, Step step) {
        try {
            if (isClosed()) {
                throw SchedulerLock.notHeld();
            }
            step.run();
        } catch (IOException e) {
            call.fail(e);
        } catch (Throwable e) {
            call.fail(SchedulerLock.notHeld());
            resign(e);
        }
    }

    private void resign(Throwable reason) {
        if (!isClosed()) {
            LOG.warn("No longer scheduling", reason);
            resign.run();
        }
    }
}
