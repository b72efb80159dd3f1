package io.varve.fuse.cache;

import com.google.common.collect.Range;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one file's pages true under the writes that go through them.
 *
 * <p>The kernel copies a write into a cached page and unlocks the page before it sends the write. If the page is dropped
 * and read again in between, as a stat(2) by another thread can bring about, the new page lacks the write. So a write is
 * answered only when every such page has been dropped again.
 */
public final class CachedWrites {
    private static final int MAX_TRANSFERS = 64;
    private static final int SMALLEST_PAGE_BYTES = 4096;

    private final PageUpdates.Shared shared;
    private final long inode;
    private final ShortReads shortReads;
    private final FileOpens opens;
    /** The reads into pages since the last write, and those reads and write-backs that were still unanswered then. */
    private final List<Transfer> transfers = new ArrayList<>();
    /** Orders a write and the write-backs beside it, and guards {@link #unanswered}. */
    private final ReentrantLock order = new ReentrantLock();

    private boolean forgotTransfers;
    private volatile @Nullable Write unanswered;

    /** Writes to the file, and returns the offset at which the bytes went. */
    public interface Sink {
        long write(ByteBuffer source) throws FsException;
    }

    public interface Change<T> {
        T make() throws FsException;
    }

    private record Transfer(KernelThread caller, Range<Long> range, boolean isWriteBack) {}

    /** Without bytes it writes zeros. */
    private record Write(Range<Long> range, @Nullable ByteBuffer bytes) {
        void layOver(ByteBuffer pages, Range<Long> ofPages) {
            Range<Long> common = range.intersection(ofPages);
            int length = (int) (common.upperEndpoint() - common.lowerEndpoint());
            ByteBuffer part = bytes == null
                    ? ByteBuffer.allocate(length)
                    : bytes.slice((int) (common.lowerEndpoint() - range.lowerEndpoint()), length);
            pages.put((int) (common.lowerEndpoint() - ofPages.lowerEndpoint()), part, 0, length);
        }
    }

    CachedWrites(PageUpdates.Shared shared, long inode, ShortReads shortReads, FileOpens opens) {
        this.shared = shared;
        this.inode = inode;
        this.shortReads = shortReads;
        this.opens = opens;
    }

    /** Must come before a read into pages. */
    void beforeRead(KernelThread caller, Range<Long> range) {
        if (opens.isWritable()) {
            add(new Transfer(caller, range, false));
        }
    }

    private synchronized void add(Transfer next) {
        if (transfers.size() >= MAX_TRANSFERS) {
            forgotTransfers |= transfers.removeIf(transfer -> transfer.caller.isAnswered());
        }
        transfers.add(next);
    }

    /**
     * Makes the write, and returns where it went. The kernel sends a file's writes one at a time.
     *
     * @param lengthens whether the kernel will raise its size, which readers that hold a padded page must not see
     */
    public long write(KernelThread caller, long offset, ByteBuffer source, boolean lengthens, Sink file)
            throws FsException {
        Write write = new Write(Range.closedOpen(offset, offset + source.remaining()), source.slice());
        try {
            long at = apply(write, () -> file.write(source));
            if (takeReads(caller, write.range)) {
                drop(write.range);
                if (lengthens) {
                    awaitReaders();
                }
            }
            return at;
        } finally {
            forgetWrite();
        }
    }

    /** For punching a hole. The kernel zeroes its own pages only after the answer, and can write them back before. */
    public boolean zero(long offset, long length, Change<Boolean> punch) throws FsException {
        if (!opens.isMappable()) {
            return punch.make();
        }
        Range<Long> range = Range.closedOpen(offset, offset + length);
        try {
            boolean result = apply(new Write(range, null), punch);
            drop(range);
            return result;
        } finally {
            forgetWrite();
        }
    }

    /** A page that lacks a write may have been changed through a mapping. Writing it back must not undo that write. */
    public void writeBack(KernelThread caller, long offset, ByteBuffer pages, Sink file) throws FsException {
        Range<Long> range = Range.closedOpen(offset, offset + pages.remaining());
        add(new Transfer(caller, range, true));
        order.lock();
        try {
            Write write = unanswered;
            if (write != null && overlap(write.range, range)) {
                write.layOver(pages.slice(), range);
            }
            file.write(pages);
        } finally {
            order.unlock();
        }
    }

