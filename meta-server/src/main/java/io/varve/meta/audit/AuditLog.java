package io.varve.meta.audit;

import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The files of the audit log. A call only queues its entry, and never waits for the disk; entries that find no room are
 * counted, and the log says how many.
 */
public final class AuditLog implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(AuditLog.class);
    private static final int FILES = 8;
    private static final int MAX_QUEUED = 32 << 10;
    private static final int ENTRIES_PER_WRITE = 512;
    private static final long PAUSE_MILLIS = 100;
    private static final int STRANGERS_PER_MINUTE = 30;

    private final Path folder;
    private final long keepBytes;
    private final BooleanSupplier lowOnSpace;
    private final BlockingQueue<AuditEntry> queue = new ArrayBlockingQueue<>(MAX_QUEUED);
    private final AtomicLong lost = new AtomicLong();
    private final AtomicLong strangers = new AtomicLong();
    private final ScheduledExecutorService timer = Threads.timer("varve-audit");

    /** Nothing is written while the disk is low on space, which the metadata needs more. */
    public AuditLog(Path folder, long keepBytes, BooleanSupplier lowOnSpace) {
        this.folder = folder;
        this.keepBytes = keepBytes;
        this.lowOnSpace = lowOnSpace;
        if (isOn()) {
            timer.scheduleWithFixedDelay(this::flush, PAUSE_MILLIS, PAUSE_MILLIS, TimeUnit.MILLISECONDS);
            timer.scheduleWithFixedDelay(this::countStrangers, 1, 1, TimeUnit.MINUTES);
        }
    }

    /** For one who had no valid certificate. Only so many are logged, or anyone could push the history out. */
    public void turnedAway(String from, String reason) {
        if (strangers.incrementAndGet() > STRANGERS_PER_MINUTE) {
            return;
        }
        add(new AuditEntry(
                System.currentTimeMillis(),
                "connect",
                -1,
                from,
                0,
                ByteString.EMPTY,
                ByteString.EMPTY,
                "",
                FsException.of(Code.EACCES, "%s", reason).failure()));
    }

    @Override
    public void close() {
        timer.shutdown();
        if (isOn()) {
            countStrangers();
            flush();
        }
    }

    boolean isOn() {
        return keepBytes > 0;
    }

    void add(AuditEntry entry) {
        if (isOn() && !queue.offer(entry)) {
            lost.incrementAndGet();
        }
    }

    private void countStrangers() {
        lost.addAndGet(Math.max(0, strangers.getAndSet(0) - STRANGERS_PER_MINUTE));
    }

    private synchronized void flush() {
        List<AuditEntry> entries = new ArrayList<>();
        while (queue.drainTo(entries, ENTRIES_PER_WRITE) > 0 || lost.get() > 0) {
            long missed = lost.getAndSet(0);
            StringBuilder lines = new StringBuilder();
            if (missed > 0) {
                lines.append("time=%s op=lost entries=%d\n".formatted(Instant.now(), missed));
            }
            entries.forEach(entry -> entry.appendTo(lines));
            if (lowOnSpace.getAsBoolean() || !append(lines.toString().getBytes(StandardCharsets.UTF_8))) {
                lost.addAndGet(missed + entries.size());
                return;
            }
            entries.clear();
        }
    }

    private boolean append(byte[] lines) {
        try {
            long size = file(0).toFile().length();
            if (size == 0) {
                Files.createDirectories(folder);
            } else if (size + lines.length > keepBytes / FILES) {
                rotate();
            }
            Files.write(file(0), lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            return true;
        } catch (IOException e) {
            LOG.warn("Cannot write the audit log: {}", e.toString());
            return false;
        }
    }

    private void rotate() throws IOException {
        for (int age = FILES - 2; age >= 0; age--) {
            if (Files.exists(file(age))) {
                Files.move(file(age), file(age + 1), StandardCopyOption.ATOMIC_MOVE);
            }
        }
    }

    private Path file(int age) {
        return folder.resolve(age == 0 ? "audit.log" : "audit.log." + age);
    }
}
