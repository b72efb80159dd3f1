package io.varve.nativetest.simulation;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Delayed;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** A pool or a timer whose threads are events. Each task starts after a random delay, and then runs in no time. */
final class SimExecutor extends ScheduledThreadPoolExecutor {
    private final Simulation sim;
    private final SimProcess process;
    private final List<Runnable> queue = new ArrayList<>();
    private int threads;
    private int busy;
    private boolean shutDown;

    SimExecutor(Simulation sim, SimProcess process, int threads) {
        super(0, task -> {
            throw new UnsupportedOperationException("The simulation starts no threads.");
        });
        this.sim = sim;
        this.process = process;
        this.threads = threads;
    }

    @Override
    public void execute(Runnable task) {
        requireRunning();
        queue.add(task);
        if (busy < threads) {
            busy++;
            runNextSoon();
        }
    }

    @Override
    public ScheduledFuture<?> schedule(Runnable task, long delay, TimeUnit unit) {
        return scheduleWithFixedDelay(task, delay, 0, unit);
    }

    @Override
    public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, long first, long period, TimeUnit unit) {
        requireRunning();
        Timed timed = new Timed(task, unit.toNanos(period));
        timed.dueIn(unit.toNanos(first));
        return timed;
    }

    /** Runs what is queued now, for a task that waits for it while holding a lock. */
    void runQueued() {
        while (!queue.isEmpty() && process.isAlive()) {
            queue.remove(0).run();
        }
    }

    @Override
    public int getActiveCount() {
        return busy;
    }

    @Override
    public int getMaximumPoolSize() {
        return threads;
    }

    @Override
    public void setMaximumPoolSize(int size) {
        threads = size;
    }

    @Override
    public void setCorePoolSize(int size) {}

    @Override
    public void shutdown() {
        shutDown = true;
    }

    @Override
    public List<Runnable> shutdownNow() {
        shutDown = true;
        queue.clear();
        return List.of();
    }

    @Override
    public boolean isShutdown() {
        return shutDown;
    }

    @Override
    public boolean awaitTermination(long timeout, TimeUnit unit) {
        runQueued();
        return true;
    }

    private void requireRunning() {
        if (shutDown) {
            throw new RejectedExecutionException("The executor has been shut down.");
        }
    }

    private void runNextSoon() {
        int luck = sim.random().nextInt(1000);
        long longest = luck == 0 ? 300_000_000 : luck < 100 ? 10_000_000 : 500_000;
        process.after(sim.random().nextLong(longest), this::runNext);
    }

    private void runNext() {
        if (!queue.isEmpty()) {
            // Threads that took their tasks in order need not start them in order.
            queue.remove(busy == 1 ? 0 : sim.random().nextInt(Math.min(busy, queue.size())))
                    .run();
        }
        if (queue.isEmpty()) {
            busy--;
        } else {
            runNextSoon();
        }
    }

    private final class Timed extends FutureTask<Void> implements ScheduledFuture<Void> {
        private final long periodNanos;
        private long dueNanos;

        Timed(Runnable task, long periodNanos) {
            super(task, null);
            this.periodNanos = periodNanos;
        }

        void dueIn(long nanos) {
            dueNanos = process.nanoTime() + nanos;
            process.after(process.machine.trueNanos(nanos), this::comeDue);
        }

        private void comeDue() {
            long left = getDelay(TimeUnit.NANOSECONDS);
            if (isCancelled() || shutDown) {
                return;
            }
            if (left > 0) {
                // The machine has been suspended.
                dueIn(left);
            } else {
                queue.add(this);
                if (busy < threads) {
                    busy++;
                    runNext();
                }
            }
        }

        @Override
        public void run() {
            if (periodNanos == 0) {
                super.run();
            } else if (runAndReset()) {
                dueIn(periodNanos);
            }
        }

        @Override
        protected void setException(Throwable thrown) {
            if (process.isAlive()) {
                sim.failWith(thrown);
            }
        }

        @Override
        public long getDelay(TimeUnit unit) {
            return unit.convert(dueNanos - process.nanoTime(), TimeUnit.NANOSECONDS);
        }

        @Override
        public int compareTo(Delayed other) {
            return Long.compare(getDelay(TimeUnit.NANOSECONDS), other.getDelay(TimeUnit.NANOSECONDS));
        }
    }
}
