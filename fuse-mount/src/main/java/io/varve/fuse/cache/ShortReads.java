package io.varve.fuse.cache;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.error.FsException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a read into pages may end short of the kernel's size, as it must after another host's truncation.
 *
 * <p>The kernel fills the rest of those pages with zeros and lowers its size. But if its inode has changed since it sent
 * the read, it keeps the size, and the zeros count as content. Every notification is such a change. So a short answer
 * goes only to a read that is known to have been sent after the last change, and no other change may overtake it.
 */
final class ShortReads {
    /** How long a notification gives way to the retry of a refused read, which may never come. It only spares an EINTR. */
    private static final Duration RETRY_WAIT = Duration.ofMillis(50);

    private final Runnable expireAttributes;
    /** Any read that touches these offsets was sent after the last change. */
    private final RangeSet<Long> sentAfterChange = TreeRangeSet.create(List.of(Range.<Long>all()));
    /** Callers whose answer changes the inode when they run. */
    private final PendingCallers changers = new PendingCallers();

    private @Nullable KernelThread shortReader;
    private boolean retryExpected;
    private int notifications;
    private long changes;

    enum Verdict {
        ANSWER,
        /** The kernel tries a refused read-ahead once more. */
        REFUSE,
        /** An earlier answer has yet to take effect. */
        WAIT
    }

    ShortReads(Runnable expireAttributes) {
        this.expireAttributes = expireAttributes;
    }

    synchronized Verdict judge(KernelThread reader, Range<Long> asked) {
        if (!changers.haveRun()) {
            return Verdict.WAIT;
        }
        if (sentAfterChange.intersects(asked)) {
            // Lowering the size is itself a change, for the other reads that are under way.
            willChange(reader);
            shortReader = reader;
            retryExpected = false;
            notifyAll();
            return Verdict.ANSWER;
        }
        // Nothing tells how far a notification that is under way has got.
        if (notifications == 0) {
            if (sentAfterChange.isEmpty()) {
                // This makes the kernel ignore attributes from before the truncation, which may still be on their way.
                changes++;
                expireAttributes.run();
            }
            // The read holds these pages locked, so their next read is sent after the refusal.
            sentAfterChange.add(asked);
            retryExpected = true;
        }
        return Verdict.REFUSE;
    }

    synchronized boolean canAnswerAny() {
        return !sentAfterChange.isEmpty();
    }

    /** Whether a short answer has been given since the last notification, so that a change now could overtake it. */
    synchronized boolean hasAnswered() {
        return shortReader != null;
    }

    /** The inode has changed, or answers may be on their way that would change it to a size from before a truncation. */
    synchronized void changed() {
        sentAfterChange.clear();
        changes++;
    }

    /** The caller is about to get an answer that changes the inode. */
    synchronized void willChange(KernelThread caller) {
        changers.add(caller);
        changed();
    }

    void cameBack(KernelThread caller) {
        changers.cameBack(caller);
    }

    /** Returns when the kernel has taken in the latest short answer. */
    void awaitTaken() throws FsException {
        KernelThread reader;
        synchronized (this) {
            reader = shortReader;
        }
        if (reader != null) {
            KernelThread.awaitAll(List.of(reader), KernelThread::hasRun);
        }
    }

    /** Differs whenever the inode may have changed in between, other than by an answer with the present size. */
    long stamp() throws FsException {
        long stamp;
        synchronized (this) {
            stamp = changes;
        }
        changers.awaitRun();
        return stamp;
    }

    synchronized boolean isUnchangedSince(long stamp) {
        return changes == stamp && notifications == 0;
    }

    /**
     * Sends a notification once it would overtake no answer.
     *
     * @param dropsFrom where it begins to drop all pages, or {@link PageUpdates#NOWHERE}
     */
    <T> T duringNotification(long dropsFrom, Supplier<T> notification) throws FsException, InterruptedException {
        long stamp = beginNotification();
        long droppedFrom = PageUpdates.NOWHERE;
        try {
            changers.awaitRun();
            synchronized (this) {
                shortReader = null;
            }
            T result = notification.get();
            droppedFrom = dropsFrom;
            return result;
        } finally {
            endNotification(stamp, droppedFrom);
        }
    }

    private synchronized long beginNotification() throws InterruptedException {
        if (retryExpected) {
            TimeUnit.NANOSECONDS.timedWait(this, RETRY_WAIT.toNanos());
        }
        retryExpected = false;
        notifications++;
        changed();
        return changes;
    }

    /** A drop has waited for every read of its pages that was sent before it, so those that are left were sent later. */
    private synchronized void endNotification(long stamp, long droppedFrom) {
        notifications--;
        if (droppedFrom != PageUpdates.NOWHERE && isUnchangedSince(stamp)) {
            sentAfterChange.add(Range.atLeast(droppedFrom));
        }
        changes++;
    }
}
