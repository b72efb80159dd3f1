package io.varve.meta.namespace;

import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;

/** Linux's rules for who may do what to an inode. */
final class Permissions {
    static final int READ = 4;
    static final int WRITE = 2;
    static final int EXECUTE = 1;

    private Permissions() {}

    static boolean allows(Inode inode, Caller caller, int wanted) {
        int mode = inode.getMode();
        if (overrides(mode, caller, wanted)) {
            return true;
        }
        boolean owner = caller.getUid() == inode.getUid();
        if (!owner && !inode.getAccessAcl().isEmpty() && (mode & 0070) != 0) {
            return Acl.decode(inode.getAccessAcl()).grants(inode, caller, wanted);
        }
        int shift = owner ? 6 : isMember(caller, inode.getGid()) ? 3 : 0;
        return (mode >> shift & wanted) == wanted;
    }

    /** A capability grants all that is wanted or nothing; it does not add to what the mode grants. */
    private static boolean overrides(int mode, Caller caller, int wanted) {
        boolean directory = Modes.isDirectory(mode);
        if ((directory ? (wanted & WRITE) == 0 : wanted == READ) && Capability.DAC_READ_SEARCH.isHeldBy(caller)) {
            return true;
        }
        return Capability.DAC_OVERRIDE.isHeldBy(caller) && (directory || (wanted & EXECUTE) == 0 || (mode & 0111) != 0);
    }

    static void require(Inode inode, Caller caller, int wanted) throws FsException {
        if (!allows(inode, caller, wanted)) {
            throw FsException.of(Code.EACCES, "Permission denied.");
        }
    }

    static boolean actsAsOwner(Inode inode, Caller caller) {
        return Capability.FOWNER.isHeldBy(caller) || caller.getUid() == inode.getUid();
    }

    static void requireOwner(Inode inode, Caller caller) throws FsException {
        if (!actsAsOwner(inode, caller)) {
            throw notPermitted();
        }
    }

    /** To remove or replace the name of an inode in a directory. */
    static void requireRemovable(Inode directory, Inode inode, Caller caller) throws FsException {
        require(directory, caller, WRITE | EXECUTE);
        if ((directory.getMode() & Modes.STICKY) != 0 && !actsAsOwner(directory, caller)) {
            requireOwner(inode, caller);
        }
    }

    /** A file may be set-gid only to a group of the caller's. */
    static int withoutForeignSetGid(int mode, int gid, Caller caller) {
        return Capability.FSETID.isHeldBy(caller) || isMember(caller, gid) ? mode : mode & ~Modes.SET_GID;
    }

    static boolean isMember(Caller caller, int gid) {
        return caller.getGid() == gid || caller.getGroupsList().contains(gid);
    }

    static FsException notPermitted() {
        return FsException.of(Code.EPERM, "Operation not permitted.");
    }
}
