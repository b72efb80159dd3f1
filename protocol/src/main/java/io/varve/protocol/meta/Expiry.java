package io.varve.protocol.meta;

import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/**
 * When a lease ends, as seen by its holder. {@link System#nanoTime} stops while the machine is suspended, and the wall
 * clock can be set back, so the lease ends as soon as either clock says so.
 */
public record Expiry(Environment clocks, long monotonicNanos, long wallMillis) {
    public static Expiry after(Environment clocks, Duration length) {
        return new Expiry(clocks, clocks.nanoTime() + length.toNanos(), clocks.currentTimeMillis() + length.toMillis());
    }

    public static Expiry now(Environment clocks) {
        return after(clocks, Duration.ZERO);
    }

    /** Zero or less once it has passed. */
    public long nanosLeft() {
        return Math.min(
                monotonicNanos - clocks.nanoTime(),
                TimeUnit.MILLISECONDS.toNanos(wallMillis - clocks.currentTimeMillis()));
    }

    public boolean hasPassed() {
        return nanosLeft() <= 0;
    }
}
