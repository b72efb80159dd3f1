package io.varve.fuse.core;

import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * An OFD lock ends with its file's release, which may be served only after close(2) has returned. A new lock must neither
 * be refused for it nor, where the kernel has given the new file the old one's owner number, be dropped with it.
 */
final class LateReleases {
    private final Duration grace;
    private final Map<Owner, Taker> latest = new ConcurrentHashMap<>();
    private final Map<OpenFile, Taker> takers = new ConcurrentHashMap<>();

    private record Owner(long inode, long number) {}

    /** An open file through which locks have been asked for. */
    private static final class Taker {
        final OpenFile open;
        final Set<Owner> owners = ConcurrentHashMap.newKeySet();
        final AtomicBoolean flushed = new AtomicBoolean();
        final CompletableFuture<Void> released = new CompletableFuture<>();

        Taker(OpenFile open) {
            this.open = open;
        }
    }

    LateReleases(Duration grace) {
        this.grace = grace;
    }

    /** One process with two descriptors looks the same, so the wait for the other file's release is short. */
    void beforeLocking(OpenFile open, long number) throws FsException {
        Owner owner = new Owner(open.handle().getInode(), number);
        Taker taker = takers.computeIfAbsent(open, Taker::new);
        taker.owners.add(owner);
        Taker earlier = latest.put(owner, taker);
        if (earlier != null && earlier != taker && earlier.flushed.get() && !awaitRelease(earlier)) {
            earlier.open.file().keepAfterClose(number);
        }
    }

    /** After a conflict: waits for the file's other holders that seem to have been closed. */
    void afterConflict(OpenFile open) throws FsException {
        for (Taker other : takers.values()) {
            if (other.flushed.get()
                    && other.open != open
                    && other.open.handle().getInode() == open.handle().getInode()
                    && !other.owners.isEmpty()) {
                awaitRelease(other);
            }
        }
    }

    /** Every release follows one of these. It ends the locks of the process that closes. */
    void flushed(OpenFile open, long process) {
        Owner owner = new Owner(open.handle().getInode(), process);
        Taker taker = takers.get(open);
        if (taker != null) {
            taker.flushed.set(true);
            taker.owners.remove(owner);
        }
        latest.remove(owner);
    }

    void released(OpenFile open) {
        Taker taker = takers.remove(open);
        if (taker != null) {
            taker.released.complete(null);
            taker.owners.forEach(owner -> latest.remove(owner, taker));
        }
    }

    private boolean awaitRelease(Taker taker) throws FsException {
        Waits.await(taker.released.copy().completeOnTimeout(null, grace.toMillis(), TimeUnit.MILLISECONDS));
        taker.flushed.set(false);
        return taker.released.isDone();
    }
}
