package io.varve.fuse.cache;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Changes the kernel's pages and size of one file, one update at a time and always in the same order: drop the pages,
 * wait for the threads that still hold one, raise the size. Updates that are waiting merge.
 *
 * <p>Every notification makes the kernel ignore a short answer to a read that it sent earlier, and keep the zeros. So this
 * class also decides when a read may be answered short. {@link FilePages} explains the terms.
 */
final class PageUpdates {
    static final long NOWHERE = Long.MAX_VALUE;

    private static final CompletableFuture<Void> DONE = CompletableFuture.completedFuture(null);
    private static final int MAX_UNCHECKED_RESIZERS = 16;
    /** How long the next notification waits for the kernel to retry a refused read, which it does not always do. */
    private static final Duration RETRY_WAIT = Duration.ofMillis(50);

    private final Shared shared;
    private final long inode;
    private @Nullable Update waiting;
    private @Nullable Update running;
    private @Nullable Notification notification;
    /** Callers whose answer may change the size. The kernel does that, and cuts the pages, when the caller runs again. */
    private List<KernelThread> resizers = List.of();
    /** Whether the kernel is sure to take a short answer to a read as the new end of the file. */
    private boolean takesShortReads = true;

    /** A read has been answered short since the last notification, and the kernel may not have acted on it yet. */
    private boolean shortReadPending;

    private long shortReads;
    private boolean failed;
    /** The size that is being sent to the kernel right now, or zero. */
    private long raisingTo;

    /** What all files' updates use. */
    record Shared(Kernel kernel, Executor threads) {}

    private static final class Update {
        final CompletableFuture<Void> done = new CompletableFuture<>();
        long dropFrom = NOWHERE;
        long raiseTo;
        boolean grows;
        boolean coversPadding;

        @Nullable
        PageReaders readers;
    }

    /** One call to the kernel, with the reads that were refused after it had begun. */
    private static final class Notification {
        final String thread;
        final RangeSet<Long> refused = TreeRangeSet.create();

        Notification(String thread) {
            this.thread = thread;
        }
    }

    PageUpdates(Shared shared, long inode) {
        this.shared = shared;
        this.inode = inode;
    }

    synchronized void drop(long from) {
        Update next = next();
        next.dropFrom = Math.min(next.dropFrom, from);
        takesShortReads = false;
    }

    /**
     * Makes it safe for the kernel's size to grow.
     *
     * @param raiseTo zero where the kernel will raise the size itself
     * @param paddedFrom where the padding begins that the new size covers, or {@link #NOWHERE}
     */
    synchronized void grow(long raiseTo, long paddedFrom, @Nullable PageReaders readers) {
        Update next = next();
        next.grows = true;
        next.raiseTo = Math.max(next.raiseTo, raiseTo);
        next.readers = readers;
        if (paddedFrom != NOWHERE) {
            next.coversPadding = true;
            drop(paddedFrom);
        }
    }

    /** The file has been cut to this size. */
    synchronized void raiseNoFurtherThan(long size) {
        for (Update update : new Update[] {waiting, running}) {
            if (update != null) {
                update.raiseTo = Math.min(update.raiseTo, size);
            }
        }
    }

    /** Whether a greater size is already on its way to the kernel, too late for {@link #raiseNoFurtherThan}. */
    synchronized boolean isRaisingBeyond(long size) {
        return raisingTo > size;
    }

    /** Completes when all that has been asked for so far is done. */
    synchronized CompletableFuture<Void> latest() {
        return waiting != null ? waiting.done : running != null ? running.done : DONE;
    }

    synchronized boolean isIdle() {
        return waiting == null && running == null;
    }

    /** Whether an update has missed its aim since this was last asked, so that the kernel's state is unknown. */
    synchronized boolean takeFailure() {
        boolean result = failed;
        failed = false;
        return result;
    }

    synchronized boolean hasFailure() {
        return failed;
    }

    synchronized void addResizer(KernelThread thread) {
        boolean check = resizers.size() > MAX_UNCHECKED_RESIZERS;
        resizers = Stream.concat(resizers.stream().filter(old -> !check || !old.hasReturned()), Stream.of(thread))
                .toList();
    }

    /** The thread has sent another request, so it has acted on the answer to its last. */
    synchronized void cameBack(KernelThread thread) {
        if (!resizers.isEmpty() && thread.isSeen()) {
            resizers = resizers.stream().filter(old -> old.id() != thread.id()).toList();
        }
    }

    /** Returns when the resizers so far have set the size, though they may still be cutting pages. */
    void awaitSizeSet() throws FsException {
        List<KernelThread> awaited = resizers();
        if (!awaited.isEmpty()) {
            KernelThread.awaitAll(awaited, KernelThread::hasRun);
        }
    }

    synchronized boolean takesShortReads() {
        return takesShortReads;
    }

