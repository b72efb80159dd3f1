package io.varve.meta.audit;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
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

    static final String MAIN = "audit.log";
    static final String BUSY = "busy.log";

    private final AuditCipher cipher;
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
    public AuditLog(Path folder, long keepBytes, BooleanSupplier lowOnSpace, AuditCipher cipher) {
        this.cipher = cipher;
        main = new RotatingFile(folder, MAIN, keepBytes / 2);
        busy = new RotatingFile(folder, BUSY, keepBytes / 2);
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

    /** Rewrites the files under the key, which new lines are under already, unless that has been done. */
    public void reencrypt(long key) throws IOException {
        Path done = main.folder().resolve("key");
        byte[] id = Keys.spell(key).getBytes(StandardCharsets.UTF_8);
        synchronized (this) {
            if (!Files.isDirectory(main.folder())
                    || (Files.exists(done) && Arrays.equals(Files.readAllBytes(done), id))) {
                return;
            }
        }
        // Newest first, so that a rotation in between moves no file to a name that has been passed.
        for (Path file : Iterables.concat(main.files(), busy.files())) {
            synchronized (this) {
                cipher.reencrypt(file);
            }
        }
        DurableFiles.replace(done, id);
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
            main.append(cipher.encrypt(lines));
            busy.append(cipher.encrypt(surplus));
            return true;
        } catch (IOException e) {
            LOG.warn("Cannot write the audit log: {}", e.toString());
            return false;
        }
    }
}
