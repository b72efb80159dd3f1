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
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one file's pages true under the writes that go through them.
 *
 * <p>The kernel copies a write into a cached page and unlocks the page before it sends the write. If the page is dropped
 * and read again in between, as a stat(2) by another thread can bring about, the new page lacks the write. So a write is
 * answered only when every such page has been dropped again.
 */
final class CachedWrites {
    private static final int MAX_TRANSFERS = 64;

    private final PageUpdates.Shared shared;
    private final long inode;
    private final ShortReads shortReads;
    /** The reads into pages since the last write, and those reads and write-backs that were still unanswered then. */
    private final List<Transfer> transfers = new ArrayList<>();
    /** Orders a write and the write-backs beside it, and guards {@link #unanswered}. */
    private final ReentrantLock order = new ReentrantLock();

    private boolean forgotTransfers;
    private @Nullable Write unanswered;

    private record Transfer(KernelThread caller, Range<Long> range) {}

    private record Write(long offset, ByteBuffer bytes) {}

    CachedWrites(PageUpdates.Shared shared, long inode, ShortReads shortReads) {
        this.shared = shared;
        this.inode = inode;
        this.shortReads = shortReads;
    }

    /** Must come before a read into pages. */
    synchronized void beforeTransfer(KernelThread caller, Range<Long> range) {
        if (transfers.size() >= MAX_TRANSFERS) {
            forgotTransfers |= transfers.removeIf(transfer -> transfer.caller.isAnswered());
        }
        transfers.add(new Transfer(caller, range));
    }

    /**
     * Makes the write, and returns where it went. The kernel sends a file's writes one at a time.
     *
     * @param lengthens whether the kernel will raise its size, which readers that hold a padded page must not see
     */
    long write(
            KernelThread caller,
            long offset,
            ByteBuffer source,
            boolean lengthens,
            FilePages.Sink file,
            Supplier<@Nullable PageReaders> readers)
            throws FsException {
        Range<Long> range = Range.closedOpen(offset, offset + source.remaining());
        long at;
        lock();
        try {
            unanswered = new Write(offset, source.slice());
            at = file.write(source);
        } catch (FsException | RuntimeException | Error e) {
            unanswered = null;
            throw e;
        } finally {
            order.unlock();
        }
        try {
            if (takeReadsByOthers(caller, range)) {
                drop(range, readers.get());
                if (lengthens) {
                    awaitRun(readers.get());
                }
            }
            return at;
        } finally {
            order.lock();
            unanswered = null;
            order.unlock();
        }
    }

    /** A page that lacks a write may have been changed through a mapping. Writing it back must not undo that write. */
    void writeBack(KernelThread caller, long offset, ByteBuffer pages, FilePages.Sink file) throws FsException {
        long end = offset + pages.remaining();
        beforeTransfer(caller, Range.closedOpen(offset, end));
        order.lock();
        try {
            if (unanswered != null) {
                long from = Math.max(offset, unanswered.offset);
                long length = Math.min(end, unanswered.offset + unanswered.bytes.remaining()) - from;
                if (length > 0) {
                    pages.put(
                            pages.position() + (int) (from - offset),
                            unanswered.bytes,
                            (int) (from - unanswered.offset),
                            (int) length);
                }
            }
            file.write(pages);
        } finally {
            order.unlock();
        }
    }

    /** The writer's own reads cannot fall between its copying and its request. */
    private synchronized boolean takeReadsByOthers(KernelThread writer, Range<Long> range) {
        boolean any = forgotTransfers
                || overlapping(range).anyMatch(reader -> !reader.isSeen() || reader.id() != writer.id());
        forgotTransfers = false;
        transfers.removeIf(transfer -> transfer.caller.isAnswered());
        return any;
    }

    /**
     * The writer keeps the last page locked until it is answered, if that was not cached. Such a page is right, but the drop
     * then cannot finish. The mount knows this case by the drop being blocked when nobody else can hold a page's lock.
     */
    private void drop(Range<Long> range, @Nullable PageReaders readers) throws FsException {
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
            if (started.isDone() && isBlockedByWriter(started.join(), range, readers) && !done.isDone()) {
                return;
            }
        }
        Waits.await(done);
    }

    private boolean isBlockedByWriter(int dropper, Range<Long> range, @Nullable PageReaders readers)
            throws FsException {
        int descriptor = shared.kernel().descriptor();
        long ran = Procfs.runNanos(dropper);
        if (!Procfs.isBlockedOn(dropper, descriptor) || isTransferring(range)) {
            return false;
        }
        // Any of these may hold the lock for a moment, or be about to take in a request for a page that is locked.
        awaitRun(readers);
        KernelThread.awaitAll(
                Procfs.otherBusyThreads().stream().map(KernelThread::fromNow).toList(), KernelThread::hasRun);
        return !isTransferring(range) && Procfs.isBlockedOn(dropper, descriptor) && Procfs.runNanos(dropper) == ran;
    }

    private static void awaitRun(@Nullable PageReaders readers) throws FsException {
        if (readers != null) {
            readers.awaitAll(KernelThread::hasRun);
        }
    }

    private synchronized boolean isTransferring(Range<Long> range) {
        return overlapping(range).anyMatch(caller -> !caller.isAnswered());
    }

    private Stream<KernelThread> overlapping(Range<Long> range) {
        return transfers.stream()
                .filter(transfer -> transfer.range.isConnected(range)
                        && !transfer.range.intersection(range).isEmpty())
                .map(Transfer::caller);
    }

    private void lock() throws FsException {
        try {
            order.lockInterruptibly();
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }
}
