package io.varve.meta.leader;

import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.function.LongSupplier;

/**
 * Time during which this process was running. After a freeze or a long pause the leader has not been listening, and
 * must not hold the silence against its clients and servers. It never runs ahead, so waiting by it is always safe.
 */
final class AwakeClock implements LongSupplier {
    /** It is read more often than this while the process runs. */
    private static final long LONGEST_STEP_NANOS = Duration.ofMillis(400).toNanos();

    private final Environment environment;
    private long lastRead;
    private long awakeNanos;

    AwakeClock(Environment environment) {
        this.environment = environment;
        lastRead = environment.nanoTime();
    }

    @Override
    public long getAsLong() {
        long now = environment.nanoTime();
        awakeNanos += Math.min(now - lastRead, LONGEST_STEP_NANOS);
        lastRead = now;
        return awakeNanos;
    }
}