    /** The kernel is about to learn something by other means, which makes it ignore a short read that is under way. */
    synchronized void willIgnoreShortReads() {
        takesShortReads = false;
    }

    synchronized boolean hasShortReadPending() {
        return shortReadPending;
    }

    /** Whether a read of this range may be answered short. If so, no notification begins until the kernel has taken that in. */
    synchronized boolean tryShortRead(KernelThread reader, Range<Long> range) {
        if (notification == null ? !takesShortReads : !notification.refused.intersects(range)) {
            return false;
        }
        // Lowering the size changes the inode too, so the kernel will ignore the other reads that are under way.
        takesShortReads = false;
        if (notification != null) {
            notification.refused.clear();
        }
        shortReads++;
        addResizer(reader);
        shortReadPending = true;
        notifyAll();
        return true;
    }

    synchronized long shortReads() {
        return shortReads;
    }

    /**
     * Whether a read of this range should be refused now, since its retry could be answered short.
     *
     * @param settledShortReads how many the kernel is known to have acted on. A later one could overtake the retry
     */
    synchronized boolean tryRefusing(Range<Long> range, long settledShortReads) {
        // A blocked notification is waiting for a page, so it has already marked the inode as changed. The retry will
        // be sent after that, and the kernel will take its short answer.
        if (notification == null
                || shortReads != settledShortReads
                || Procfs.ownState(notification.thread) != Procfs.State.BLOCKED) {
            return false;
        }
        notification.refused.add(range);
        return true;
    }

    private Update next() {
        if (waiting == null) {
            if (running == null) {
                // If no thread can be started, execute throws. Then failed stays true, and no update is left waiting.
                boolean failedBefore = failed;
                failed = true;
                shared.threads().execute(this::runAll);
                failed = failedBefore;
            }
            waiting = new Update();
        }
        return waiting;
    }

    private void runAll() {
        Update update = advance(false);
        while (update != null) {
            CompletableFuture<Void> done = update.done;
            try {
                run(update);
                update = advance(false);
                done.complete(null);
            } catch (IOException | InterruptedException | RuntimeException | Error e) {
                update = advance(true);
                done.completeExceptionally(e);
            }
        }
    }

    /** Ends the running update, and returns the next. */
    private synchronized @Nullable Update advance(boolean afterFailure) {
        failed |= afterFailure;
        raisingTo = 0;
        notification = null;
        running = waiting;
        waiting = null;
        return running;
    }

    private void run(Update update) throws IOException, InterruptedException {
        awaitSizeSet();
        if (update.dropFrom != NOWHERE) {
            dropNow(update.dropFrom);
        }
        if (!update.grows) {
            return;
        }
        List<KernelThread> cutting = resizers();
        KernelThread.awaitAll(cutting, KernelThread::hasReturned);
        synchronized (this) {
            resizers = resizers.stream().filter(old -> !cutting.contains(old)).toList();
        }
        if (update.readers != null && update.coversPadding) {
            update.readers.awaitAll();
        }
        long raised = raiseNow(update);
        if (raised > 0 && update.dropFrom != NOWHERE) {
            // Raising leaves an unread last page in the cache. The kernel would read it without read-ahead, and so
            // would not retry if that read were refused.
            dropNow(raised - 1);
        }
    }

    private void dropNow(long from) throws IOException, InterruptedException {
        begin();
        shared.kernel().dropPages(inode, from);
        end(true);
    }

    private long raiseNow(Update update) throws IOException, InterruptedException {
        begin();
        long size;
        synchronized (this) {
            size = update.raiseTo;
            raisingTo = size;
        }
        boolean missed = size > 0 && !shared.kernel().raiseSize(inode, size);
        synchronized (this) {
            failed |= missed;
            raisingTo = 0;
        }
        end(size == 0 && update.dropFrom != NOWHERE);
        return size;
    }

    private void begin() throws IOException {
        Notification next = new Notification(Procfs.ownDirectory());
        boolean afterShortRead;
        synchronized (this) {
            takesShortReads = false;
            afterShortRead = shortReadPending;
        }
        if (afterShortRead) {
            awaitSizeSet();
        }
        synchronized (this) {
            shortReadPending = false;
            notification = next;
        }
    }

    /**
     * A drop has waited for every read that was sent before it, so those that come now were sent later. A short read
     * that was answered during it may still take effect after them.
     */
    private synchronized void end(boolean dropped) throws InterruptedException {
        if (notification != null && !notification.refused.isEmpty() && !shortReadPending) {
            TimeUnit.NANOSECONDS.timedWait(this, RETRY_WAIT.toNanos());
        }
        notification = null;
        takesShortReads = dropped && !shortReadPending && (waiting == null || waiting.dropFrom == NOWHERE);
    }

    private synchronized List<KernelThread> resizers() {
        return resizers;
    }
}
