package io.varve.client.async;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class SerialExecutorTest {
    private final SerialExecutor background = new SerialExecutor(Environment.SYSTEM);
    private final CompletableFuture<Void> returned = new CompletableFuture<>();
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();

    @Test
    @Timeout(60)
    void aThreadGetsBackToItsOwnWorkWithItsInterruptThoughTasksNeverRunOut() {
        Thread.currentThread().interrupt();

        background.execute(this::goOnUntilTheCallerHasReturned);

        assertThat(Thread.interrupted()).isTrue();
        returned.complete(null);
        assertThat(stopped).succeedsWithin(Duration.ofMinutes(1));
    }

    private void goOnUntilTheCallerHasReturned() {
        if (returned.isDone()) {
            stopped.complete(null);
        } else {
            background.execute(this::goOnUntilTheCallerHasReturned);
        }
    }
}
