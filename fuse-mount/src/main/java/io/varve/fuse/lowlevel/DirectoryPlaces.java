package io.varve.fuse.lowlevel;

import com.google.common.collect.BiMap;
import com.google.common.collect.HashBiMap;
import com.google.protobuf.ByteString;
import io.varve.fuse.cache.KernelCache;
import io.varve.fuse.cache.KernelThread;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Tracks where the kernel has each directory's dentry. If another host moves a directory, the kernel moves its dentry
 * at the next lookup. During a rename it cannot: it tries the rename once more, and then fails with ESTALE. So the old
 * dentry is removed, at the latest between the two tries.
 */
final class DirectoryPlaces {
    /** A rename may hold the old parent's lock, which the removal needs, so a lookup waits only briefly. */
    private static final Duration WAIT_IN_LOOKUP = Duration.ofMillis(50);

    /**
     * If the old dentry was gone already, the rename's first try goes on, and asks for attributes while it holds the lock
     * that the removal needs. Each then waits for the other, until this limit.
     */
    private static final Duration WAIT_BETWEEN_TRIES = Duration.ofSeconds(3);

    private static final int MAX_WAITING_REMOVALS = 1000;

    private final KernelCache cache;
    private final Consumer<Place> removeInKernel;
    private final BiMap<Long, Place> places = HashBiMap.create();
    private final ExecutorService removers = Threads.pool("varve-entries", 4);
    private final Semaphore room = new Semaphore(MAX_WAITING_REMOVALS);

    /** The removals that were still under way when a lookup was answered, by the id of its thread. */
    private final Map<Integer, CompletableFuture<Void>> unfinished = new ConcurrentHashMap<>();

    /** A name in the directory that has this node number. */
    record Place(long parent, ByteString name) {}

    DirectoryPlaces(KernelCache cache, Consumer<Place> removeInKernel) {
        this.cache = cache;
        this.removeInKernel = removeInKernel;
    }

    /** Must be called after the lookup is counted, so that a FORGET cannot drop the place, and before it is answered. */
    void found(KernelThread caller, long directory, Place place, long parentInode) {
        Place old = put(directory, place);
        if (old == null || old.parent() == place.parent() || !room.tryAcquire()) {
            return;
        }
        CompletableFuture<Void> removal = CompletableFuture.runAsync(() -> removeInKernel.accept(old), removers)
                .whenComplete((done, failure) -> room.release());
        bounded(removal, WAIT_IN_LOOKUP).join();
        if (!removal.isDone()) {
            unfinished.put(caller.id(), removal);
            removal.whenComplete((done, failure) -> unfinished.remove(caller.id(), removal));
            // The second try must then ask for the parent's attributes, which it does before it takes any lock.
            cache.withholdTimeouts(parentInode, removal);
        }
    }

    /** Must be called before a directory's attributes are given. */
    void awaitRemoval(KernelThread caller) throws FsException {
        CompletableFuture<Void> removal = unfinished.remove(caller.id());
        if (removal != null) {
            Waits.await(bounded(removal, WAIT_BETWEEN_TRIES));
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

    private static CompletableFuture<Void> bounded(CompletableFuture<Void> removal, Duration limit) {
        return removal.copy().completeOnTimeout(null, limit.toMillis(), TimeUnit.MILLISECONDS);
    }
}
