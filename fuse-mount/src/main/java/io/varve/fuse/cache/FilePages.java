package io.varve.fuse.cache;

import static io.varve.fuse.cache.PageUpdates.NOWHERE;

import com.google.common.collect.Range;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.fuse.cache.ShortReads.Verdict;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the kernel has of one regular file, and what must be done to it before it hears of a change. The rule is that its
 * size never covers a byte that a page lacks, and is never less than a size that it has been told. See docs/coherence.md.
 *
 * <p>The kernel fills the rest of a file's last page with zeros, the <i>padding</i>. A <i>short read</i> is an answer with
 * fewer bytes than were asked for, which the kernel takes as the file's end. A <i>foreign</i> version is one that another
 * host may have made. A write goes <i>around</i> the pages if the kernel does not copy it into them.
 */
public final class FilePages {
    /**
     * For this long after the file grew over padding, its attributes get no timeout, so every read(2) calls the mount.
     * That makes known the readers that a search of /proc cannot find.
     */
    private static final long WATCH_NANOS = Duration.ofMinutes(1).toNanos();

    private final PageUpdates.Shared shared;
    private final long inode;
    /** Callers whose answer may change the size. The kernel does that, and cuts the pages, when the caller runs again. */
    private final PendingCallers resizers = new PendingCallers();

    private final ShortReads shortReads;
    private final PageUpdates updates;
    private final FileOpens opens;
    private final CachedWrites cachedWrites;
    private final ReentrantLock probing = new ReentrantLock();

    /** This, the lease and the size are from the newest attributes seen, with this mount's writes counted in. */
    private long version;

    private long lease;
    private long size;
    /** The pages may differ from the file though its version is the same. */
    private boolean mistrusted;

    /** The mount cannot read the kernel's size. Once the updates are done, it is between this and greatestSize. */
    private long leastSize;

    private long greatestSize;
    /** The end of the latest write. The kernel's size is sure to reach it once the thread {@link #writer} calls again. */
    private long writtenEnd;

    private int writer;
    private int writes;

    /** The caller of the latest truncation. The kernel sends a file's truncations one at a time. */
    private @Nullable KernelThread truncator;
    /** Set while {@link #lowerSize} is at work. */
    private @Nullable SizeProbe probe;

    private boolean hasPages;
    /** The lowest offset at which padding may begin, in a page that is cached or that a reader still holds. */
    private long paddedFrom = NOWHERE;
    /** Whether the kernel's size may have fallen since it last grew over padding. */
    private boolean cut;

    private long watchedUntilNanos = System.nanoTime();

    /** Asks for the file's present attributes. */
    public interface Source {
        Stat stat() throws FsException;
    }

    FilePages(PageUpdates.Shared shared, Stat first) {
        this.shared = shared;
        inode = first.inode();
        shortReads = new ShortReads(() -> shared.kernel().expireAttributes(first.inode()));
        updates = new PageUpdates(shared, inode, resizers, shortReads);
        opens = new FileOpens(inode);
        cachedWrites = new CachedWrites(shared, inode, shortReads, opens);
        version = first.attributes().getVersion();
        lease = first.lease();
        size = first.size();
        leastSize = size;
        greatestSize = size;
    }

    /** Returns when no page is older than the attributes, and the kernel's size covers them. */
    public void catchUp(KernelThread caller, Stat stat) throws FsException {
        Waits.await(startCatchingUp(caller, stat));
        // If the file has been truncated since, these attributes are too long. Once the update for that truncation is
        // done, the kernel will ignore them.
        boolean cutSince;
        synchronized (this) {
            cutSince = size < stat.size();
        }
        if (cutSince) {
            Waits.await(updates.latest());
        }
    }

    /** Must come before a read into pages. Returns the greatest size that the kernel may have. */
    public synchronized long beforeRead(KernelThread caller, Range<Long> asked) {
        hasPages = true;
        cachedWrites.beforeRead(caller, asked);
        if (asked.upperEndpoint() > size) {
            paddedFrom = Math.min(paddedFrom, size);
        }
        opens.called(caller);
        return greatestSize;
    }

