package io.varve.cli.common;

import io.varve.protocol.error.Waits;
import java.io.IOException;
import java.time.Duration;

/** Polls a condition for which there is no notification. */
public final class Polling {
    private static final Duration PAUSE = Duration.ofMillis(25);

    private Polling() {}

    public interface Condition {
        boolean holds() throws IOException;
    }

    /** Whether the condition came to hold within the limit. */
    public static boolean until(Duration limit, Condition condition) throws IOException {
        for (long start = System.nanoTime(); !condition.holds(); Waits.pause(PAUSE)) {
            if (System.nanoTime() - start > limit.toNanos()) {
                return false;
            }
        }
        return true;
    }
}
