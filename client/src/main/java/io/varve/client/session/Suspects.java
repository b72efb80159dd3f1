package io.varve.client.session;

import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;

/** Chunk servers that have just failed this client or kept it waiting, and are used last for a while. */
public final class Suspects {
    private static final long MEMORY_NANOS = Duration.ofSeconds(10).toNanos();

    private final Environment environment;
    private final Map<Long, Long> sinceNanos = new ConcurrentHashMap<>();

    public Suspects(Environment environment) {
        this.environment = environment;
    }

    public void add(long server) {
        sinceNanos.put(server, environment.nanoTime());
    }

    public Set<Long> current() {
        long now = environment.nanoTime();
        sinceNanos.values().removeIf(since -> now - since > MEMORY_NANOS);
        return new TreeSet<>(sinceNanos.keySet());
    }
}
