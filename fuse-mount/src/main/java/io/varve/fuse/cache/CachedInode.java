package io.varve.fuse.cache;

import io.varve.client.model.Stat;
import io.varve.protocol.wire.Attributes;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** An inode that the kernel knows. */
final class CachedInode {
    /** Null unless it is a regular file. */
    final @Nullable FilePages pages;

    /** Whether a look at the file is scheduled. */
    final AtomicBoolean followed = new AtomicBoolean();

    /** While the file is open, the way to look at it. */
    volatile FilePages.@Nullable Source source;

    /** What the kernel is sure to have. Null once it has been given others in an answer that it may have ignored. */
    private @Nullable Permissions permissions;

    private long lookups;
    private int opens;

    private record Permissions(int mode, int uid, int gid) {
        static Permissions of(Stat stat) {
            Attributes attributes = stat.attributes();
            return new Permissions(attributes.getMode(), attributes.getUid(), attributes.getGid());
        }
    }

    CachedInode(PageUpdates.Shared shared, Stat first) {
        pages = first.isRegular() ? new FilePages(shared, first) : null;
        permissions = Permissions.of(first);
    }

    /** Returns whether the kernel still has a use for it. */
    synchronized boolean count(long moreLookups, int moreOpens) {
        lookups += moreLookups;
        opens += moreOpens;
        if (opens == 0) {
            source = null;
        }
        return lookups > 0 || opens > 0;
    }

    synchronized boolean isLookedUp() {
        return lookups > 0;
    }

    synchronized boolean isOpen() {
        return opens > 0;
    }

    synchronized void kernelTakes(Stat stat) {
        permissions = Permissions.of(stat);
    }

    synchronized void kernelMayTake(Stat stat) {
        if (!hasPermissionsOf(stat)) {
            permissions = null;
        }
    }

    synchronized boolean hasPermissionsOf(Stat stat) {
        return Permissions.of(stat).equals(permissions);
    }
}
