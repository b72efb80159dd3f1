package io.varve.meta.namespace;

import io.varve.meta.state.Ancestor;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.InodeOrBuilder;
import io.varve.meta.stored.Recount;
import io.varve.meta.stored.Snapshot;
import io.varve.meta.stored.SnapshotCharge;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Summary;
import java.util.ArrayList;
import java.util.List;

/**
 * Charges a directory's quota for bytes that it no longer holds and that its users' snapshots still do. A change
 * charges at once for all that it removes and that is old enough to be in such a snapshot. That can be too much, so
 * the leader's survey computes the exact figure with {@link SnapshotHoldings}, and logs the difference.
 */
public final class SnapshotCharges {
    private SnapshotCharges() {}

    public static void recount(MetaState state, Recount recount) {
        long directory = recount.getDirectory();
        SnapshotCharge difference = recount.getDifference();
        if (state.snapshots.newestCharged(directory) != null
                && chargeOf(state, directory).getRevision() == difference.getRevision()) {
            add(state, directory, difference.getBytes(), difference.getNames(), 1);
        }
    }

    /** While the directory has other charged snapshots, only a survey can tell what this one held alone. */
    static void snapshotDeleted(MetaState state, Snapshot snapshot) {
        long directory = snapshot.getDirectory();
        if (snapshot.getCharged() && state.snapshots.newestCharged(directory) == null) {
            SnapshotCharge charge = chargeOf(state, directory);
            add(state, directory, -charge.getBytes(), -charge.getNames(), 1);
        }
    }

    /**
     * A restored file counts beside the user's snapshot that holds it or what it replaces. That would keep a user who has
     * used over half of a quota from restoring. So a clone from a snapshot is checked without the bytes that snapshots
     * hold, up to the size of the quota. The directory stays within twice its quota.
     */
    static boolean hasRoomToRestore(MetaState state, Handle source, Inode target, List<Extent> extents) {
        if (state.level() < FeatureLevel.SECOND
                || InodeNumbers.snapshotOf(source.getInode()) == 0
                || target.getLinks() == 0) {
            return false;
        }
        long bytes = extents.stream().mapToLong(Extent::getLength).sum() * Usage.copies(target);
        for (Ancestor above = state.inodes.ancestor(target.getParent()); above != null; above = above.parent()) {
            Summary.Builder below = above.getBelow().toBuilder();
            below.setSnapshotBytes(Math.max(0, below.getSnapshotBytes() - below.getByteQuota()));
            if (bytes > Usage.bytesLeft(below.build())) {
                return false;
            }
        }
        return true;
    }

    /** To be called before [start, end) of the file is overwritten or cut off. */
    static void beforeReplacing(MetaState state, InodeOrBuilder file, long start, long end) {
        for (Snapshot snapshot : newestAbove(state, file.getParent())) {
            add(
                    state,
                    snapshot.getDirectory(),
                    bytesAsOldAs(state, snapshot, file, start, end) * Usage.copies(file),
                    0,
                    0);
        }
    }

    /** The snapshots keep the copies that the file had. */
    static void beforeLoweringReplication(MetaState state, Inode file, int copiesLess) {
        for (Snapshot snapshot : newestAbove(state, file.getParent())) {
            add(
                    state,
                    snapshot.getDirectory(),
                    bytesAsOldAs(state, snapshot, file, 0, file.getSize()) * copiesLess,
                    0,
                    0);
        }
    }

    /** To be called before the name moves to another directory, or is removed, for which the directory is zero. */
    static void beforeLeaving(MetaState state, DirectoryName name, long destination) {
        List<Snapshot> left = newestAbove(state, name.directoryId());
        if (left.isEmpty()) {
            return;
        }
        left.removeAll(newestAbove(state, destination));
        Inode inode = state.inodes.existing(name.id());
        Summary below = inode.getBelow();
        for (Snapshot snapshot : left) {
            long own = Modes.isRegular(inode.getMode())
                    ? bytesAsOldAs(state, snapshot, inode, 0, inode.getSize()) * Usage.copies(inode)
                    : 0;
            long names = below.getDirectories() + below.getFiles() + (name.id() <= snapshot.getLastInode() ? 1 : 0);
            add(state, snapshot.getDirectory(), own + below.getConsumed(), names, 0);
        }
    }

    /** The newest charged snapshot of the directory and of each above it. */
    private static List<Snapshot> newestAbove(MetaState state, long directory) {
        List<Snapshot> found = new ArrayList<>();
        Usage.climb(state.inodes, state.snapshots.hasCharged() ? directory : 0, (id, above) -> {
            Snapshot newest = state.snapshots.newestCharged(id);
            if (newest != null) {
                found.add(newest);
            }
            return true;
        });
        return found;
    }

    private static long bytesAsOldAs(MetaState state, Snapshot snapshot, InodeOrBuilder file, long start, long end) {
        long[] bytes = {0};
        ExtentMap.scan(state.inodes, file.getContent(), start, extent -> {
            long length = Math.min(end, ExtentMap.end(extent)) - Math.max(start, extent.getFileOffset());
            Chunk chunk = state.chunks.find(extent.getChunk());
            if (length > 0 && chunk != null && chunk.getEpoch() <= snapshot.getEpoch()) {
                bytes[0] += length;
            }
            return length > 0;
        });
        return bytes[0];
    }

    private static SnapshotCharge chargeOf(MetaState state, long directory) {
        return state.inodes.existing(directory).getSnapshotCharge();
    }

    private static void add(MetaState state, long directory, long bytes, long names, int revisions) {
        if (bytes == 0 && names == 0 && revisions == 0) {
            return;
        }
        SnapshotCharge old = chargeOf(state, directory);
        state.inodes.store(
                directory,
                state.inodes.existing(directory).toBuilder()
                        .setSnapshotCharge(SnapshotCharge.newBuilder()
                                .setBytes(old.getBytes() + bytes)
                                .setNames(old.getNames() + names)
                                .setRevision(old.getRevision() + revisions)));
        Usage.charge(
                state.inodes,
                directory,
                Summary.newBuilder()
                        .setSnapshotBytes(bytes)
                        .setSnapshotNames(names)
                        .build(),
                1);
        state.hintReclaim();
    }
}
