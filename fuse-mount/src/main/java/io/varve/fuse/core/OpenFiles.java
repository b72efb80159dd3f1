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

    /** A file that is open, and what its name now leads to. */
    public record Created(OpenFile file, Stat stat) {}

    OpenFiles(FileLocks locks) {
        this.locks = locks;
    }

    public OpenFile get(long id) throws FsException {
        return table.get(id);
    }

    /**
     * The kernel truncates with a call of its own.
     *
     * @param mayCache whether the caller may use the kernel's pages
     */
    public OpenFile open(VarveFs fs, Handle inode, int flags, boolean mayCache) throws FsException {
        OpenFlags wanted = new OpenFlags(flags);
        return register(fs.open(inode, wanted.access()), wanted, mayCache);
    }

    /** The kernel found the name absent, but another host may have taken it since. */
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

    /** For each close(2), of which there can be many. */
    public void flush(long id, long lockOwner) throws FsException {
        OpenFile open = table.get(id);
        try {
            open.file().flush();
        } finally {
            locks.dropAll(open, lockOwner);
        }
    }

    /** For when the last descriptor and the last mapping have gone. Nobody waits for this. */
    public void release(Call call, long id) throws FsException {
        call.shield();
        OpenFile open = table.remove(id);
        locks.closeFile(open);
    }

    /** The kernel believes that it made the file, so it neither checks nor truncates. Null if the file has gone. */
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
