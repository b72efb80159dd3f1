package io.varve.protocol.meta;

import com.google.protobuf.ByteString;

/** The number of an inode as seen in a snapshot is its own number, with the snapshot's number in the high bits. */
public final class InodeNumbers {
    /** The name under which a directory that has snapshots shows them. It is left out of listings. */
    public static final ByteString SNAPSHOT_LIST_NAME = ByteString.copyFromUtf8(".snapshot");
    /** This snapshot number stands for the directory's .snapshot listing itself. */
    public static final int SNAPSHOT_LIST = (1 << 17) - 1;

    private static final int LIVE_BITS = 46;

    private InodeNumbers() {}

    /** The inode's number without the snapshot's, which is the same for a file and all its snapshots. */
    public static long live(long inode) {
        return inode & ((1L << LIVE_BITS) - 1);
    }

    /** The snapshot's number, or zero for an inode in the live tree. */
    public static int snapshotOf(long inode) {
        return (int) (inode >>> LIVE_BITS);
    }

    public static long inSnapshot(int snapshot, long inode) {
        return (long) snapshot << LIVE_BITS | live(inode);
    }

    /** No inode has this number. Among the inodes that a change touches, it stands for all those of the snapshot. */
    public static long wholeSnapshot(int snapshot) {
        return inSnapshot(snapshot, 0);
    }

    public static boolean isSnapshotList(long inode) {
        return snapshotOf(inode) == SNAPSHOT_LIST;
    }
}
