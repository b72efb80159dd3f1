package io.varve.fuse.lowlevel;

import io.varve.client.model.Stat;
import io.varve.protocol.wire.Handle;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Maps the kernel's node ids to handles. A node id is the inode number, except that the root's is always 1. Only signed
 * handles and directories need an entry, which is kept until the kernel forgets the node.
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

    /** Increments the node's lookup count, for an entry that is given to the kernel. */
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
