package io.varve.fuse.lowlevel;

import com.google.common.collect.BiMap;
import com.google.common.collect.HashBiMap;
import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Tracks where the kernel has each directory's dentry. If another host moves a directory, the kernel moves its dentry
 * at the next lookup, but it cannot do that during a rename, which would then fail with ESTALE. So the old dentry is
 * invalidated first.
 */
final class DirectoryPlaces {
    /**
     * The wait is bounded, since the rename may hold the old parent's lock. The invalidation then runs between the
     * rename's first try and the kernel's retry.
     */
    private static final long LONGEST_WAIT_MILLIS = 50;

    private static final int MAX_WAITING_REMOVALS = 1000;

    private final Consumer<Place> removeInKernel;
    private final BiMap<Long, Place> places = HashBiMap.create();
    private final ExecutorService removers = Threads.pool("varve-entries", 4);
    private final Semaphore room = new Semaphore(MAX_WAITING_REMOVALS);

    /** A name in the directory that has this node number. */
    record Place(long parent, ByteString name) {}

    DirectoryPlaces(Consumer<Place> removeInKernel) {
        this.removeInKernel = removeInKernel;
    }

    /** Must be called before the lookup is answered. */
    void found(long directory, Place place) throws FsException {
        Place old = put(directory, place);
        if (old != null && old.parent() != place.parent() && room.tryAcquire()) {
            Waits.await(CompletableFuture.runAsync(() -> removeInKernel.accept(old), removers)
                    .thenRun(room::release)
                    .copy()
                    .completeOnTimeout(null, LONGEST_WAIT_MILLIS, TimeUnit.MILLISECONDS));
        }
    }

    /** Returns the former place. */
    synchronized @Nullable Place put(long directory, Place place) {
        return places.forcePut(directory, place);
    }

    synchronized void renamed(Place from, Place to, boolean exchanged) {
        Long moved = places.inverse().remove(from);
        Long other = places.inverse().remove(to);
        if (moved != null) {
            places.put(moved, to);
        }
        if (other != null && exchanged) {
            places.put(other, from);
        }
    }

    synchronized void forget(long directory) {
        places.remove(directory);
    }
}
