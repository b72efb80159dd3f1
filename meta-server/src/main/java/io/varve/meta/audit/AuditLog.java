package io.varve.meta.audit;

import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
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
    /** One user may fill 1/256 of the log a minute. Their further entries go to busy.log. */
    private static final int SHARES = 256;

    private static final int MAX_QUEUED = 32 << 10;
    private static final int ENTRIES_PER_WRITE = 512;
    private static final long PAUSE_MILLIS = 100;
    private static final int STRANGERS_PER_MINUTE = 30;

    private final RotatingFile main;
    private final RotatingFile busy;
    private final long allowance;
    private final Map<Long, Long> spentByUid = new HashMap<>();
    private final BooleanSupplier lowOnSpace;
    private final BlockingQueue<AuditEntry> queue = new ArrayBlockingQueue<>(MAX_QUEUED);
    private final AtomicLong lost = new AtomicLong();
    private final AtomicLong strangers = new AtomicLong();
    private final ScheduledExecutorService timer = Threads.timer("varve-audit");

    /** Nothing is written while the disk is low on space, which the metadata needs more. */
    public AuditLog(Path folder, long keepBytes, BooleanSupplier lowOnSpace) {
        main = new RotatingFile(folder, "audit.log", keepBytes / 2);
        busy = new RotatingFile(folder, "busy.log", keepBytes / 2);
        allowance = keepBytes / SHARES;
        this.lowOnSpace = lowOnSpace;
        if (isOn()) {
            timer.scheduleWithFixedDelay(this::flush, PAUSE_MILLIS, PAUSE_MILLIS, TimeUnit.MILLISECONDS);
            timer.scheduleWithFixedDelay(this::endMinute, 1, 1, TimeUnit.MINUTES);
        }
    }

    /** Logs a caller without a valid certificate. The rate is limited, or anyone could rotate the history away. */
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
            endMinute();
            flush();
        }
    }

    boolean isOn() {
        return allowance > 0;
    }

    void add(AuditEntry entry) {
        if (isOn() && !queue.offer(entry)) {
            lost.incrementAndGet();
        }
    }

    private synchronized void endMinute() {
        spentByUid.clear();
        lost.addAndGet(Math.max(0, strangers.getAndSet(0) - STRANGERS_PER_MINUTE));
    }

    private synchronized void flush() {
        List<AuditEntry> entries = new ArrayList<>();
        while (queue.drainTo(entries, ENTRIES_PER_WRITE) > 0 || lost.get() > 0) {
            long missed = lost.getAndSet(0);
            if (lowOnSpace.getAsBoolean() || !write(missed, entries)) {
                lost.addAndGet(missed + entries.size());
                return;
            }
            entries.clear();
        }
    }

    private boolean write(long missed, List<AuditEntry> entries) {
        StringBuilder lines = new StringBuilder();
        StringBuilder surplus = new StringBuilder();
        if (missed > 0) {
            lines.append("time=%s op=lost entries=%d\n".formatted(Instant.now(), missed));
        }
        for (AuditEntry entry : entries) {
            long spent = spentByUid.getOrDefault(entry.uid(), 0L);
            if (spent > allowance) {
                entry.appendTo(surplus);
                continue;
            }
            int start = lines.length();
            entry.appendTo(lines);
            if (spentByUid.merge(entry.uid(), (long) lines.length() - start, Long::sum) > allowance) {
                lines.append("time=%s op=busy uid=%d\n".formatted(Instant.ofEpochMilli(entry.millis()), entry.uid()));
            }
        }
        try {
            main.append(lines);
            busy.append(surplus);
            return true;
        } catch (IOException e) {
            LOG.warn("Cannot write the audit log: {}", e.toString());
            return false;
        }
    }
}
