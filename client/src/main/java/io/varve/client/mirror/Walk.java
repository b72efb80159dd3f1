package io.varve.client.mirror;

import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs the blocking steps of a walk on many threads, which hides the round trips to a distant cluster. The latest step
 * starts first, so the walk goes depth first and holds few listings. The first failure ends it.
 */
final class Walk {
    private static final int THREADS = 16;

    private final Deque<Step> waiting = new ArrayDeque<>();
    private int running;
    private @Nullable FsException failure;

    interface Step {
        void run() throws FsException;
    }

    /** Before {@link #finish}, or from a step. */
    synchronized void add(Step step) {
        waiting.push(step);
        notifyAll();
    }

    /** Returns when no step is running any more, also after an interrupt. */
    void finish() throws FsException {
        List<Thread> threads = Stream.generate(() -> Threads.named("varve-walk").newThread(this::work))
                .limit(THREADS)
                .toList();
        threads.forEach(Thread::start);
        try {
            for (Thread thread : threads) {
                thread.join();
            }
        } catch (InterruptedException e) {
            fail(FsException.interrupted());
            threads.forEach(Thread::interrupt);
            threads.forEach(Uninterruptibles::joinUninterruptibly);
        }
        synchronized (this) {
            if (failure != null) {
                throw failure;
            }
        }
    }

    private void work() {
        try {
            for (Step step = take(0); step != null; step = take(1)) {
                step.run();
            }
        } catch (Throwable e) {
            fail(FsException.from(e));
        }
    }

    private synchronized @Nullable Step take(int ended) throws InterruptedException {
        running -= ended;
        while (failure == null && waiting.isEmpty() && running > 0) {
            wait();
        }
        if (failure != null || waiting.isEmpty()) {
            notifyAll();
            return null;
        }
        running++;
        return waiting.pop();
    }

    private synchronized void fail(FsException e) {
        failure = failure == null ? e : failure;
        notifyAll();
    }
}
