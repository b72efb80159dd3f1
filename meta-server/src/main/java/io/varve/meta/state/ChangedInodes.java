package io.varve.meta.state;

import java.util.Comparator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.PeekableIntIterator;
import org.roaringbitmap.RoaringBitmap;

/**
 * The inodes that have an old version, by the last epoch of that version. It is an index of the table of versions, and is
 * rebuilt from it at start.
 */
public final class ChangedInodes {
    private static final int LOW_BITS = 31;

    /** Each key's inode is the first that its bitmap can hold. */
    private final NavigableMap<Entry, RoaringBitmap> blocks =
            new TreeMap<>(Comparator.comparingLong(Entry::epoch).thenComparingLong(Entry::inode));

    /** The inode changed in the epoch after this one. */
    public record Entry(long epoch, long inode) {}

    /** The first at or after this place, in order of epoch and then of inode. */
    public @Nullable Entry ceiling(long epoch, long inode) {
        Entry start = block(epoch, inode);
        for (Map.Entry<Entry, RoaringBitmap> block : blocks.tailMap(start, true).entrySet()) {
            PeekableIntIterator members = block.getValue().getIntIterator();
            if (block.getKey().equals(start)) {
                members.advanceIfNeeded(low(inode));
            }
            if (members.hasNext()) {
                return new Entry(block.getKey().epoch(), block.getKey().inode() + members.next());
            }
        }
        return null;
    }

    /** The key is one of the table of versions. A page's is ignored, since its inode changes with it. */
    void add(long key, long epoch) {
        long inode = Past.inodeOf(key);
        if (inode != 0) {
            blocks.computeIfAbsent(block(epoch, inode), none -> new RoaringBitmap())
                    .add(low(inode));
        }
    }

    void remove(long key, long epoch) {
        long inode = Past.inodeOf(key);
        blocks.computeIfPresent(block(epoch, inode), (block, members) -> {
            members.remove(low(inode));
            return members.isEmpty() ? null : members;
        });
    }

    private static Entry block(long epoch, long inode) {
        return new Entry(epoch, inode - low(inode));
    }

    private static int low(long inode) {
        return (int) (inode & ((1L << LOW_BITS) - 1));
    }
}
