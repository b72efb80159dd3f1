package io.varve.chunk.store;

import com.codahale.metrics.Timer;
import com.google.common.primitives.Ints;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.NewFrame;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Writes the frames of one open copy in order, off the caller's thread. One sync serves all the appends that were
 * written before it began, and later ones are written while it runs.
 */
final class Appender {
    /** Bounds the index in memory. A writer that reaches it goes on in a fresh chunk. */
    static final int MAX_FRAMES = 1 << 18;

    private static final int MAX_BATCH_BYTES = 2 << 20;
    /**
     * A run of small syncs overwrites zeros that were written ahead, since syncing a file that has grown costs a
     * second write to the disk.
     */
    private static final int PADDING_BYTES = 256 << 10;

    private static final int SMALL_BYTES = 32 << 10;
    private static final int SMALL_SYNCS_BEFORE_PADDING = 8;
    private static final Duration STOP_LIMIT = Duration.ofSeconds(30);

    private final StoredCopy copy;
    private final Disk disk;
    private final DamageReports reports;
    private final Timer syncTimes;
    private final boolean fromReserve;
    private volatile @Nullable ChunkFile file;

    // Each belongs to whichever thread is writing, or syncing.
    private int smallSyncs;
    private long paddedTo;
    private boolean nameSynced;

    private final Deque<Pending> unwritten = new ArrayDeque<>();
    private final List<Pending> unsynced = new ArrayList<>();
    private boolean writing;
    private boolean syncing;
    private long end;
    private int frames;
    private long usedNanos;
    private @Nullable FsException refusal;

    private record Pending(List<NewFrame> frames, ByteBuf payload, boolean sync, CompletableFuture<Void> done) {}

    Appender(StoredCopy copy, DamageReports reports, Timer syncTimes, boolean fromReserve) {
        this.copy = copy;
        this.reports = reports;
        this.syncTimes = syncTimes;
        this.fromReserve = fromReserve;
        disk = copy.disk();
        usedNanos = disk.environment().nanoTime();
    }

    static FsException sealed(long chunk) {
        return FsException.of(Code.CHUNK_SEALED, "The copy of chunk %016x takes no more appends.", chunk);
    }

    /** Does not block. The payload is retained for as long as it is needed. */
    synchronized CompletableFuture<Void> append(long offset, ByteBuf payload, List<NewFrame> added, boolean sync)
            throws FsException {
        // After a change of key the writer goes on in a fresh chunk, and this one is rewritten once it is sealed.
        if (refusal == null && (frames + added.size() > MAX_FRAMES || copy.hasOutdatedKey())) {
            refusal = sealed(copy.chunk());
        }
        if (refusal != null) {
            throw refusal;
        }
        if (offset != end) {
            throw FsException.of(
                    Code.EIO,
                    "The copy of chunk %016x ends at byte %d, so nothing can be added at %d.",
                    copy.chunk(),
                    end,
                    offset);
        }
        if (!writing) {
            disk.writers().execute(this::write);
            writing = true;
        }
        Pending pending = new Pending(added, payload.retain(), sync, new CompletableFuture<>());
        unwritten.add(pending);
        end += payload.readableBytes();
        frames += added.size();
        usedNanos = disk.environment().nanoTime();
        return pending.done();
    }

    /** Null until the first write has made it. Its reference passes to whoever stops the appender. */
    @Nullable
    ChunkFile file() {
        return file;
    }

    synchronized int frames() {
        return frames;
    }

    synchronized Duration idleTime() {
        return Duration.ofNanos(disk.environment().nanoTime() - usedNanos);
    }

    /** Refuses further appends, and waits for those that were accepted. */
    synchronized void stop() throws FsException {
        refusal = sealed(copy.chunk());
        if (writing || syncing) {
            disk.environment().yieldTo(disk.writers());
        }
        long deadline = System.nanoTime() + STOP_LIMIT.toNanos();
        while (writing || syncing) {
            long left = deadline - System.nanoTime();
            if (left <= 0) {
                throw FsException.of(Code.EIO, "The disk is not finishing the writes to %s.", copy.path());
            }
            try {
                TimeUnit.NANOSECONDS.timedWait(this, left);
            } catch (InterruptedException e) {
                throw FsException.interrupted();
            }
        }
    }

