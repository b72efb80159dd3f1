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
            if (waiting.isEmpty() && free >= permits) {
                free -= permits;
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

    public void release(int permits) {
        for (Request next = addAndTakeNext(permits); next != null; ) {
            next = addAndTakeNext(next.granted().complete(null) ? 0 : next.permits());
        }
    }

    /** The step starts once it has a permit, which it holds until it ends. */
    public <T> CompletableFuture<T> withPermit(Waiter waiter, Async.Step<T> step) {
        return waiter.await(acquire(1))
                .thenCompose(granted -> Async.start(step).whenComplete((value, failure) -> release(1)));
    }

    public synchronized int available() {
        return free;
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
