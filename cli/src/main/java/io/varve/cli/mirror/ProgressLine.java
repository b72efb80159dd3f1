package io.varve.cli.mirror;

import io.varve.cli.common.Messages;
import io.varve.cli.common.MirrorText;
import io.varve.protocol.config.Units;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.wire.MirrorProgress;
import java.io.IOException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Progress on stderr: one line that is redrawn on a terminal, and otherwise a line now and then for the log. */
final class ProgressLine implements AutoCloseable {
    private static final long TERMINAL_MILLIS = 500;
    private static final long LOG_MILLIS = 5000;
    private static final String ERASE_LINE = "\r\033[K";

    private final Supplier<MirrorProgress> progress;
    private final String noun;
    private final boolean terminal = Messages.stderrIsTerminal();
    private final long startNanos = System.nanoTime();
    private final ScheduledExecutorService timer = Threads.timer("varve-progress");

    ProgressLine(Supplier<MirrorProgress> progress, String noun) throws IOException {
        this.progress = progress;
        this.noun = noun;
        long period = terminal ? TERMINAL_MILLIS : LOG_MILLIS;
        timer.scheduleWithFixedDelay(this::draw, period, period, TimeUnit.MILLISECONDS);
    }

    synchronized void clear() {
        System.err.print(terminal ? ERASE_LINE : "");
    }

    @Override
    public synchronized void close() {
        timer.shutdownNow();
        clear();
    }

    private synchronized void draw() {
        MirrorProgress now = progress.get();
        long rate = (long) (1e9 * (double) now.getBytes() / (double) (System.nanoTime() - startNanos));
        String line = "%s, %s, %s/s"
                .formatted(Messages.count(now.getChanges(), noun), MirrorText.bytes(now), Units.describe(rate));
        if (!timer.isShutdown()) {
            System.err.print(terminal ? ERASE_LINE + line : line + "\n");
        }
    }
}
