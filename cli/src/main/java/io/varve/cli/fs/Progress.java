package io.varve.cli.fs;

import com.google.common.math.LongMath;
import java.time.Duration;
import me.tongfei.progressbar.ConsoleProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;

/** A bar on stderr for a copy that takes a while. The total grows as files are found. */
final class Progress implements AutoCloseable {
    private static final Duration DELAY = Duration.ofMillis(500);
    private static final int COLUMNS = 79;
    private static final int REDRAW_MILLIS = 250;

    private final long startNanos = System.nanoTime();
    private boolean wanted;
    private long expectedBytes;
    private long doneBytes;
    private @Nullable ProgressBar bar;

    Progress(boolean wanted) {
        this.wanted = wanted;
    }

    synchronized void expect(long bytes) {
        expectedBytes = LongMath.saturatedAdd(expectedBytes, bytes);
    }

    synchronized void advance(long bytes) {
        doneBytes = LongMath.saturatedAdd(doneBytes, bytes);
        if (bar == null && wanted && System.nanoTime() - startNanos > DELAY.toNanos()) {
            bar = new ProgressBarBuilder()
                    .setInitialMax(Math.max(expectedBytes, doneBytes))
                    .startsFrom(doneBytes, Duration.ZERO)
                    .setUnit(" MiB", 1 << 20)
                    .showSpeed()
                    .setStyle(ProgressBarStyle.ASCII)
                    .setUpdateIntervalMillis(REDRAW_MILLIS)
                    .clearDisplayOnFinish()
                    .setConsumer(new ConsoleProgressBarConsumer(System.err, COLUMNS))
                    .build();
        }
        if (bar != null) {
            bar.maxHint(Math.max(expectedBytes, doneBytes)).stepTo(doneBytes);
        }
    }

    @Override
    public synchronized void close() {
        wanted = false;
        if (bar != null) {
            bar.close();
        }
    }
}
