package io.varve.meta.namespace;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.meta.state.Ancestor;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.TrashTable;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Step;
import io.varve.meta.stored.TrashEntry;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.FileNames;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Names;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one caller may do with the trash at and below a path that it has named. The permissions are those of the moment
 * of the removal, so that nobody gains or loses by what has happened to the directories since.
 *
 * @param within the subtree to which the caller is confined, or zero
 */
record TrashAccess(InodeTable inodes, Caller caller, List<ByteString> path, long within) {
    static TrashAccess of(InodeTable inodes, Caller caller, Names path, long within) throws FsException {
        for (ByteString name : path.getNamesList()) {
            FileNames.requireValid(name);
        }
        return new TrashAccess(inodes, caller, path.getNamesList(), within);
    }

    /** Whether the caller removed it, or could have found it from the path and then read or removed it. */
    boolean isVisible(TrashEntry entry) {
        List<ByteString> names = TrashTable.names(entry);
        if (names.size() < path.size() || !names.subList(0, path.size()).equals(path)) {
            return false;
        }
        if (within != 0 && entry.getPathList().stream().noneMatch(step -> step.getDirectory() == within)) {
            return false;
        }
        if (entry.getUid() == caller.getUid()) {
            return true;
        }
        Inode inode = inodes.existing(entry.getInode());
        // Owners know where their files were, even below a directory that they may search and not list.
        int knownNames = inode.getUid() == caller.getUid() ? names.size() : path.size();
        for (int i = 0; i < names.size(); i++) {
            Step step = entry.getPath(i);
            int wanted = Permissions.EXECUTE | (i < knownNames ? 0 : Permissions.READ);
            if (step.hasGate() && !Permissions.allows(step.getGate(), caller, wanted)) {
                return false;
            }
        }
        return Permissions.allows(inode, caller, Permissions.READ) || mayTake(entry);
    }

    /** For one that is visible. Whoever could have removed or moved the name may restore it, or delete it for good. */
    boolean mayTake(TrashEntry entry) {
        if (entry.getUid() == caller.getUid()) {
            return true;
        }
        Inode directory = TrashTable.lastStep(entry).getGate();
        Inode inode = inodes.existing(entry.getInode());
        boolean mayUnlink = Permissions.actsAsOwner(directory, caller)
                || (mayChange(directory)
                        && ((directory.getMode() & Modes.STICKY) == 0 || Permissions.actsAsOwner(inode, caller)));
        // A directory is empty by the time that it goes, and must stay for those who may restore what was in it.
        return mayUnlink
                && (!Modes.isDirectory(inode.getMode()) || Permissions.actsAsOwner(inode, caller) || mayChange(inode));
    }

    TrashEntry requireTakable(@Nullable TrashEntry entry) throws FsException {
        if (entry == null || !isVisible(entry)) {
            throw FsException.of(Code.ENOENT, "It is no longer in the trash.");
        }
        if (!mayTake(entry)) {
            throw FsException.of(Code.EACCES, "Only a user who could have removed it may take it from the trash.");
        }
        return entry;
    }

    /** Compares the directories above the destination with those that were there, up to the first that is the same. */
    static void requireNoWiderPath(InodeTable inodes, Caller caller, TrashEntry entry, long directory)
            throws FsException {
        Ancestor now = inodes.ancestor(directory);
        for (Step old : Lists.reverse(entry.getPathList())) {
            if (now == null || now.id() == old.getDirectory() || old.getDirectory() == 0) {
                return;
            }
            if (old.hasGate() && isWider(inodes.existing(now.id()), old.getGate(), caller)) {
                throw FsException.of(
                        Code.EEXIST,
                        "The directory %s above it is a new one, with other owners or wider permissions.",
                        Quoting.of(now.name()));
            }
            now = now.parent();
        }
    }

    /** Whether it may let a user read what the old directory kept from them. */
    private static boolean isWider(Inode now, Inode old, Caller caller) {
        if ((old.getMode() & 0055) == 0055 && old.getAccessAcl().isEmpty()) {
            return false;
        }
        boolean sameUsers = now.getGid() == old.getGid() && now.getAccessAcl().equals(old.getAccessAcl());
        return !List.of(0, old.getUid(), caller.getUid()).contains(now.getUid())
                || (now.getMode() & 0055 & (sameUsers ? ~old.getMode() : ~0)) != 0;
    }

    private boolean mayChange(Inode directory) {
        return Permissions.allows(directory, caller, Permissions.WRITE | Permissions.EXECUTE);
    }
}
