package io.varve.client.async;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A fair semaphore whose waits are futures. Failing such a future gives up the place in the queue. */
public final class AsyncSemaphore {
    private final Queue<Request> waiting = new ArrayDeque<>();
    private int free;

    private record Request(int permits, CompletableFuture<Void> granted) {}

    public AsyncSemaphore(int permits) {
        free = permits;
    }

    /** The caller holds the permits if, and only if, the future succeeds. */
    public CompletableFuture<Void> acquire(int permits) {
        Request request;
        synchronized (this) {
            if (tryAcquire(permits)) {
                return Async.done();
            }
            request = new Request(permits, new CompletableFuture<>());
            waiting.add(request);
        }
        request.granted().exceptionally(gaveUp -> {
            synchronized (this) {
                waiting.remove(request);
            }
            // Smaller requests behind it may fit.
            release(0);
            return null;
        });
        return request.granted();
    }

    /** Fails while others are waiting. */
    public synchronized boolean tryAcquire(int permits) {
        if (!waiting.isEmpty() || free < permits) {
            return false;
        }
        free -= permits;
        return true;
    }

    public void release(int permits) {
        for (Request next = addAndTakeNext(permits); next != null; ) {
            next = addAndTakeNext(next.granted().complete(null) ? 0 : next.permits());
        }
    }

    /** The step starts once it has a permit, which it holds until it ends. */
    public <T> CompletableFuture<T> withPermit(Waiter waiter, Async.Step<T> step) {
        return tryAcquire(1)
                ? runAndRelease(step)
                : waiter.await(acquire(1)).thenCompose(granted -> runAndRelease(step));
    }

    public synchronized int available() {
        return free;
    }

    private <T> CompletableFuture<T> runAndRelease(Async.Step<T> step) {
        CompletableFuture<T> running = Async.start(step);
        if (!running.isDone()) {
            return running.whenComplete((value, failure) -> release(1));
        }
        release(1);
        return running;
    }

    private synchronized @Nullable Request addAndTakeNext(int permits) {
        free += permits;
        if (waiting.isEmpty() || waiting.element().permits() > free) {
            return null;
        }
        free -= waiting.element().permits();
        return waiting.remove();
    }
}
