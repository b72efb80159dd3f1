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
 * An OFD lock ends with its file's release, which may be served only after close(2) has returned. A new lock must neither
 * be refused for it nor, where the kernel has given the new file the old one's owner number, be dropped with it.
 */
final class LateReleases {
    private final Duration grace;
    private final Table<Long, OpenFile, Taker> byInode = HashBasedTable.create();

    /** An open file through which locks have been asked for. */
    static final class Taker {
        private final OpenFile open;
        private final Set<Long> owners = ConcurrentHashMap.newKeySet();
        private final CompletableFuture<Void> released = new CompletableFuture<>();
        private volatile long releaseDueNanos = System.nanoTime();

        private Taker(OpenFile open) {
            this.open = open;
        }

        /** The flush may have been that of one descriptor among several, so the wait is short. */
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
     * A process with two descriptors looks like a reused number. So where the other file is not released in time, its
     * locks pass to this one.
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

    /** The file's other takers whose release may be on its way. */
    List<Taker> closing(OpenFile open) {
        return others(open).stream().filter(Taker::seemsClosed).toList();
    }

    /** Every close(2) sends one of these before it returns. It ends the locks of the process that closes. */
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
