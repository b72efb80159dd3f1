package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.fuse.core.Call;
import io.varve.fuse.core.Core;
import io.varve.fuse.core.Listing;
import io.varve.fuse.core.OpenFile;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.NativeText;
import io.varve.fuse.libc.Structs;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Space;
import org.jspecify.annotations.Nullable;
import ru.serce.jnrfuse.struct.Statvfs;

/** A request from the kernel, and the ways of answering it. The answer frees it. */
final class Request {
    /** The fields of a struct fuse_ctx. */
    private static final int UID = 0;

    private static final int GID = 4;
    private static final int PID = 8;
    private static final int UMASK = 12;
    private static final int STATVFS_BYTES = 112;

    private final LibFuse3 fuse;
    private final Core core;
    private final KnownInodes inodes;
    private final long address;
    private final long context;
    private final Scratch scratch = Scratch.ofThread();
    private @Nullable Call call;
    private boolean answered;

    Request(LibFuse3 fuse, Core core, KnownInodes inodes, long address) {
        this.fuse = fuse;
        this.core = core;
        this.inodes = inodes;
        this.address = address;
        context = fuse.fuse_req_ctx(address);
    }

    Call call() throws FsException {
        if (call == null) {
            call = core.calls()
                    .begin(
                            IO.getInt(context + UID),
                            IO.getInt(context + GID),
                            IO.getInt(context + PID),
                            () -> fuse.fuse_req_interrupted(address) != 0);
        }
        return call;
    }

    VarveFs fs() throws FsException {
        return call().fs();
    }

    int umask() {
        return IO.getInt(context + UMASK);
    }

    /** Success, unless the request has had an answer. */
    void finish() {
        if (!answered) {
            fuse.fuse_reply_err(answering(), 0);
        }
    }

    /** For everyday answers, which an exception would make several times as costly. */
    void refuse(int errno) {
        fuse.fuse_reply_err(answering(), errno);
    }

    void fail(Throwable failure) {
        int errno = core.calls().errnoOf(failure);
        if (!answered) {
            fuse.fuse_reply_err(answering(), errno);
        }
    }

    /** For a look-up, or for making a directory. */
    void entry(DirectoryPlaces.Place place, Stat stat) throws FsException {
        if (stat.isDirectory()) {
            inodes.places().found(stat.inode(), place);
        }
        entry(stat);
    }

    void entry(Stat found) throws FsException {
        Stat stat = core.pages().beforeReporting(call(), found);
        inodes.remember(stat);
        long entry = scratch.entry(stat);
        fuse.fuse_reply_entry(answering(), entry);
    }

    void attributes(Stat stat) throws FsException {
        replyAttributes(core.pages().beforeReporting(call(), stat));
    }

    void changedAttributes(Stat stat) {
        core.pages().changedHere(stat);
        replyAttributes(stat);
    }

    void created(Stat stat, long fileInfo) {
        inodes.remember(stat);
        long entry = scratch.entry(stat);
        fuse.fuse_reply_create(answering(), entry, fileInfo);
    }

    void opened(long fileInfo) {
        fuse.fuse_reply_open(answering(), fileInfo);
    }

    void written(long bytes) {
        fuse.fuse_reply_write(answering(), bytes);
    }

    void read(OpenFile file, long offset, long bytes) throws FsException {
        long buffer = scratch.buffer(bytes);
        int length = file.read(offset, NativeMemory.buffer(buffer, bytes));
        fuse.fuse_reply_buf(answering(), buffer, length);
    }

    void bytes(ByteString bytes) {
        long buffer = scratch.buffer(bytes.size());
        bytes.copyTo(NativeMemory.buffer(buffer, bytes.size()));
        fuse.fuse_reply_buf(answering(), buffer, bytes.size());
    }

    /** A room of zero asks only for the size. */
    void xattr(ByteString value, long room) {
        if (room == 0) {
            fuse.fuse_reply_xattr(answering(), value.size());
        } else {
            bytes(value);
        }
    }

    void list(long directory, long listing, long position, long room, boolean plus) throws FsException {
        Entries entries = new Entries(directory, room, plus);
        core.listings().read(call(), listing, position, plus, entries);
        fuse.fuse_reply_buf(answering(), entries.buffer, entries.used);
    }

    void space(Space space) {
        long buffer = scratch.buffer(STATVFS_BYTES);
        IO.setMemory(buffer, STATVFS_BYTES, (byte) 0);
        Structs.fill(Statvfs.of(NativeMemory.pointer(buffer)), space);
        fuse.fuse_reply_statfs(answering(), buffer);
    }

    void lock(long flock) {
        fuse.fuse_reply_lock(answering(), flock);
    }

    void offset(long offset) {
        fuse.fuse_reply_lseek(answering(), offset);
    }

    private void replyAttributes(Stat stat) {
        long filled = Scratch.statOf(scratch.entry(stat));
        fuse.fuse_reply_attr(answering(), filled, Scratch.seconds(stat.attributesTimeLeft()));
    }

    private long answering() {
        answered = true;
        if (call != null) {
            call.close();
        }
        return address;
    }

    private final class Entries implements Listing.Sink {
        /** The timeouts of the first entries run while the kernel takes in the rest, so a batch is kept short. */
        private static final long MAX_PLUS_BYTES = 32 << 10;

        final long buffer;
        long used;
        private final long directory;
        private final long room;
        private final boolean plus;

        Entries(long directory, long room, boolean plus) {
            this.directory = directory;
            this.room = plus ? Math.min(room, MAX_PLUS_BYTES) : room;
            this.plus = plus;
            buffer = scratch.buffer(this.room);
        }

        @Override
        public boolean add(DirectoryEntry listed, long next) {
            // Reporting on an open file can mean waiting, for which there is no time here.
            Stat stat = core.pages().isOpen(listed.inode()) ? null : listed.stat();
            long entry = stat != null ? scratch.entry(stat) : scratch.bareEntry(listed.inode(), listed.type());
            byte[] name = NativeText.terminated(listed.name());
            long bytes = plus
                    ? fuse.fuse_add_direntry_plus(address, buffer + used, room - used, name, entry, next)
                    : fuse.fuse_add_direntry(address, buffer + used, room - used, name, Scratch.statOf(entry), next);
            if (bytes > room - used) {
                return false;
            }
            used += bytes;
            if (stat != null) {
                inodes.remember(stat);
                if (stat.isDirectory()) {
                    inodes.places().put(stat.inode(), new DirectoryPlaces.Place(directory, listed.name()));
                }
            }
            return true;
        }
    }
}
