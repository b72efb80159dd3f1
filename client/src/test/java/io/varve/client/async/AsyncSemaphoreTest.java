package io.varve.client.async;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class AsyncSemaphoreTest {
    private final AsyncSemaphore semaphore = new AsyncSemaphore(10);

    @Test
    void aSmallRequestWaitsBehindALargeOneUntilThatGivesUp() {
        assertThat(semaphore.acquire(6)).isCompleted();
        CompletableFuture<Void> large = semaphore.acquire(8);
        CompletableFuture<Void> small = semaphore.acquire(1);
        assertThat(small).isNotDone();

        large.completeExceptionally(FsException.interrupted());

        assertThat(small).isCompleted();
        assertThat(semaphore.available()).isEqualTo(3);
    }

    @Test
    void aLongQueueOfStepsThatEndAtOnceNeedsNoDeepStack() {
        SerialExecutor background = new SerialExecutor(Environment.SYSTEM);
        semaphore.acquire(10);
        List<CompletableFuture<Void>> steps = Stream.generate(
                        () -> background.submit(() -> semaphore.withPermit(background, Async::done)))
                .limit(50_000)
                .toList();

        semaphore.release(1);

        assertThat(CompletableFuture.allOf(steps.toArray(CompletableFuture<?>[]::new)))
                .succeedsWithin(Duration.ofMinutes(1));
        assertThat(semaphore.available()).isEqualTo(1);
    }
}
