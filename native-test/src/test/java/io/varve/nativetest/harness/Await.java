package io.varve.nativetest.harness;

import java.time.Duration;
import java.util.concurrent.Callable;

/** Waits for a state instead of for a time. */
public final class Await {
    private static final Duration DEFAULT_LIMIT = Duration.ofSeconds(60);

    private Await() {}

    public static void until(String what, Callable<Boolean> condition) {
        until(what, DEFAULT_LIMIT, condition);
    }

    /** An exception or a failed assertion counts as "not yet"; the last one is shown if the limit passes. */
    public static void until(String what, Duration limit, Callable<Boolean> condition) {
        Throwable last = null;
        for (long start = System.nanoTime(); System.nanoTime() - start < limit.toNanos(); ) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (Exception | AssertionError e) {
                last = e;
            }
            // Many conditions start processes, so a long wait polls less often.
            long pauseMillis =
                    Math.max(50, Duration.ofNanos(System.nanoTime() - start).toMillis() / 20);
            Unchecked.run(() -> Thread.sleep(pauseMillis));
        }
        throw new AssertionError("Waited " + limit.toSeconds() + " s in vain until " + what, last);
    }
}