    /**
     * For a read into pages that has met the file's end. The kernel fills the rest with zeros, which count as content if
     * its size is greater and it ignores the short answer.
     *
     * @return false if the file has changed since, and must be read again
     * @throws FsException EINTR if the kernel might ignore this answer. The kernel, or else the program, then tries again
     */
    public boolean mayEndRead(KernelThread caller, Range<Long> asked, long end, long kernelSize, Source file)
            throws FsException {
        Stat now = null;
        long start = System.nanoTime();
        if (end < kernelSize) {
            // A truncation on this mount explains it, once the kernel has heard the answer.
            resizers.awaitRun();
        }
        while (true) {
            long limit;
            synchronized (this) {
                limit = Math.min(kernelSize, greatestSize);
                paddedFrom = Math.min(paddedFrom, end);
            }
            resizers.awaitRun();
            if (end >= limit) {
                return true;
            }
            now = now != null ? now : file.stat();
            synchronized (this) {
                if (now.attributes().getVersion() < version) {
                    return false;
                }
                mistrusted |= now.size() < size;
                Verdict verdict;
                // Under this lock, a drop that the new attributes call for cannot begin before the verdict.
                synchronized (shortReads) {
                    note(now);
                    if (size > end) {
                        return false;
                    }
                    // After a truncation on this mount the kernel sets the size by itself, which the next round finds.
                    verdict = greatestSize <= end || isTruncating() ? Verdict.WAIT : shortReads.judge(caller, asked);
                }
                if (verdict == Verdict.REFUSE) {
                    throw FsException.of(Code.EINTR, "Inode %d was truncated during a read.", inode);
                }
                if (verdict == Verdict.ANSWER) {
                    resizers.add(caller);
                    greatestSize = end;
                    cutTo(end);
                    return true;
                }
            }
            KernelThread.pause(start, "the mount's own thread");
        }
    }

    /** After a write through the pages, or an fallocate. The kernel will raise its size to the end by itself. */
    public void wrote(KernelThread caller, long end) throws FsException {
        synchronized (this) {
            hasPages = true;
            size = Math.max(size, end);
            kernelWillGrow(caller, end);
        }
        beforeAnsweringWrite(caller);
    }

    /**
     * Must come before an answer that makes the kernel count the inode as changed, though it gives no size, such as to
     * an unlink.
     */
    void beforeAnsweringChange(KernelThread caller) throws FsException {
        shortReads.willChange(caller);
        shortReads.awaitTaken();
    }

    /** Must come before any write, clone or fallocate. {@link #endWrite} must follow. Returns the size before it. */
    public synchronized long beginWrite() {
        writes++;
        return size;
    }

    public CachedWrites cachedWrites() {
        return cachedWrites;
    }

    /**
     * Returns when the kernel may raise its size over what was written. Only an interrupt makes it fail, since a program
     * would write the bytes again.
     *
     * @param at where the bytes went, which for an append need not be the kernel's offset
     */
    public void wroteAround(KernelThread caller, long offset, long at, long length) throws FsException {
        CompletableFuture<Void> safe;
        synchronized (this) {
            cameBack(caller);
            if (hasPages && at < size) {
                updates.drop(at);
            }
            size = at < offset ? at + length : Math.max(size, at + length);
            kernelWillGrow(caller, offset + length);
            // An append can land past the kernel's offset, and the next answer then raises the size that far.
            greatestSize = Math.max(greatestSize, size);
            if (at < offset) {
                // Another host has truncated the file.
                updates.raiseNoFurtherThan(size);
                leastSize = Math.min(leastSize, at);
                writtenEnd = 0;
            }
            if (hasPages && (greatestSize > paddedFrom || mayBeTooLong())) {
                grow(true);
            }
            safe = updates.latest();
        }
        // A failed update is made up for when the attributes are next seen, and the kernel asks for them after a write.
        Waits.await(safe.exceptionally(failure -> null));
        beforeAnsweringWrite(caller);
    }

    public synchronized void endWrite() {
        writes--;
    }

    /** Truncating waits for no update: meanwhile the kernel holds back dirty pages, which a drop would wait for. */
    public synchronized void beforeTruncating(KernelThread caller) {
        resizers.add(caller);
        truncator = caller;
    }

    void truncated(KernelThread caller, Stat stat) throws FsException {
        synchronized (this) {
            mistrusted |= isForeign(stat);
            version = Math.max(version, stat.attributes().getVersion());
            size = stat.size();
            updates.raiseNoFurtherThan(size);
            leastSize = Math.min(leastSize, size);
            shortReads.willChange(caller);
            if (hasPages || mayBeTooLong()) {
                cutTo(size);
            }
            greatestSize = size;
            kernelWillGrow(caller, size);
        }
        updates.awaitRaisesBeyond(stat.size());
    }

