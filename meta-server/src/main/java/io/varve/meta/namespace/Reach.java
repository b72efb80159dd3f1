package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.Ancestor;
import io.varve.meta.state.InodeView;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Where an inode lies, and whether a user could get to it by its names. */
public final class Reach {
    /** As the top of a walk: whichever root lies above. */
    public static final long ANY_ROOT = 0;

    private Reach() {}

    /** Whether the inode is the top or has a name below it. One in a snapshot lies where the snapshot's directory does. */
    public static boolean isWithin(MetaState state, long inode, long top) throws FsException {
        long id = liveAnchor(state, inode);
        Inode found = state.inodes.require(id);
        for (long directory :
                Modes.isDirectory(found.getMode()) ? Set.of(id) : Links.directories(state.inodes, found)) {
            for (Ancestor at = directory == 0 ? null : state.inodes.ancestor(directory); at != null; at = at.parent()) {
                if (at.id() == top) {
                    return true;
                }
            }
        }
        return false;
    }

    /** As {@link #isWithin}, for an inode that must have a name, and a top that may itself lie in a snapshot. */
    static boolean hasPathFrom(MetaState state, long top, Handle handle) throws FsException {
        long id = handle.getInode();
        if (InodeNumbers.snapshotOf(top) == 0) {
            return state.inodes.require(liveAnchor(state, id)).getLinks() > 0 && isWithin(state, id, top);
        } else if (InodeNumbers.isSnapshotList(top)) {
            return InodeNumbers.snapshotOf(id) != 0 && liveAnchor(state, id) == InodeNumbers.live(top);
        }
        return InodeNumbers.snapshotOf(id) == InodeNumbers.snapshotOf(top)
                && leadsTo(
                        SnapshotPaths.view(state, handle), InodeNumbers.live(top), InodeNumbers.live(id), any -> true);
    }

    /** The name in the directory that leads down to the top; null unless the directory lies above it. */
    public static @Nullable ByteString stepTowards(MetaState state, long directory, long top) {
        Ancestor at = state.inodes.find(top) == null ? null : state.inodes.ancestor(top);
        while (at != null) {
            ByteString name = at.name();
            at = at.parent();
            if (at != null && at.id() == directory) {
                return name;
            }
        }
        return null;
    }

    /**
     * Whether the caller could get the handle now, by looking up a path from the top and opening the file.
     *
     * @param knowsNames if not, the directories must also let the caller list them
     */
    public static boolean couldObtain(MetaState state, Caller caller, Handle handle, long top, boolean knowsNames)
            throws FsException {
        int search = Permissions.EXECUTE | (knowsNames ? 0 : Permissions.READ);
        Predicate<Inode> passable = directory -> Permissions.allows(directory, caller, search);
        long id = handle.getInode();
        long anchor = liveAnchor(state, id);
        if (!leadsTo(state.inodes, top, anchor, passable)
                || (anchor != id && !passable.test(state.inodes.require(anchor)))) {
            return false;
        }
        int rights = (handle.getReadable() ? Permissions.READ : 0) | (handle.getWritable() ? Permissions.WRITE : 0);
        if (InodeNumbers.isSnapshotList(id)) {
            return rights == 0;
        }
        InodeView view = SnapshotPaths.view(state, handle);
        Inode inode = view.require(id);
        return (anchor == id || leadsTo(view, anchor, InodeNumbers.live(id), passable))
                && (rights == 0 || (Modes.isRegular(inode.getMode()) && Permissions.allows(inode, caller, rights)));
    }

    /** The inode itself, or the directory whose snapshot shows it. */
    private static long liveAnchor(MetaState state, long id) throws FsException {
        int number = InodeNumbers.snapshotOf(id);
        if (number == 0 || InodeNumbers.isSnapshotList(id)) {
            return InodeNumbers.live(id);
        }
        Snapshot snapshot = state.snapshots.find(number);
        if (snapshot == null) {
            throw FsException.of(Code.ESTALE, "The snapshot no longer exists.");
        }
        return snapshot.getDirectory();
    }

    private static boolean leadsTo(InodeView view, long top, long id, Predicate<Inode> passable) throws FsException {
        Inode inode = view.require(id);
        if (inode.getLinks() == 0) {
            return false;
        }
        return id == top
                || inode.getParent() == id
                || Links.directories(view, inode).stream()
                        .anyMatch(directory -> isOpenUpTo(view, top, directory, passable));
    }

    private static boolean isOpenUpTo(InodeView view, long top, long from, Predicate<Inode> passable) {
        for (long at = from; at != 0; ) {
            Inode directory = view.find(at);
            if (directory == null || !passable.test(directory)) {
                return false;
            }
            if (at == top || directory.getParent() == at) {
                return at == top || top == ANY_ROOT;
            }
            at = directory.getParent();
        }
        return false;
    }
}
