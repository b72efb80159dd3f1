package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import java.io.IOException;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.ParentNotDirectoryException;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Creates files and directories as HDFS does: missing parents are created, and an existing file is replaced atomically.
 */
final class Creation {
    /** A retry is needed only if a parent directory is deleted concurrently. */
    private static final int TRIES = 5;

    private static final int OWNER_WRITE_EXECUTE = 0300;

    private final VarveFiles files;
    private final VarveFs fs;
    private final Mode mode;

    /** The umask is kept apart because a default ACL overrides it. */
    record Mode(int permissions, int umask) {
        static Mode of(FsPermission permission, int umask) {
            FsPermission unmasked = permission.getUnmasked();
            return unmasked == null
                    ? new Mode(permission.toShort(), umask)
                    : new Mode(unmasked.toShort(), unmasked.toShort() & ~permission.toShort());
        }
    }

    private interface InDirectory<T> {
        T make(Handle directory) throws IOException;
    }

    Creation(VarveFiles files, Mode mode) {
        this.files = files;
        this.mode = mode;
        fs = files.fs();
    }

    void directories(ClusterPath path) throws IOException {
        Stat made = Lookups.find(files, path);
        if (made == null) {
            Mode above = new Mode((mode.permissions & 0777) | OWNER_WRITE_EXECUTE, mode.umask & 077);
            made = inParent(path, above, parent -> directory(parent, path, mode));
        }
        if (!made.isDirectory()) {
            throw new FileAlreadyExistsException("Path is not a directory: " + path);
        }
    }

    /** A replication of zero means the directory's setting. */
    VarveFile file(ClusterPath path, boolean withParents, boolean overwrite, int replication, Caller caller)
            throws IOException {
        if (path.isRoot()) {
            throw new FileAlreadyExistsException("/ already exists as a directory");
        }
        InDirectory<VarveFile> making = parent -> {
            try {
                return create(parent, path.name(), replication);
            } catch (FsException e) {
                if (e.code() != Code.EEXIST) {
                    throw e;
                }
            }
            Stat old = Lookups.find(files, path);
            if (old != null && old.isDirectory()) {
                throw new FileAlreadyExistsException(path + " already exists as a directory");
            }
            if (!overwrite) {
                throw new FileAlreadyExistsException(path + " already exists");
            }
            // As in HDFS, replacing a file takes the right to write to it.
            if (old != null && old.isRegular()) {
                fs.open(old.handle(), Access.WRITE).close();
            } else if (old != null) {
                new PermissionChecker(fs, caller).require(path, old, FsAction.WRITE);
            }
            return replace(parent, path.name(), replication);
        };
        return withParents
                ? inParent(path, new Mode(0777, mode.umask & 077), making)
                : making.make(files.stat(path.parent()).handle());
    }

    /** Creates under a temporary name and renames, so that readers of the old file are not disturbed. */
    private VarveFile replace(Handle parent, ByteString name, int replication) throws FsException {
        ByteString temporary = TempNames.arriving();
        VarveFile file = create(parent, temporary, replication);
        try {
            fs.rename(parent, temporary, parent, name, Rename.Mode.REPLACE);
            return file;
        } catch (FsException e) {
            try (file) {
                fs.unlink(parent, temporary);
            } catch (FsException also) {
                e.addSuppressed(also);
            }
            throw e;
        }
    }

    private VarveFile create(Handle parent, ByteString name, int replication) throws FsException {
        VarveFile file = fs.create(parent, name, mode.permissions, mode.umask);
        Attributes made = file.statAtOpen().attributes();
        if (replication == 0 || replication == made.getReplication()) {
            return file;
        }
        try {
            fs.setAttributes(SetAttributes.newBuilder()
                    .setInode(file.handle())
                    .setReplication(replication)
                    .build());
            return file;
        } catch (FsException e) {
            try (file) {
                throw e;
            }
        }
    }

    private <T> T inParent(ClusterPath path, Mode parents, InDirectory<T> making) throws IOException {
        for (int tried = 1; ; tried++) {
            try {
                return making.make(ancestors(path.parent(), parents));
            } catch (FsException e) {
                if (tried == TRIES || (e.code() != Code.ENOENT && e.code() != Code.ESTALE)) {
                    throw e;
                }
            }
        }
    }

    private Handle ancestors(ClusterPath path, Mode parents) throws IOException {
        Handle reached = VarveFs.rootHandle(Limits.ROOT_INODE);
        for (int depth = 1; depth <= path.names().size(); depth++) {
            Stat next = fs.find(reached, path.names().get(depth - 1));
            if (next == null || !next.isDirectory()) {
                ClusterPath here = new ClusterPath(path.names().subList(0, depth));
                next = next == null ? directory(reached, here, parents) : files.stat(here);
                if (!next.isDirectory()) {
                    throw new ParentNotDirectoryException(here + " (is not a directory)");
                }
            }
            reached = next.handle();
        }
        return reached;
    }

    /** Creates the directory, or returns whatever another client created under that name first. */
    private Stat directory(Handle parent, ClusterPath path, Mode wanted) throws FsException {
        try {
            return fs.make(parent, path.name(), Modes.DIRECTORY | wanted.permissions, wanted.umask, 0);
        } catch (FsException e) {
            if (e.code() != Code.EEXIST) {
                throw e;
            }
            return files.stat(path);
        }
    }
}
