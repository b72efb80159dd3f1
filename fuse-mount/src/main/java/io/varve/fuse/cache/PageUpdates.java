package io.varve.fuse.cache;

import io.varve.protocol.error.FsException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Changes the kernel's pages and size of one file, one update at a time and always in the same order: drop the pages,
 * wait for the threads that still hold one, raise the size. Updates that are waiting merge. {@link FilePages} explains
 * the terms.
 */
final class PageUpdates {
    static final long NOWHERE = Long.MAX_VALUE;

    private static final CompletableFuture<Void> DONE = CompletableFuture.completedFuture(null);

    private final Shared shared;
    private final long inode;
    private final PendingCallers resizers;
    private final ShortReads shortReads;

    private @Nullable Update waiting;
    private @Nullable Update running;
    private boolean failed;
    private volatile @Nullable Raise raising;

    /** What all files' updates use. */
    record Shared(Kernel kernel, Executor threads) {}

    /** A size that is being sent to the kernel right now. */
    private record Raise(int thread, long size) {}

    private static final class Update {
        final CompletableFuture<Void> done = new CompletableFuture<>();
        long dropFrom = NOWHERE;
        /** The size before the raise, until the raise is safe. */
        long raiseFrom = NOWHERE;

        long raiseTo;
        boolean grows;
        boolean coversPadding;
        boolean followsCut;

        @Nullable
        PageReaders readers;
    }

    PageUpdates(Shared shared, long inode, PendingCallers resizers, ShortReads shortReads) {
        this.shared = shared;
        this.inode = inode;
        this.resizers = resizers;
        this.shortReads = shortReads;
    }

    synchronized void drop(long from) {
        Update next = next();
        next.dropFrom = Math.min(next.dropFrom, from);
    }

    /** Raises the kernel's size, once {@link #grow} has made that safe. */
    synchronized void raise(long from, long to) {
        Update next = next();
        next.raiseFrom = Math.min(next.raiseFrom, from);
        next.raiseTo = Math.max(next.raiseTo, to);
    }

    /**
     * Makes it safe for the kernel's size to grow.
     *
     * @param paddedFrom where the padding begins that the new size covers, or {@link #NOWHERE}
     * @param followsCut whether the kernel's size may have fallen since it last grew over padding
     */
    synchronized void grow(long paddedFrom, boolean followsCut, @Nullable PageReaders readers) {
        Update next = next();
        next.grows = true;
        next.readers = readers;
        if (paddedFrom != NOWHERE) {
            next.coversPadding = true;
            next.followsCut |= followsCut;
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

    /** The size past which the kernel must not grow yet, or {@link #NOWHERE}. */
    synchronized long unsafeFrom() {
        return Math.min(running == null ? NOWHERE : running.raiseFrom, waiting == null ? NOWHERE : waiting.raiseFrom);
    }

    /**
     * Returns when the kernel has taken any greater size that was already on its way at {@link #raiseNoFurtherThan}. A raise
     * that is blocked has set the size, and waits for a page.
     */
    void awaitRaisesBeyond(long size) throws FsException {
        long start = System.nanoTime();
        for (Raise raise = raising; raise != null && raise.size > size; raise = raising) {
            if (Procfs.isBlockedOn(raise.thread, shared.kernel().descriptor())) {
                return;
            }
            KernelThread.park(System.nanoTime() - start);
        }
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
            } catch (FsException | InterruptedException | RuntimeException | Error e) {
                update = advance(true);
                done.completeExceptionally(e);
            }
        }
    }

    /** Ends the running update, and returns the next. */
    private synchronized @Nullable Update advance(boolean afterFailure) {
        failed |= afterFailure;
        raising = null;
        running = waiting;
        waiting = null;
        return running;
    }

    private void run(Update update) throws FsException, InterruptedException {
        resizers.awaitRun();
        if (update.dropFrom != NOWHERE) {
            dropNow(update.dropFrom);
        }
        if (!update.grows) {
            return;
        }
        resizers.awaitReturned();
        if (update.readers != null && update.followsCut) {
            // A reader that set out under the old size can make pages past the new one, which the kernel fills with
            // zeros without asking the mount.
            update.readers.awaitAll(KernelThread::hasReturned);
            dropNow(update.dropFrom);
        }
        if (update.readers != null && update.coversPadding) {
            update.readers.awaitAll(KernelThread::hasRun);
        }
        long raised = raiseNow(update);
        if (raised > 0 && update.dropFrom != NOWHERE) {
            // Raising leaves an unread last page in the cache. The kernel would read it without read-ahead, and so
            // would not retry if that read were refused.
            dropNow(raised - 1);
        }
    }

    private void dropNow(long from) throws FsException, InterruptedException {
        shortReads.duringNotification(from, () -> {
            shared.kernel().dropPages(inode, from, 0);
            return true;
        });
    }

    private long raiseNow(Update update) throws FsException, InterruptedException {
        synchronized (this) {
            update.raiseFrom = NOWHERE;
            if (update.raiseTo == 0) {
                return 0;
            }
        }
        return shortReads.duringNotification(NOWHERE, () -> {
            int thread = Procfs.ownThread();
            long size;
            synchronized (this) {
                size = update.raiseTo;
                raising = new Raise(thread, size);
            }
            boolean missed = size > 0 && !shared.kernel().raiseSize(inode, size);
            synchronized (this) {
                failed |= missed;
                raising = null;
            }
            return size;
        });
    }
}
