package io.varve.fuse.core;

import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Lock;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** flock(2) and fcntl(2) locks, which hold across the cluster. */
public final class FileLocks {
    /** Each wait takes a thread, so a driver must have more than this. */
    public static final int MAX_WAITS = 1000;

    private static final Logger LOG = LoggerFactory.getLogger(FileLocks.class);
    private static final int LOCK_SH = 1;
    private static final int LOCK_EX = 2;
    private static final int LOCK_NB = 4;
    private static final long LONGEST_PAUSE_MILLIS = 50;
    /**
     * How long a refused flock is retried. The kernel may send the RELEASE that frees a flock after close(2) has
     * returned.
     */
    private static final Duration FLOCK_GRACE = Duration.ofMillis(100);

    private final Calls calls;
    private final Semaphore waits = new Semaphore(MAX_WAITS);
    /** Unlocks in progress, by inode. New locks wait for them, since the kernel reuses lock owner ids. */
    private final Map<Long, CompletableFuture<Void>> unlocking = new ConcurrentHashMap<>();

    private final LateReleases releases = new LateReleases(FLOCK_GRACE);
    private final ExecutorService lateUnlocks = Threads.pool("varve-unlock", 4);

    FileLocks(Calls calls) {
        this.calls = calls;
    }

    /** What an operation of flock(2) asks for. */
    public static Lock flock(OpenFile open, int operation) {
        Lock.Kind kind = (operation & LOCK_EX) != 0
                ? Lock.Kind.EXCLUSIVE
                : (operation & LOCK_SH) != 0 ? Lock.Kind.SHARED : Lock.Kind.UNLOCK;
        return Lock.newBuilder()
                .setFlock(true)
                .setOwner(open.id())
                .setKind(kind)
                .setLast(Long.MAX_VALUE)
                .build();
    }

    /** Whether an operation of flock(2) waits for the lock. */
    public static boolean waits(int operation) {
        return (operation & LOCK_NB) == 0;
    }

    /** A conflicting lock, or null. */
    public @Nullable Lock test(OpenFile open, Lock wanted) throws FsException {
        List<LateReleases.Taker> closing = releases.closing(open);
        awaitUnlocking(open);
        Lock conflict = open.file().testLock(wanted);
        return conflict != null && outwait(closing, open) ? open.file().testLock(wanted) : conflict;
    }

    public void set(Call call, OpenFile open, Lock wanted, boolean wait) throws FsException {
        if (!wanted.getFlock() && wanted.getKind() != Lock.Kind.UNLOCK) {
            releases.beforeLocking(open, wanted.getOwner());
        }
        List<LateReleases.Taker> closing = releases.closing(open);
        awaitUnlocking(open);
        boolean granted = tryLock(open, wanted);
        if (!granted && !wait && !wanted.getFlock()) {
            if (!outwait(closing, open) || !tryLock(open, wanted)) {
                throw held();
            }
        } else if (!granted) {
            if (wanted.getFlock()) {
                // As in Linux, a conversion gives up the old lock first; otherwise two upgrades would wait for each
                // other.
                open.file().unlockAll(wanted.getOwner(), true);
            }
            keepTrying(call, open, wanted, wait);
        }
    }

    /**
     * Drops the process's fcntl locks, as closing any descriptor of the file must. If the process is killed meanwhile,
     * this finishes in the background.
     */
    void dropAll(OpenFile open, long owner) throws FsException {
        releases.flushed(open, owner);
        try {
            open.file().unlockAll(owner, false);
        } catch (FsException e) {
            if (e.code() != Code.EINTR) {
                throw e;
            }
            track(open, CompletableFuture.runAsync(() -> dropAllLate(open, owner), lateUnlocks));
        }
    }

    /** Drops the locks that belong to the open file itself. */
    void closeFile(OpenFile open) throws FsException {
        CompletableFuture<Void> closed = new CompletableFuture<>();
        track(open, closed);
        releases.released(open);
        try {
            open.file().close();
        } finally {
            closed.complete(null);
        }
    }

    void close() {
        lateUnlocks.shutdownNow();
    }

    /**
     * Polls for the lock. Signals are checked only between tries, so that a lock is never granted to a caller that got
     * EINTR.
     */
    private void keepTrying(Call call, OpenFile open, Lock wanted, boolean wait) throws FsException {
        if (!waits.tryAcquire()) {
            throw wait ? FsException.of(Code.ENOLCK, "%d processes are already waiting for locks.", MAX_WAITS) : held();
        }
        try {
            long pauseMillis = 1;
            do {
                if (!wait && call.ageNanos() > FLOCK_GRACE.toNanos()) {
                    throw held();
                }
                if (calls.isStopping()) {
                    throw FsException.of(Code.EIO, "The mount is stopping.");
                }
                if (wait && call.isSignalled()) {
                    throw FsException.interrupted();
                }
                Waits.pause(Duration.ofMillis(pauseMillis));
                pauseMillis = Math.min(LONGEST_PAUSE_MILLIS, 2 * pauseMillis);
            } while (open.file().testLock(wanted) != null || !tryLock(open, wanted));
        } finally {
            waits.release();
        }
    }

    private static boolean tryLock(OpenFile open, Lock wanted) throws FsException {
        try {
            open.file().lock(wanted, false);
            return true;
        } catch (FsException e) {
            if (e.code() != Code.EAGAIN) {
                throw e;
            }
            return false;
        }
    }

    private static void dropAllLate(OpenFile open, long owner) {
        try {
            open.file().unlockAll(owner, false);
        } catch (FsException e) {
            LOG.warn("Could not drop the locks of a killed process: {}", e.getMessage());
        }
    }

    private void track(OpenFile open, CompletableFuture<Void> unlocked) {
        long inode = open.handle().getInode();
        CompletableFuture<Void> all = unlocking.merge(inode, unlocked, CompletableFuture::allOf);
        all.whenComplete((done, failure) -> unlocking.remove(inode, all));
    }

    /** Waits for files that are being closed to release their locks. Returns whether there were any. */
    private boolean outwait(List<LateReleases.Taker> closing, OpenFile open) throws FsException {
        for (LateReleases.Taker taker : closing) {
            taker.awaitRelease();
        }
        awaitUnlocking(open);
        return !closing.isEmpty();
    }

    private void awaitUnlocking(OpenFile open) throws FsException {
        CompletableFuture<Void> unlocked = unlocking.get(open.handle().getInode());
        if (unlocked != null) {
            Waits.await(unlocked);
        }
    }

    private static FsException held() {
        return FsException.of(Code.EAGAIN, "Another process holds the lock.");
    }
}
