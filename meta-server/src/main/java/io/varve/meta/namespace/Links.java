package io.varve.meta.namespace;

import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.Past;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Records;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.InodeOrBuilder;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.meta.InodeNumbers;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;

/** Keeps an inode's record of its own names. The first of them carries its bytes, and gives its path to watchers. */
public final class Links {
    private Links() {}

    static void add(InodeTable inodes, Inode.Builder inode, long directory, ByteString name) {
        if (inode.getParent() == 0) {
            inode.setParent(directory).setName(name);
        } else {
            inode.setOtherLinks(PagedMap.put(inodes, inode.getOtherLinks(), key(directory, name), new byte[0]));
        }
    }

    /** Returns whether it was the first, whose place another then takes. */
    static boolean remove(InodeTable inodes, Inode.Builder inode, long directory, ByteString name) {
        boolean wasFirst = isFirst(inode, directory, name);
        byte[] gone = key(directory, name);
        if (wasFirst) {
            gone = firstOtherKey(inodes, inode);
            inode.setParent(Longs.fromByteArray(gone))
                    .setName(ByteString.copyFrom(gone).substring(Long.BYTES));
        }
        inode.setOtherLinks(PagedMap.remove(inodes, inode.getOtherLinks(), gone));
        return wasFirst;
    }

    /** The directory whose link takes over the inode's bytes if this name goes, or zero if they do not move. */
    static long heirOf(Records pages, Inode inode, long directory, ByteString name) {
        return isFirst(inode, directory, name) ? Longs.fromByteArray(firstOtherKey(pages, inode)) : 0;
    }

    private static boolean isFirst(InodeOrBuilder inode, long directory, ByteString name) {
        return inode.getParent() == directory && inode.getName().equals(name);
    }

    /** With no other link, the key of an empty name in directory zero. */
    private static byte[] firstOtherKey(Records pages, InodeOrBuilder inode) {
        byte[][] first = {new byte[Long.BYTES]};
        PagedMap.scan(pages, inode.getOtherLinks(), new byte[0], link -> {
            first[0] = link.key();
            return false;
        });
        return first[0];
    }

    public static void forEachChild(Records pages, long id, Inode directory, LongConsumer action) {
        PagedMap.scan(pages, directory.getContent(), new byte[0], entry -> {
            action.accept(DirectoryName.binding(id, entry).getInode());
            return true;
        });
    }

    /** The directories that hold a name of it, that of the first name first. */
    public static Set<Long> directories(Records pages, InodeOrBuilder inode) {
        Set<Long> directories = new LinkedHashSet<>(List.of(inode.getParent()));
        PagedMap.scan(pages, inode.getOtherLinks(), new byte[0], link -> {
            directories.add(Longs.fromByteArray(link.key()));
            return true;
        });
        return directories;
    }

    /** Whether the inode lay in the snapshot's directory when that was taken. */
    public static boolean isShownBy(Past past, Snapshot snapshot, long id) {
        return isShownBy(past, snapshot, id, new HashSet<>());
    }

    /** The set holds directories that are known to be shown, numbered as in their snapshot, and is added to. */
    static boolean isShownBy(Past past, Snapshot snapshot, long id, Set<Long> known) {
        Inode inode = past.find(id);
        return id == snapshot.getDirectory()
                || (inode != null && anyParent(past, inode, parent -> showsDirectory(past, snapshot, parent, known)));
    }

    private static boolean showsDirectory(Past past, Snapshot snapshot, long directory, Set<Long> known) {
        long at = directory;
        while (at != snapshot.getDirectory() && !known.contains(InodeNumbers.inSnapshot(snapshot.getNumber(), at))) {
            // An ancestor that has been pruned lay outside the snapshot.
            Inode above = past.find(at);
            if (above == null || above.getParent() == at) {
                return false;
            }
            at = above.getParent();
        }
        known.add(InodeNumbers.inSnapshot(snapshot.getNumber(), directory));
        return true;
    }

    private static boolean anyParent(Records pages, Inode inode, LongPredicate test) {
        return test.test(inode.getParent())
                || !PagedMap.scan(
                        pages, inode.getOtherLinks(), new byte[0], link -> !test.test(Longs.fromByteArray(link.key())));
    }

    private static byte[] key(long directory, ByteString name) {
        return ByteString.copyFrom(Longs.toByteArray(directory)).concat(name).toByteArray();
    }
}
