package io.varve.fuse.core;

import com.google.common.collect.HashBasedTable;
import com.google.common.collect.Table;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * Handles the delay between close(2) and FUSE_RELEASE, which is what ends an OFD lock. In that window a new lock must
 * not be refused because of the old one. Nor must it be dropped along with the old one, if the kernel has reused the
 * owner id.
 */
final class LateReleases {
    private final Duration grace;
    private final Table<Long, OpenFile, Taker> byInode = HashBasedTable.create();

    /** An open file through which locks have been requested. */
    static final class Taker {
        private final OpenFile open;
        private final Set<Long> owners = ConcurrentHashMap.newKeySet();
        private final CompletableFuture<Void> released = new CompletableFuture<>();
        private volatile long releaseDueNanos = System.nanoTime();

        private Taker(OpenFile open) {
            this.open = open;
        }

        /**
         * Waits only briefly: the flush may have come from one of several duplicated descriptors, and then no release
         * follows.
         */
        void awaitRelease() throws FsException {
            Waits.await(
                    released.copy().completeOnTimeout(null, releaseDueNanos - System.nanoTime(), TimeUnit.NANOSECONDS));
        }

        private boolean seemsClosed() {
            return !owners.isEmpty() && releaseDueNanos - System.nanoTime() > 0;
        }
    }

    LateReleases(Duration grace) {
        this.grace = grace;
    }

    /**
     * Handles an owner id that was last seen on another open file. Either the id was reused after a close, or one
     * process has two descriptors. If the other file is not released in time it is the latter, and its locks move to
     * this one.
     */
    void beforeLocking(OpenFile open, long owner) throws FsException {
        for (Taker earlier : others(open)) {
            if (earlier.owners.contains(owner)) {
                if (earlier.seemsClosed()) {
                    earlier.awaitRelease();
                }
                if (!earlier.released.isDone()) {
                    earlier.open.file().passLocks(owner, open.file());
                }
                earlier.owners.remove(owner);
            }
        }
        synchronized (this) {
            byInode.row(inode(open)).computeIfAbsent(open, Taker::new).owners.add(owner);
        }
    }

    /** The inode's other open files that hold locks and whose release may be about to arrive. */
    List<Taker> closing(OpenFile open) {
        return others(open).stream().filter(Taker::seemsClosed).toList();
    }

    /** Handles FUSE_FLUSH, which every close(2) sends before it returns, and which ends the closing process's locks. */
    synchronized void flushed(OpenFile open, long process) {
        for (Taker taker : byInode.row(inode(open)).values()) {
            taker.owners.remove(process);
            if (taker.open == open) {
                taker.releaseDueNanos = System.nanoTime() + grace.toNanos();
            }
        }
    }

    synchronized void released(OpenFile open) {
        Taker taker = byInode.remove(inode(open), open);
        if (taker != null) {
            taker.released.complete(null);
        }
    }

    private synchronized List<Taker> others(OpenFile open) {
        return byInode.row(inode(open)).values().stream()
                .filter(taker -> taker.open != open)
                .toList();
    }

    private static long inode(OpenFile open) {
        return open.handle().getInode();
    }
}