    private <T> T apply(Write write, Change<T> change) throws FsException {
        try {
            order.lockInterruptibly();
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
        boolean applied = false;
        try {
            T result = change.make();
            applied = true;
            return result;
        } finally {
            unanswered = applied ? write : null;
            order.unlock();
        }
    }

    private void forgetWrite() {
        if (unanswered != null) {
            order.lock();
            try {
                unanswered = null;
            } finally {
                order.unlock();
            }
        }
    }

    /**
     * Whether a page of the range may have been read since the kernel copied the write into it. The writer itself can have
     * done that only on its way to a later page, by a fault on a mapping of the same file.
     */
    private synchronized boolean takeReads(KernelThread writer, Range<Long> range) {
        boolean onePage =
                range.lowerEndpoint() / SMALLEST_PAGE_BYTES == (range.upperEndpoint() - 1) / SMALLEST_PAGE_BYTES;
        boolean any = forgotTransfers
                || overlapping(range).anyMatch(reader -> !onePage || !reader.isSeen() || reader.id() != writer.id());
        forgotTransfers = false;
        transfers.removeIf(transfer -> transfer.caller.isAnswered());
        return any;
    }

    /**
     * The writer keeps the last page locked until it is answered, if that was not cached. Such a page is right, but the drop
     * then cannot finish. The mount knows this case by the drop being blocked when nobody else can hold a page's lock.
     */
    private void drop(Range<Long> range) throws FsException {
        CompletableFuture<Integer> started = new CompletableFuture<>();
        CompletableFuture<Boolean> done = Threads.call(
                shared.threads(),
                () -> shortReads.duringNotification(PageUpdates.NOWHERE, () -> {
                    started.complete(Procfs.ownThread());
                    shared.kernel()
                            .dropPages(inode, range.lowerEndpoint(), range.upperEndpoint() - range.lowerEndpoint());
                    return true;
                }));
        for (long start = System.nanoTime(); !done.isDone(); KernelThread.park(System.nanoTime() - start)) {
            if (started.isDone() && isBlockedByWriter(started.join(), range) && !done.isDone()) {
                return;
            }
        }
        Waits.await(done);
        // Where the kernel writes back from a copy of the page, the drop does not wait for that.
        awaitWriteBacks(range);
    }

    /** Returns when the write-backs of the range that have reached the mount are answered. */
    void awaitWriteBacks(Range<Long> range) throws FsException {
        List<KernelThread> arrived;
        synchronized (this) {
            arrived = transfers.stream()
                    .filter(transfer -> transfer.isWriteBack && overlap(transfer.range, range))
                    .map(Transfer::caller)
                    .toList();
        }
        KernelThread.awaitAll(arrived, KernelThread::isAnswered);
    }

    private boolean isBlockedByWriter(int dropper, Range<Long> range) throws FsException {
        int descriptor = shared.kernel().descriptor();
        long ran = Procfs.runNanos(dropper);
        if (!Procfs.isBlockedOn(dropper, descriptor) || isTransferring(range)) {
            return false;
        }
        // Any of these may hold the lock for a moment, or be about to take in a request for a page that is locked.
        awaitReaders();
        KernelThread.awaitAll(
                Procfs.otherBusyThreads().stream().map(KernelThread::fromNow).toList(), KernelThread::hasRun);
        return !isTransferring(range) && Procfs.isBlockedOn(dropper, descriptor) && Procfs.runNanos(dropper) == ran;
    }

    private void awaitReaders() throws FsException {
        PageReaders current = opens.readers();
        if (current != null) {
            current.awaitAll(KernelThread::hasRun);
        }
    }

    private synchronized boolean isTransferring(Range<Long> range) {
        return overlapping(range).anyMatch(caller -> !caller.isAnswered());
    }

    private Stream<KernelThread> overlapping(Range<Long> range) {
        return transfers.stream()
                .filter(transfer -> overlap(transfer.range, range))
                .map(Transfer::caller);
    }

    private static boolean overlap(Range<Long> one, Range<Long> other) {
        return one.isConnected(other) && !one.intersection(other).isEmpty();
    }
}
