package io.varve.protocol.daemon;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A pool's queue that hands a task to the most recently idle thread, whose stack and buffers are still in the CPU's
 * caches. Tasks that have to wait stay in FIFO order.
 */
final class WarmestFirst extends LinkedBlockingQueue<Runnable> {
    private static final long serialVersionUID = 1;

    /** The waiting threads. It is empty whenever a task is queued, and its monitor guards both. */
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

    /** The pool's threads wait only here, never in take(), since all of them can time out. */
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
