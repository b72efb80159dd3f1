package io.varve.protocol.daemon;

import com.codahale.metrics.MetricRegistry;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** A running server. */
public interface Daemon extends AutoCloseable {
    /** Completes when the daemon has been closed, or fails with the reason why it cannot go on. */
    CompletableFuture<Void> stopped();

    default MetricRegistry metrics() {
        return new MetricRegistry();
    }

    /** Why the daemon cannot do its work just now; empty if it is healthy. It must not block. */
    default Optional<String> trouble() {
        return Optional.empty();
    }

    @Override
    void close() throws IOException;
}
