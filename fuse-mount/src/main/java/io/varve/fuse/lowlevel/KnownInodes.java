package io.varve.fuse.lowlevel;

import io.varve.client.model.Stat;
import io.varve.protocol.wire.Handle;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Turns the kernel's node numbers into handles. A node's number is its inode's, except that the root's is always one.
 * Only signed handles and the places of directories need keeping, for as long as the kernel remembers them.
 */
final class KnownInodes {
    static final long ROOT_NODE = 1;

    private final Handle root;
    private final DirectoryPlaces places;
    private final Map<Long, Known> kept = new ConcurrentHashMap<>();

    private record Known(Handle handle, long lookups) {}

    KnownInodes(Handle root, DirectoryPlaces places) {
        this.root = root;
        this.places = places;
    }

    Handle handle(long node) {
        if (node == ROOT_NODE) {
            return root;
        }
        Known known = kept.get(node);
        return known != null
                ? known.handle()
                : Handle.newBuilder().setInode(node).build();
    }

    DirectoryPlaces places() {
        return places;
    }

    /** Counts one more entry given to the kernel. */
    void remember(Stat stat) {
        if (stat.isDirectory() || !stat.handle().getSignature().isEmpty()) {
            kept.compute(stat.inode(), (node, old) -> new Known(stat.handle(), old == null ? 1 : old.lookups() + 1));
        }
    }

    void forget(long node, long lookups) {
        kept.computeIfPresent(node, (key, old) -> {
            if (old.lookups() > lookups) {
                return new Known(old.handle(), old.lookups() - lookups);
            }
            places.forget(node);
            return null;
        });
    }
}
