package io.varve.compute.coordinate;

import io.varve.protocol.daemon.Threads;
import io.varve.protocol.rpc.Call;
import java.io.IOException;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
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

    /** The thread itself, for work that must run even after {@link #markClosed} or that has a result. */
    ScheduledExecutorService thread() {
        return thread;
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
