package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.fuse.cache.KernelThread;
import io.varve.fuse.cache.Timeouts;
import io.varve.fuse.core.Call;
import io.varve.fuse.core.Core;
import io.varve.fuse.core.Listing;
import io.varve.fuse.core.OpenFile;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.NativeText;
import io.varve.fuse.libc.Structs;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Space;
import org.jspecify.annotations.Nullable;
import ru.serce.jnrfuse.struct.Statvfs;

/** A request from the kernel, and the ways to reply to it. Replying frees the native request. */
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
    private final KernelThread caller;
    private final Scratch scratch = Scratch.ofThread();
    private @Nullable Call call;
    private boolean answered;

    Request(LibFuse3 fuse, Core core, KnownInodes inodes, long address) {
        this.fuse = fuse;
        this.core = core;
        this.inodes = inodes;
        this.address = address;
        context = fuse.fuse_req_ctx(address);
        caller = KernelThread.calling(IO.getInt(context + PID));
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

    KernelThread caller() {
        return caller;
    }

    FileData data(OpenFile file) {
        return new FileData(file, caller, core.cache());
    }

    int umask() {
        return IO.getInt(context + UMASK);
    }

    /** Replies with success, unless a reply has been sent already. */
    void finish() {
        if (!answered) {
            fuse.fuse_reply_err(answering(), 0);
        }
    }

    /** Replies with an errno. Common failures use this, since an exception costs several times as much. */
    void refuse(int errno) {
        fuse.fuse_reply_err(answering(), errno);
    }

    void fail(Throwable failure) {
        int errno = core.calls().errnoOf(failure);
        if (!answered) {
            fuse.fuse_reply_err(answering(), errno);
        }
    }

    /** Replies to a look-up, or to a request that creates a name. */
    void entry(DirectoryPlaces.Place place, Stat stat, boolean made) throws FsException {
        long entry = newEntry(place.parent(), stat, made);
        if (stat.isDirectory()) {
            inodes.places()
                    .found(
                            caller,
                            stat.inode(),
                            place,
                            inodes.handle(place.parent()).getInode());
        }
        fuse.fuse_reply_entry(answering(), entry);
    }

    /** Replies to a look-up by file handle. The kernel never forgets the root, so that is not counted. */
    void entryWithoutName(Stat stat) throws FsException {
        long entry = stat.inode() == core.names().root().getInode()
                ? scratch.entry(KnownInodes.ROOT_NODE, 0, shown(stat), Timeouts.NONE)
                : newEntry(stat.inode(), stat, false);
        fuse.fuse_reply_entry(answering(), entry);
    }

    void attributes(Stat stat, @Nullable OpenFile file) throws FsException {
        if (stat.isDirectory()) {
            inodes.places().awaitRemoval(caller);
        }
        Timeouts timeouts = file == null
                ? core.cache().attributes(caller, stat)
                : core.cache().attributesOfOpenFile(caller, stat, file.access().reads() && !file.isDirect());
        replyAttributes(shown(stat), timeouts);
    }

    void changedAttributes(Stat stat, boolean truncated) throws FsException {
        replyAttributes(shown(stat, core.cache().changed(caller, stat, truncated)), Timeouts.NONE);
    }

    void created(long parent, Stat stat, long fileInfo) throws FsException {
        long entry = newEntry(parent, stat, true);
        fuse.fuse_reply_create(answering(), entry, fileInfo);
    }

    void opened(long fileInfo) {
        fuse.fuse_reply_open(answering(), fileInfo);
    }

    void written(long bytes) {
        fuse.fuse_reply_write(answering(), bytes);
    }

    void read(OpenFile file, long offset, long bytes, boolean intoPages) throws FsException {
        long buffer = scratch.buffer(bytes);
        int length = data(file).read(offset, NativeMemory.buffer(buffer, bytes), intoPages);
        fuse.fuse_reply_buf(answering(), buffer, length);
    }

    void bytes(ByteString bytes) {
        long buffer = scratch.buffer(bytes.size());
        bytes.copyTo(NativeMemory.buffer(buffer, bytes.size()));
        fuse.fuse_reply_buf(answering(), buffer, bytes.size());
    }

    /** A buffer size ({@code room}) of zero asks only for the value's size. */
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

    private long newEntry(long parent, Stat stat, boolean made) throws FsException {
        Timeouts timeouts = core.cache().entry(caller, inodes.handle(parent).getInode(), stat, made);
        inodes.remember(stat);
        return filled(made ? shown(stat, core.cache().sizeForLateAnswer(caller, stat)) : shown(stat), timeouts);
    }

    private long filled(Attributes attributes, Timeouts timeouts) {
        long inode = attributes.getHandle().getInode();
        return scratch.entry(inode, core.export().generation(inode), attributes, timeouts);
    }

    private void replyAttributes(Attributes attributes, Timeouts timeouts) {
        long filled = Scratch.statOf(filled(attributes, timeouts));
        fuse.fuse_reply_attr(answering(), filled, Scratch.seconds(timeouts.attributes()));
    }

    private Attributes shown(Stat stat, long size) {
        return size == stat.size()
                ? shown(stat)
                : shown(stat).toBuilder().setSize(size).build();
    }

    /** Programs such as tar take a file without blocks to be one hole, and do not read it. */
    private Attributes shown(Stat stat) {
        Attributes attributes = stat.attributes();
        return attributes.getAllocated() == 0 && stat.size() > 0 && core.cache().mayHaveDirtyPages(stat.inode())
                ? attributes.toBuilder().setAllocated(1).build()
                : attributes;
    }

    private long answering() {
        answered = true;
        if (call != null) {
            call.close();
        }
        return address;
    }

    private final class Entries implements Listing.Sink {
        /** A READDIRPLUS reply is kept small, since its first entries' cache timeouts run while the kernel reads the rest. */
        private static final long MAX_PLUS_BYTES = 32 << 10;

        final long buffer;
        long used;
        private final long directory;
        private final long inode;
        private final long room;
        private final boolean plus;

        Entries(long directory, long room, boolean plus) {
            this.directory = directory;
            inode = inodes.handle(directory).getInode();
            this.room = plus ? Math.min(room, MAX_PLUS_BYTES) : room;
            this.plus = plus;
            buffer = scratch.buffer(this.room);
        }

        @Override
        public boolean add(DirectoryEntry listed, long next) {
            Stat current = listed.stat();
            Timeouts timeouts = current == null ? null : core.cache().listed(caller, inode, current);
            Stat stat = timeouts == null ? null : current;
            long entry = stat != null && timeouts != null
                    ? filled(shown(stat), timeouts)
                    : scratch.bareEntry(listed.inode(), listed.type());
            byte[] name = NativeText.terminated(listed.name());
            long bytes = plus
                    ? fuse.fuse_add_direntry_plus(address, buffer + used, room - used, name, entry, next)
                    : fuse.fuse_add_direntry(address, buffer + used, room - used, name, Scratch.statOf(entry), next);
            if (bytes > room - used) {
                if (stat != null) {
                    core.cache().forget(stat.inode(), 1);
                }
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
