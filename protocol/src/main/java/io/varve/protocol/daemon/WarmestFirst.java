package io.varve.protocol.daemon;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A pool's queue that gives a task to the thread that went idle last. Its stack and buffers are still in the processor's
 * caches. Tasks that have to wait keep their order.
 */
final class WarmestFirst extends LinkedBlockingQueue<Runnable> {
    private static final long serialVersionUID = 1;

    /** Empty whenever a task is queued. Its monitor guards both. */
    private final transient Deque<Idler> idle = new ArrayDeque<>();

    private static final class Idler {
        final Thread thread = Thread.currentThread();
        volatile @Nullable Runnable task;
    }

    @Override
    public boolean offer(Runnable task) {
        Idler warmest;
        synchronized (idle) {
            warmest = idle.pollFirst();
            if (warmest == null) {
                return super.offer(task);
            }
            warmest.task = task;
        }
        LockSupport.unpark(warmest.thread);
        return true;
    }

    /** The only way in which the threads wait, since all of them can time out. */
    @Override
    public @Nullable Runnable poll(long timeout, TimeUnit unit) throws InterruptedException {
        Idler self = new Idler();
        synchronized (idle) {
            if (!isEmpty()) {
                return poll();
            }
            idle.addFirst(self);
        }
        long left = unit.toNanos(timeout);
        long deadline = System.nanoTime() + left;
        while (left > 0 && self.task == null && !self.thread.isInterrupted()) {
            LockSupport.parkNanos(left);
            left = deadline - System.nanoTime();
        }
        if (self.task == null) {
            synchronized (idle) {
                if (idle.remove(self) && Thread.interrupted()) {
                    throw new InterruptedException();
                }
            }
        }
        return self.task;
    }
}