    /**
     * For attributes that show a truncation to a caller which reads no pages, such as an appender, or for which {@link
     * #lowerSize} cannot act. The pages are then dropped only later, so that the kernel takes the answer. Returns whether
     * that is the case.
     */
    synchronized boolean tryReportingTruncation(KernelThread caller, Stat stat, boolean readsPages) {
        long reached = Math.max(leastSize, writtenEnd);
        if (!isForeign(stat) || stat.size() >= greatestSize || stat.size() > reached || !updates.isIdle()) {
            return false;
        }
        // The kernel drops the pages by itself only for a size that differs from its own.
        if (readsPages
                && (stat.size() == reached
                        || !Procfs.descriptorsOf(caller.id(), inode).isEmpty())) {
            return false;
        }
        leastSize = Math.min(leastSize, stat.size());
        writtenEnd = 0;
        mistrusted = true;
        cutTo(stat.size());
        resizers.add(caller);
        shortReads.willChange(caller);
        return true;
    }

    /**
     * Brings the kernel's size down to the file's after another host's truncation, for a caller that has the file open. An
     * answer alone does not, since the drop before it makes the kernel ignore it, yet lseek(2) goes by the kernel's size.
     */
    public void lowerSize(KernelThread caller) throws FsException {
        synchronized (this) {
            if (!mayBeTooLong()) {
                return;
            }
        }
        List<String> paths = Procfs.descriptorsOf(caller.id(), inode);
        if (paths.isEmpty()) {
            return;
        }
        try {
            probing.lockInterruptibly();
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
        try {
            probeSize(paths);
        } finally {
            synchronized (this) {
                probe = null;
            }
            probing.unlock();
        }
    }

    /** Whether a shared mapping may have written what the mount has not been sent. */
    public synchronized boolean mayHaveDirtyPages() {
        return hasPages && opens.isMappable();
    }

    /** Whether a shared mapping could be writing to the file. */
    public boolean isMappable() {
        return opens.isMappable();
    }

    /** The next holder of the caller's lock, on any host, must find what the caller has stored through a mapping. */
    public void beforeUnlocking(KernelThread caller) throws FsException {
        if (mayHaveDirtyPages() && Procfs.mayMapShared(caller.id(), inode)) {
            writeBack(0);
        }
    }

    /** Returns when what mappings have written from the offset on has been sent to the mount. */
    public void writeBack(long from) throws FsException {
        updates.drop(from);
        Waits.await(updates.latest());
        cachedWrites.awaitWriteBacks(Range.atLeast(from));
    }

    /** The pages will be dropped when the attributes are next seen. */
    synchronized void mistrust() {
        mistrusted = true;
    }

    void opened(KernelThread caller, Access access) {
        opens.opened(caller, access);
    }

    synchronized void closed(Access access) {
        if (opens.closed(access)) {
            leastSize = Math.max(leastSize, writtenEnd);
        }
    }

    /** As {@link #catchUp}, without the wait. The caller is null for the mount's own look at the file. */
    synchronized CompletableFuture<Void> startCatchingUp(@Nullable KernelThread caller, Stat stat) {
        if (caller != null) {
            cameBack(caller);
            if (caller.isSeen() && caller.id() == writer) {
                leastSize = Math.max(leastSize, writtenEnd);
            }
            opens.called(caller);
        }
        note(stat);
        return updates.latest();
    }

    /** Must come between catching up and an answer that holds attributes. Returns whether the kernel may keep them. */
    synchronized boolean reporting(KernelThread caller, Stat stat, boolean mayKeep) {
        if (leastSize < stat.size() || mayBeTooLong() || updates.hasFailure()) {
            resizers.add(caller);
            paddedFrom = Math.min(paddedFrom, stat.size());
        }
        if (probe != null) {
            probe.answering(caller);
        }
        return mayKeep && probe == null && System.nanoTime() - watchedUntilNanos >= 0;
    }

    /**
     * The size for an answer to SETATTR or to making a name, after catching up. The kernel takes that size even if it has
     * learnt a newer one, so it must be the one that the kernel is meant to have now.
     */
    synchronized long sizeForLateAnswer(KernelThread caller) {
        // First, so that a raise which the limit below does not include yet waits for the caller.
        shortReads.willChange(caller);
        long answer = Math.min(leastSize, updates.unsafeFrom());
        if (!updates.isIdle() || leastSize < greatestSize) {
            resizers.add(caller);
            paddedFrom = Math.min(paddedFrom, answer);
        }
        return answer;
    }

    /**
     * Expires the attributes at once, unless that could make the kernel ignore a short read, which is then waited for.
     *
     * <p>A recall waits for this, so it must not wait for an update. A drop writes back dirty pages, which takes the write
     * lease, and its holder may be waiting for that recall.
     */
    synchronized CompletableFuture<Void> expire(Supplier<CompletableFuture<Void>> atOnce) {
        if (!mayBeTooLong() && !shortReads.hasAnswered()) {
            shortReads.changed();
            return atOnce.get();
        }
        return Threads.call(shared.threads(), () -> shortReads.duringNotification(NOWHERE, atOnce))
                .thenCompose(expired -> expired);
    }

    private void probeSize(List<String> paths) throws FsException {
        SizeProbe started = new SizeProbe();
        synchronized (this) {
            if (!mayBeTooLong()) {
                return;
            }
            probe = started;
            updates.drop(size);
        }
        Waits.await(updates.latest());
        long stamp = shortReads.stamp();
        boolean asked = started.run(paths);
        synchronized (this) {
            // The kernel also ignores answers while it is changing the size itself.
            if (asked && shortReads.isUnchangedSince(stamp) && writes == 0 && !isTruncating()) {
                greatestSize = size;
            }
        }
    }

    private void note(Stat stat) {
        if (stat.attributes().getVersion() < version) {
            return;
        }
        if (updates.takeFailure()) {
            mistrusted = true;
            leastSize = 0;
            paddedFrom = 0;
        }
        boolean foreign = mistrusted || isForeign(stat);
        version = stat.attributes().getVersion();
        lease = stat.lease();
        size = foreign ? stat.size() : Math.max(size, stat.size());
        greatestSize = Math.max(greatestSize, size);
        if (foreign) {
            shortReads.changed();
        }
        // Under this lock the drop and the growth make one update.
        synchronized (updates) {
            if (foreign) {
                updates.drop(0);
                updates.raiseNoFurtherThan(size);
                leastSize = Math.min(leastSize, size);
                writtenEnd = 0;
                mistrusted = false;
                hasPages = cut;
            }
            if (stat.size() > leastSize) {
                grow(foreign || writes > 0);
                updates.raise(leastSize, stat.size());
                leastSize = stat.size();
            }
        }
        if (mayBeTooLong()) {
            cutTo(size);
            if (updates.isIdle() && !shortReads.canAnswerAny()) {
                updates.drop(size);
            }
        }
    }

    /** The kernel's size may fall this far. Readers that are under way can then leave zeros anywhere past it. */
    private void cutTo(long end) {
        cut = true;
        hasPages = true;
        paddedFrom = Math.min(paddedFrom, end);
    }

    /** The kernel counts a write as a change too, but that matters only while a truncation is reaching it. */
    private void beforeAnsweringWrite(KernelThread caller) throws FsException {
        synchronized (this) {
            if (!mayBeTooLong() && !shortReads.hasAnswered()) {
                return;
            }
        }
        beforeAnsweringChange(caller);
    }

    private void cameBack(KernelThread caller) {
        resizers.cameBack(caller);
        shortReads.cameBack(caller);
    }

    /** Under one lease, every new version is this mount's own doing, and has been through the pages already. */
    private boolean isForeign(Stat stat) {
        return stat.attributes().getVersion() > version && (stat.lease() == Stat.NO_LEASE || stat.lease() != lease);
    }

    private boolean isTruncating() {
        return truncator != null && !truncator.isAnswered();
    }

    private boolean mayBeTooLong() {
        return greatestSize > size;
    }

    private void grow(boolean aroundPages) {
        PageReaders readers = opens.readers();
        boolean coversPadding = aroundPages && greatestSize > paddedFrom;
        updates.grow(coversPadding ? paddedFrom : NOWHERE, cut, readers);
        if (coversPadding) {
            paddedFrom = NOWHERE;
            cut = false;
            if (readers != null) {
                watchedUntilNanos = System.nanoTime() + WATCH_NANOS;
            }
        }
    }

    private void kernelWillGrow(KernelThread caller, long end) {
        greatestSize = Math.max(greatestSize, end);
        writer = caller.id();
        writtenEnd = end;
    }
}
