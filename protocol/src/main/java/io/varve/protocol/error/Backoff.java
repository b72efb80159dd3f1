package io.varve.protocol.error;

import com.google.common.collect.Comparators;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.random.RandomGenerator;

/** Exponential backoff: each pause is twice the last, up to a limit. Not thread-safe. */
public final class Backoff {
    private final Duration first;
    private final Duration longest;
    private Duration coming;

    public Backoff(Duration first, Duration longest) {
        this.first = first;
        this.longest = longest;
        coming = first;
    }

    /** The pause before the next try. */
    public Duration next() {
        Duration pause = coming;
        coming = Comparators.min(longest, coming.multipliedBy(2));
        return pause;
    }

    /** Between half and all of the next pause, so that callers who failed together do not retry together. */
    public Duration next(RandomGenerator random) {
        long nanos = next().toNanos();
        return Duration.ofNanos(nanos - random.nextLong(nanos / 2 + 1));
    }

    public void pause() throws FsException {
        Waits.pause(next(ThreadLocalRandom.current()));
    }

    /** To be called after a success. */
    public void reset() {
        coming = first;
    }
}
