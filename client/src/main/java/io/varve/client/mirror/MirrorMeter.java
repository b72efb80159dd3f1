package io.varve.client.mirror;

import com.google.common.math.LongMath;
import com.google.errorprone.annotations.FormatMethod;
import io.varve.client.async.Async;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.wire.MirrorProgress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Counts what a mirror has done, for another thread to show, passes on its remarks, and holds it to its bandwidth. */
public final class MirrorMeter {
    private final long bandwidth;
    private final Consumer<String> remarks;
    private long changes;
    private long bytes;
    private long expectedBytes;
    private long freeAtNanos = System.nanoTime();

    /** The bandwidth is in bytes a second; zero sets no limit. Remarks go to the log. */
    public MirrorMeter(long bandwidth) {
        this(bandwidth, remark -> LoggerFactory.getLogger(Mirror.class).warn("{}", ErrorLine.printable(remark)));
    }

    public MirrorMeter(long bandwidth, Consumer<String> remarks) {
        this.remarks = remarks;
        this.bandwidth = bandwidth;
    }

    public synchronized MirrorProgress progress() {
        return MirrorProgress.newBuilder()
                .setChanges(changes)
                .setBytes(bytes)
                .setExpectedBytes(Math.max(bytes, expectedBytes))
                .build();
    }

    public synchronized void add(long moreChanges, long moreBytes) {
        changes += moreChanges;
        bytes += moreBytes;
    }

    /** About a setback that the mirror gets over by itself. */
    @FormatMethod
    void remark(String format, @Nullable Object... arguments) {
        remarks.accept(format.formatted(arguments));
    }

    long bandwidth() {
        return bandwidth;
    }

    synchronized void expect(long moreBytes) {
        expectedBytes = LongMath.saturatedAdd(bytes, moreBytes);
    }

    /** Completes when the bytes may be sent. They are paid for first, so that no burst exceeds the limit. */
    synchronized CompletableFuture<Void> reserve(long count) {
        if (bandwidth == 0) {
            return Async.done();
        }
        long now = System.nanoTime();
        long waitNanos = Math.max(0, freeAtNanos - now) + (long) (1e9 * (double) count / (double) bandwidth);
        freeAtNanos = now + waitNanos;
        return Async.pause(Environment.SYSTEM, Duration.ofNanos(waitNanos));
    }
}
