package io.varve.fuse.core;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SetAttributes;
import java.nio.ByteBuffer;

/** A regular file as opened by one open(2). */
public final class OpenFile {
    /** The kernel's reply to copy_file_range(2) has 32 bits. */
    private static final long MAX_CLONE_BYTES = 1L << 30;

    private static final int KEEP_SIZE = 0x01;
    private static final int PUNCH_HOLE = 0x02;
    private static final int ZERO_RANGE = 0x10;
    private static final int SEEK_DATA = 3;
    private static final int SEEK_HOLE = 4;
    private static final ByteString CAPABILITIES = ByteString.copyFromUtf8("security.capability");

    private final long id;
    private final VarveFile file;
    private final boolean direct;
    private final Access access;

    OpenFile(long id, VarveFile file, boolean direct, Access access) {
        this.id = id;
        this.file = file;
        this.direct = direct;
        this.access = access;
    }

    public long id() {
        return id;
    }

    /** It carries the rights that the file was opened with. */
    public Handle handle() {
        return file.handle();
    }

    /** Whether reads and writes must bypass the kernel's pages. */
    public boolean isDirect() {
        return direct;
    }

    public Access access() {
        return access;
    }

    public Stat statAtOpen() {
        return file.statAtOpen();
    }

    public Stat stat() throws FsException {
        return file.stat();
    }

    /** Fills the target, short only at the file's end. */
    public int read(long offset, ByteBuffer target) throws FsException {
        try {
            return file.read(offset, target);
        } catch (FsException e) {
            throw e.code() == Code.EINTR ? e : FsException.of(Code.EIO, "%s", e.getMessage());
        }
    }

    /**
     * Returns the offset at which the bytes were written. The flags are the file's current ones, which fcntl(2) may
     * have changed.
     */
    public long write(Call call, long offset, ByteBuffer source, int flags) throws FsException {
        OpenFlags now = new OpenFlags(flags);
        if (direct) {
            dropPrivileges(call);
        }
        long at = offset;
        if (now.appends()) {
            at = file.append(source);
        } else {
            file.write(offset, source);
        }
        if (now.syncs()) {
            file.sync();
        }
        return at;
    }

    /**
     * Writes back pages of a shared mapping. It ignores O_APPEND, and cannot be interrupted, since the pages may hold
     * other processes' writes.
     */
    public void writeBack(Call call, long offset, ByteBuffer source) throws FsException {
        call.shield();
        file.write(offset, source);
    }

    public void sync() throws FsException {
        file.sync();
    }

    /** The mode is that of fallocate(2). Returns whether the file now reaches to the end of the range. */
    public boolean fallocate(int mode, long offset, long length) throws FsException {
        if ((mode & ~(KEEP_SIZE | PUNCH_HOLE | ZERO_RANGE)) != 0) {
            throw FsException.of(Code.EOPNOTSUPP, "That kind of fallocate is not supported.");
        }
        file.fallocate(offset, length, zeroes(mode), (mode & KEEP_SIZE) != 0);
        return (mode & KEEP_SIZE) == 0;
    }

    /** Whether this mode of fallocate(2) makes the range read as zeros. */
    public static boolean zeroes(int mode) {
        return (mode & (PUNCH_HOLE | ZERO_RANGE)) != 0;
    }

    public long cloneFrom(OpenFile source, long sourceOffset, long offset, long length) throws FsException {
        return file.cloneFrom(source.file, sourceOffset, offset, Math.min(length, MAX_CLONE_BYTES));
    }

    public long seek(long offset, int whence) throws FsException {
        if (whence != SEEK_DATA && whence != SEEK_HOLE) {
            throw FsException.of(Code.EINVAL, "Only data and holes can be sought.");
        }
        if (offset < 0) {
            throw FsException.of(Code.ENXIO, "There is nothing before the start of a file.");
        }
        return file.seek(offset, whence == SEEK_HOLE);
    }

    VarveFile file() {
        return file;
    }

    /**
     * Clears set-id bits and file capabilities, as a write must. The kernel does that itself only for writes through
     * the page cache.
     */
    private void dropPrivileges(Call call) throws FsException {
        Attributes attributes = file.stat().attributes();
        int mode = Modes.withoutSetId(attributes.getMode());
        if (mode != attributes.getMode() && !call.has(Capability.FSETID)) {
            call.fs()
                    .setAttributes(SetAttributes.newBuilder()
                            .setInode(handle())
                            .setMode(mode & Modes.PERMISSIONS)
                            .build());
        }
        if (attributes.getHasXattrs() && call.fs().getXattr(handle(), CAPABILITIES) != null) {
            Xattrs.remove(call, handle(), CAPABILITIES);
        }
    }
}
