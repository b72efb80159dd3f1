package io.varve.fuse.core;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SetAttributes;
import org.jspecify.annotations.Nullable;

/** Opens and closes regular files. */
public final class OpenFiles {
    private static final int CREATE_TRIES = 10;

    private final FileLocks locks;
    private final HandleTable<OpenFile> table = new HandleTable<>();

    /** A file that has been opened, and the attributes of the inode that its name now refers to. */
    public record Created(OpenFile file, Stat stat) {}

    OpenFiles(FileLocks locks) {
        this.locks = locks;
    }

    public OpenFile get(long id) throws FsException {
        return table.get(id);
    }

    /**
     * Opens a file. O_TRUNC is ignored, since the kernel sends a separate SETATTR for it.
     *
     * @param mayCache whether the caller may use the kernel's pages
     */
    public OpenFile open(VarveFs fs, Handle inode, int flags, boolean mayCache) throws FsException {
        OpenFlags wanted = new OpenFlags(flags);
        return register(fs.open(inode, wanted.access()), wanted, mayCache);
    }

    /**
     * Creates and opens a file. The kernel found the name absent, but if another host has created it since, that file
     * is opened.
     */
    public Created create(
            Call call, Handle directory, ByteString name, int mode, int umask, int flags, boolean mayCache)
            throws FsException {
        OpenFlags wanted = new OpenFlags(flags);
        for (int tries = 0; tries < CREATE_TRIES; tries++) {
            try {
                VarveFile file = call.fs().create(directory, name, mode, umask);
                return new Created(register(file, wanted, mayCache), file.statAtOpen());
            } catch (FsException e) {
                if (e.code() != Code.EEXIST || wanted.isExclusive()) {
                    throw e;
                }
            }
            Stat winner = call.checkedFs().find(directory, name);
            if (winner != null && !winner.isRegular()) {
                break;
            }
            Created opened = winner == null ? null : openInstead(call, winner, wanted, mayCache);
            if (opened != null) {
                return opened;
            }
        }
        throw FsException.of(Code.ESTALE, "The name has changed, so the kernel must look it up again.");
    }

    /** Handles FUSE_FLUSH, which comes at each close(2), so possibly many times for one open. */
    public void flush(long id, long lockOwner) throws FsException {
        OpenFile open = table.get(id);
        try {
            open.file().flush();
        } finally {
            locks.dropAll(open, lockOwner);
        }
    }

    /** Handles FUSE_RELEASE, which comes when the last descriptor and mapping have gone. No process waits for it. */
    public void release(Call call, long id) throws FsException {
        call.shield();
        OpenFile open = table.remove(id);
        locks.closeFile(open);
    }

    /**
     * Opens the file that another host created first. The kernel thinks that it is new, so the permission check and
     * O_TRUNC are done here. Null if it has gone again.
     */
    private @Nullable Created openInstead(Call call, Stat winner, OpenFlags wanted, boolean mayCache)
            throws FsException {
        try {
            VarveFile file = call.checkedFs().open(winner.handle(), wanted.access());
            try {
                Stat stat = wanted.truncates()
                        ? call.fs()
                                .setAttributes(SetAttributes.newBuilder()
                                        .setInode(file.handle())
                                        .setSize(0)
                                        .build())
                        : file.statAtOpen();
                return new Created(register(file, wanted, mayCache), stat);
            } catch (FsException e) {
                file.close();
                throw e;
            }
        } catch (FsException e) {
            if (e.code() != Code.ESTALE) {
                throw e;
            }
            return null;
        }
    }

    private OpenFile register(VarveFile file, OpenFlags flags, boolean mayCache) throws FsException {
        boolean direct = !mayCache || (flags.appends() && flags.access().writes());
        return table.get(table.add(id -> new OpenFile(id, file, direct, flags.access())));
    }
}
