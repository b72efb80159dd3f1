package io.varve.meta.upkeep;

import io.varve.protocol.error.Backoff;
import java.time.Duration;

/** When something that has failed may be tried again. */
final class Retry {
    private static final Duration LONGEST_PAUSE = Duration.ofMinutes(10);

    private final LeaderContext context;
    private final Backoff backoff;
    private long dueNanos;

    Retry(LeaderContext context, Duration firstPause) {
        this.context = context;
        backoff = new Backoff(firstPause, LONGEST_PAUSE);
        dueNanos = context.now();
    }

    boolean isDue() {
        return context.now() - dueNanos >= 0;
    }

    /** Tries that ran side by side count as one, and the pauses start short again after a long time with no failure. */
    void failed() {
        if (context.hasPassed(LONGEST_PAUSE, dueNanos)) {
            backoff.reset();
        }
        if (isDue()) {
            dueNanos = context.now() + backoff.next().toNanos();
        }
    }

    /** Ends the pause, since things have changed. If the next try fails too, the pause after it is longer still. */
    void allowNow() {
        if (!isDue()) {
            dueNanos = context.now();
        }
    }
}