    private void write() {
        List<Pending> batch = nextBatch();
        FsException failure = null;
        try {
            writeOut(batch);
        } catch (IOException e) {
            failure = disk.explain(e);
        } catch (RuntimeException | Error e) {
            failure = FsException.from(e);
        }
        boolean startSync;
        boolean more;
        synchronized (this) {
            if (failure != null) {
                refusal = failure;
                batch.addAll(unwritten);
                unwritten.clear();
            } else {
                for (Pending pending : batch) {
                    if (pending.sync()) {
                        unsynced.add(pending);
                    }
                }
            }
            startSync = !syncing && !unsynced.isEmpty();
            syncing |= startSync;
            more = !unwritten.isEmpty();
            writing = more;
            notifyAll();
        }
        for (Pending pending : batch) {
            pending.payload().release();
            if (failure != null || !pending.sync()) {
                answer(pending, failure);
            }
        }
        if (more) {
            disk.writers().execute(this::write);
        }
        if (startSync) {
            // On this thread, which spares a small write a second hand-over.
            sync();
        }
    }

    private synchronized List<Pending> nextBatch() {
        List<Pending> batch = new ArrayList<>();
        for (long bytes = 0; bytes < MAX_BATCH_BYTES && !unwritten.isEmpty(); ) {
            Pending next = unwritten.remove();
            batch.add(next);
            bytes += next.payload().readableBytes();
        }
        return batch;
    }

    private void writeOut(List<Pending> batch) throws IOException {
        ChunkFile target = file;
        if (target == null) {
            target = ChunkFile.create(copy.path(), copy.fileKey());
            file = target;
        }
        List<NewFrame> added = new ArrayList<>(batch.size());
        batch.forEach(pending -> added.addAll(pending.frames()));
        long bytes = target.fileBytes(added);
        if (bytes == 0) {
            return;
        }
        boolean smallSync = bytes < SMALL_BYTES && batch.get(batch.size() - 1).sync();
        // Small files are often mixed with larger ones, so a large write only lowers the count.
        smallSyncs = Ints.constrainToRange(
                smallSyncs + (smallSync ? 1 : -(int) (bytes / SMALL_BYTES)), 0, 2 * SMALL_SYNCS_BEFORE_PADDING);
        boolean pad = smallSync && smallSyncs > SMALL_SYNCS_BEFORE_PADDING && target.endPosition() + bytes > paddedTo;
        long claimed = pad ? PADDING_BYTES : bytes;
        disk.claim(claimed, fromReserve);
        try {
            if (pad) {
                target.pad(PADDING_BYTES);
                paddedTo = target.endPosition() + PADDING_BYTES;
            }
            target.append(added);
        } finally {
            disk.unclaim(claimed);
        }
        copy.resize(Math.max(paddedTo, target.endPosition()));
    }

    private void sync() {
        List<Pending> batch;
        synchronized (this) {
            batch = List.copyOf(unsynced);
            unsynced.clear();
        }
        FsException failure = syncOut();
        boolean more;
        synchronized (this) {
            refusal = failure != null ? failure : refusal;
            more = !unsynced.isEmpty();
            syncing = more;
            notifyAll();
        }
        batch.forEach(pending -> answer(pending, failure));
        if (more) {
            disk.writers().execute(this::sync);
        }
    }

    private @Nullable FsException syncOut() {
        if (copy.isPoisoned() || !disk.isInService()) {
            return FsException.of(Code.EIO, "The disk has failed to sync %s.", copy.path());
        }
        Timer.Context timing = syncTimes.time();
        try {
            disk.sync(Objects.requireNonNull(file));
            if (!nameSynced) {
                disk.syncNames();
                nameSynced = true;
            }
            return null;
        } catch (IOException e) {
            return reports.syncFailed(copy, e);
        } catch (RuntimeException | Error e) {
            return reports.syncFailed(copy, new IOException(e));
        } finally {
            timing.stop();
        }
    }

    private static void answer(Pending pending, @Nullable FsException failure) {
        if (failure == null) {
            pending.done().complete(null);
        } else {
            pending.done().completeExceptionally(failure);
        }
    }
}
