package io.varve.protocol.meta;

import java.time.Duration;
import java.util.concurrent.TimeUnit;

/**
 * When a lease ends, for its holder. {@link System#nanoTime} stands still while the machine is suspended, though the
 * grantor's time runs on; the kernel adds the sleep to the wall clock, which can in turn be set back. So the lease ends
 * as soon as either clock says so.
 */
public record Expiry(long monotonicNanos, long wallMillis) {
    public static Expiry after(Duration length) {
        return new Expiry(System.nanoTime() + length.toNanos(), System.currentTimeMillis() + length.toMillis());
    }

    public static Expiry now() {
        return after(Duration.ZERO);
    }

    /** Zero or less once it has passed. */
    public long nanosLeft() {
        return Math.min(
                monotonicNanos - System.nanoTime(),
                TimeUnit.MILLISECONDS.toNanos(wallMillis - System.currentTimeMillis()));
    }

    public boolean hasPassed() {
        return nanosLeft() <= 0;
    }
}
