package io.varve.fuse.core;

import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The kernel's pages of one file that is open. Telling the kernel to drop them also makes it ignore the attributes that
 * it is waiting for, and a read then stops at the old size. So it is told only when it would not drop them by itself,
 * or would do so too late for a second reader.
 */
final class OpenPages {
    /** A recall comes before its change, so pages that were dropped at once could be read again too early. */
    private static final long LATE_DROP_MILLIS = 300;

    private static final long LONGEST_WAIT_MILLIS = 2000;
    private static final long TURN_MILLIS = 20;
    private static final int SMALLEST_PAGE_BYTES = 4096;
    private static final long NOWHERE = Long.MAX_VALUE;

    /** Guarded by the table. */
    int uses;

    final AtomicInteger readers = new AtomicInteger();

    private final Runnable dropInKernel;
    private final ScheduledExecutorService lane;

    /** What the kernel was last told. */
    private long version;

    private long mtimeNanos;
    private long size;
    /** From where a cached last page may be filled with zeros. */
    private long paddedFrom;

    private int turnHolder;
    private long turnEndsNanos = System.nanoTime();
    private CompletableFuture<Void> latestDrop = CompletableFuture.completedFuture(null);
    private boolean dropIsWaiting;
    private @Nullable Future<?> lateDrop;

    OpenPages(Stat stat, boolean mayHavePages, Runnable dropInKernel, ScheduledExecutorService lane) {
        this.dropInKernel = dropInKernel;
        this.lane = lane;
        version = stat.attributes().getVersion();
        mtimeNanos = stat.attributes().getMtimeNanos();
        size = stat.size();
        paddedFrom = mayHavePages ? size : NOWHERE;
    }

    synchronized void reading(long offset, long end) {
        if (end > size) {
            paddedFrom = size;
        } else if (offset <= paddedFrom && paddedFrom < end) {
            paddedFrom = NOWHERE;
        }
        notifyAll();
    }

    /** The kernel puts such a write into the page, padding included. */
    synchronized void wroteThrough(long end) {
        size = Math.max(size, end);
        paddedFrom = Math.max(paddedFrom, size);
    }

    void wroteAround(long end) throws FsException {
        synchronized (this) {
            if (end > paddedFrom) {
                drop();
            }
            size = Math.max(size, end);
        }
        awaitDrop();
    }

    /** The kernel takes these attributes without a look at its pages, unless the size differs. */
    synchronized void changedHere(Stat stat) {
        if (stat.size() != size) {
            paddedFrom = NOWHERE;
        }
        mtimeNanos = stat.attributes().getMtimeNanos();
        size = stat.size();
    }

    /** Returns whether the kernel may keep the attributes for a time. */
    boolean beforeReporting(Stat stat, int pid) throws FsException {
        boolean grown;
        synchronized (this) {
            boolean looksUnchanged = stat.size() == size && stat.attributes().getMtimeNanos() == mtimeNanos;
            if (looksUnchanged && readers.get() == 0) {
                // Nobody can see the pages. The old version stays on record, for when somebody can.
                return true;
            }
            if (stat.attributes().getVersion() > version) {
                cancelLateDrop();
                if (looksUnchanged) {
                    drop();
                }
            }
            record(stat);
            grown = size > paddedFrom;
            if (grown && readers.get() > 1 && paddedFrom % SMALLEST_PAGE_BYTES != 0) {
                // Another reader may be about to copy from the padded page. Better that this read ends short.
                drop();
            } else if (grown) {
                takeTurn(pid);
            }
        }
        awaitDrop();
        return !grown;
    }

    /** Returns when no page, mapped or not, is older than the attributes. */
    void catchUp(Stat stat) throws FsException {
        synchronized (this) {
            if (cancelLateDrop() || stat.attributes().getVersion() > version) {
                drop();
                record(stat);
            }
        }
        awaitDrop();
    }

    /** For mappings, which never ask for attributes. It is called off if the kernel hears of a new version first. */
    synchronized void dropLater() {
        cancelLateDrop();
        lateDrop = lane.schedule(this::drop, LATE_DROP_MILLIS, TimeUnit.MILLISECONDS);
    }

    /**
     * The kernel raises a file's size just before it drops the pages, and in between another reader would take the
     * padding for content. So the others hear of the growth only once the first to hear of it has had time to finish.
     */
    private void takeTurn(int pid) throws FsException {
        long end = turnEndsNanos;
        try {
            while (pid != turnHolder && size > paddedFrom && end - System.nanoTime() > 0) {
                TimeUnit.NANOSECONDS.timedWait(this, end - System.nanoTime());
            }
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
        turnHolder = pid;
        turnEndsNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(TURN_MILLIS);
        if (size > paddedFrom && (lateDrop == null || lateDrop.isDone())) {
            // If nobody reads on, this ends the taking of turns.
            dropLater();
        }
    }

    private void record(Stat stat) {
        version = Math.max(version, stat.attributes().getVersion());
        mtimeNanos = stat.attributes().getMtimeNanos();
        size = stat.size();
    }

    synchronized boolean cancelLateDrop() {
        return lateDrop != null && !lateDrop.isDone() && lateDrop.cancel(false);
    }

    /** Drops that are waiting merge into one. */
    private synchronized void drop() {
        if (!dropIsWaiting) {
            latestDrop = CompletableFuture.runAsync(this::dropNow, lane);
            dropIsWaiting = true;
        }
        paddedFrom = NOWHERE;
    }

    private void dropNow() {
        synchronized (this) {
            dropIsWaiting = false;
        }
        dropInKernel.run();
    }

    private void awaitDrop() throws FsException {
        CompletableFuture<Void> dropped;
        synchronized (this) {
            dropped = latestDrop;
        }
        if (!dropped.isDone()) {
            Waits.await(dropped.copy().completeOnTimeout(null, LONGEST_WAIT_MILLIS, TimeUnit.MILLISECONDS));
        }
    }
}
