package io.varve.protocol.error;

import com.google.common.collect.Comparators;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;

/** The pauses between the tries of something that keeps failing. Each is twice the last, up to a limit. Not thread-safe. */
public final class Backoff {
    private final Duration first;
    private final Duration longest;
    private Duration coming;

    public Backoff(Duration first, Duration longest) {
        this.first = first;
        this.longest = longest;
        coming = first;
    }

    /** The pause before the next try, for callers that cannot block. It involves no chance, so simulations repeat. */
    public Duration next() {
        Duration pause = coming;
        coming = Comparators.min(longest, coming.multipliedBy(2));
        return pause;
    }

    /** Sleeps for between half and all of the next pause, so that callers who failed together do not retry together. */
    public void pause() throws FsException {
        long nanos = next().toNanos();
        Waits.pause(Duration.ofNanos(nanos - ThreadLocalRandom.current().nextLong(nanos / 2 + 1)));
    }

    /** To be called after a success. */
    public void reset() {
        coming = first;
    }
}
