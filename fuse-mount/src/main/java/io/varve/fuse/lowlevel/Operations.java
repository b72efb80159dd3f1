package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;
import static io.varve.fuse.libc.NativeMemory.string;

import com.google.protobuf.ByteString;
import io.varve.client.model.Stat;
import io.varve.fuse.core.Core;
import io.varve.fuse.core.Export;
import io.varve.fuse.core.FileLocks;
import io.varve.fuse.core.Namespace;
import io.varve.fuse.core.OpenFile;
import io.varve.fuse.core.OpenFiles;
import io.varve.fuse.core.Xattrs;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.Structs;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.SetAttributes;
import java.nio.ByteBuffer;
import ru.serce.jnrfuse.struct.FileStat;
import ru.serce.jnrfuse.struct.Flock;

/** Translates libfuse 3's low-level operations into calls of the core. */
final class Operations {
    private static final int SET_MODE = 1;
    private static final int SET_UID = 1 << 1;
    private static final int SET_GID = 1 << 2;
    private static final int SET_SIZE = 1 << 3;
    private static final int SET_ATIME = 1 << 4;
    private static final int SET_MTIME = 1 << 5;
    private static final int SET_ATIME_NOW = 1 << 7;
    private static final int SET_MTIME_NOW = 1 << 8;
    /** A struct fuse_forget_data is a node and a count. */
    private static final long FORGET_BYTES = 16;

    private static final ByteString ACL_PREFIX = ByteString.copyFromUtf8("system.posix_acl_");

    private final LibFuse3 fuse;
    private final Core core;
    private final KnownInodes inodes;
    private final OperationTable table;

    private Operations(LibFuse3 fuse, Core core, DirectoryPlaces places) {
        this.fuse = fuse;
        this.core = core;
        KnownInodes known = new KnownInodes(core.names().root(), places);
        inodes = known;
        table = new OperationTable(request -> new Request(fuse, core, known, request));
    }

    static OperationTable table(LibFuse3 fuse, Core core, DirectoryPlaces places) {
        Operations operations = new Operations(fuse, core, places);
        operations.addNames();
        operations.addForgetting();
        operations.addAttributes();
        operations.addDirectories();
        operations.addOpening();
        operations.addData();
        operations.addLocks();
        return operations.table;
    }

    private void addNames() {
        table.on(Slot.LOOKUP, this::lookup);
        table.on(Slot.MKNOD, this::make);
        table.on(Slot.MKDIR, (request, parent, name, mode) -> make(request, parent, name, Modes.DIRECTORY | mode, 0));
        table.on(
                Slot.SYMLINK,
                (request, target, parent, name) -> request.entry(
                        place(parent, name), request.fs().symlink(handle(parent), string(name), string(target)), true));
        table.on(
                Slot.LINK,
                (request, node, parent, name) -> request.entry(
                        place(parent, name), request.fs().link(handle(node), handle(parent), string(name)), true));
        table.on(
                Slot.UNLINK,
                (request, parent, name) -> core.cache()
                        .unlinked(request.caller(), core.names().unlink(request.call(), handle(parent), string(name))));
        table.on(
                Slot.RMDIR,
                (request, parent, name) -> core.names().removeDirectory(request.call(), handle(parent), string(name)));
        table.on(Slot.RENAME, this::rename);
    }

    private void addForgetting() {
        table.onRaw(Slot.FORGET, (request, node, lookups, c, d, e) -> {
            forget(node, lookups);
            fuse.fuse_reply_none(request);
        });
        table.onRaw(Slot.FORGET_MULTI, (request, count, items, c, d, e) -> {
            for (long item = items; item < items + count * FORGET_BYTES; item += FORGET_BYTES) {
                forget(IO.getLong(item), IO.getLong(item + Long.BYTES));
            }
            fuse.fuse_reply_none(request);
        });
    }

    private void addAttributes() {
        // The kernel names an open file when it asks on behalf of read(2) or lseek(2).
        table.on(
                Slot.GETATTR,
                (request, node, info) -> request.attributes(stat(request, node), info == 0 ? null : file(info)));
        table.on(Slot.SETATTR, this::setAttributes);
        table.on(
                Slot.READLINK,
                (request, node) ->
                        request.bytes(stat(request, node).attributes().getSymlinkTarget()));
        table.on(Slot.STATFS, (request, node) -> request.space(request.fs().space(handle(node))));
        table.on(Slot.GETXATTR, this::getXattr);
        table.on(
                Slot.LISTXATTR,
                (request, node, room) -> request.xattr(Xattrs.list(request.call(), handle(node), room), room));
        table.on(
                Slot.SETXATTR,
                (request, node, name, value, bytes, flags) -> Xattrs.set(
                        request.call(), handle(node), string(name), NativeMemory.buffer(value, bytes), (int) flags));
        table.on(Slot.REMOVEXATTR, (request, node, name) -> Xattrs.remove(request.call(), handle(node), string(name)));
    }

    private void addDirectories() {
        table.on(Slot.OPENDIR, (request, node, info) -> {
            FileInfo.setHandle(info, core.listings().open(stat(request, node)));
            request.opened(info);
        });
        table.on(
                Slot.READDIR,
                (request, node, room, position, info) ->
                        request.list(node, FileInfo.handle(info), position, room, false));
        table.on(
                Slot.READDIRPLUS,
                (request, node, room, position, info) ->
                        request.list(node, FileInfo.handle(info), position, room, true));
        table.on(
                Slot.FSYNCDIR,
                (request, node, dataOnly, info) -> core.listings().sync(request.call(), FileInfo.handle(info)));
        table.on(Slot.RELEASEDIR, (request, node, info) -> core.listings().release(FileInfo.handle(info)));
    }

    private void addOpening() {
        table.on(Slot.OPEN, this::open);
        table.on(Slot.CREATE, this::create);
        table.on(
                Slot.FLUSH,
                (request, node, info) -> core.files().flush(FileInfo.handle(info), FileInfo.lockOwner(info)));
        table.on(Slot.RELEASE, (request, node, info) -> release(request, file(info)));
    }

    private void addData() {
        table.on(
                Slot.READ,
                (request, node, bytes, offset, info) ->
                        request.read(file(info), offset, bytes, FileInfo.usesPages(info)));
        table.on(Slot.WRITE, this::write);
        table.on(Slot.FSYNC, (request, node, dataOnly, info) -> file(info).sync());
        table.on(
                Slot.FALLOCATE,
                (request, node, mode, offset, length, info) ->
                        request.data(file(info)).fallocate((int) mode, offset, length));
        table.on(
                Slot.LSEEK,
                (request, node, offset, whence, info) ->
                        request.offset(request.data(file(info)).seek(offset, (int) whence)));
        table.install(
                Slot.COPY_FILE_RANGE,
                LibFuse3.CopyCallback.class,
                (raw, source, from, sourceInfo, target, to, targetInfo, length, flags) -> table.serve(
                        raw,
                        request -> request.written(
                                request.data(file(targetInfo)).cloneFrom(file(sourceInfo), from, to, length))));
    }

    private void addLocks() {
        table.on(Slot.FLOCK, (request, node, info, operation) -> {
            Lock wanted = FileLocks.flock(file(info), (int) operation);
            setLock(request, file(info), wanted, FileLocks.waits((int) operation));
        });
        table.on(
                Slot.SETLK,
                (request, node, info, flock, wait) -> setLock(request, file(info), lock(flock, info), (int) wait != 0));
        table.on(Slot.GETLK, (request, node, info, flock) -> {
            Structs.fill(Flock.of(NativeMemory.pointer(flock)), core.locks().test(file(info), lock(flock, info)));
            request.lock(flock);
        });
    }

    private void setLock(Request request, OpenFile file, Lock wanted, boolean wait) throws FsException {
        // Asking for a shared lock can give up an exclusive one.
        if (wanted.getKind() != Lock.Kind.EXCLUSIVE) {
            request.data(file).beforeUnlocking();
        }
        core.locks().set(request.call(), file, wanted, wait);
        if (wanted.getKind() != Lock.Kind.UNLOCK) {
            request.data(file).afterLocking();
        }
    }

    private void lookup(Request request, long parent, long name) throws FsException {
        DirectoryPlaces.Place place = place(parent, name);
        if (Export.isByHandle(place.name())) {
            request.entryWithoutName(core.export().find(request.fs(), handle(parent), place.name()));
            return;
        }
        Stat found = request.fs().find(handle(parent), place.name());
        if (found == null) {
            request.refuse(Code.ENOENT_VALUE);
        } else {
            request.entry(place, found, false);
        }
    }

    private void getXattr(Request request, long node, long nameAddress, long room) throws FsException {
        ByteString name = string(nameAddress);
        if (name.startsWith(ACL_PREFIX)) {
            core.cache().beforeGivingAcl(handle(node).getInode(), () -> stat(request, node));
        }
        ByteString value = Xattrs.get(request.call(), handle(node), name, room);
        if (value == null) {
            request.refuse(Xattrs.errnoOfAbsent(request.call(), name));
        } else {
            request.xattr(value, room);
        }
    }

    private void make(Request request, long parent, long name, long mode, long device) throws FsException {
        DirectoryPlaces.Place place = place(parent, name);
        request.entry(
                place, request.fs().make(handle(parent), place.name(), (int) mode, request.umask(), device), true);
    }

    private void rename(Request request, long from, long oldName, long to, long newName, long flags)
            throws FsException {
        Stat replaced = core.names()
                .rename(request.call(), handle(from), string(oldName), handle(to), string(newName), (int) flags);
        inodes.places().renamed(place(from, oldName), place(to, newName), (int) flags == Namespace.RENAME_EXCHANGE);
        core.cache().renamed(handle(from).getInode(), handle(to).getInode());
        if ((int) flags == Namespace.RENAME_EXCHANGE) {
            core.cache().renamed(handle(to).getInode(), handle(from).getInode());
        }
        core.cache().unlinked(request.caller(), replaced);
    }

    private void open(Request request, long node, long info) throws FsException {
        boolean kernelHasChecked = isCheckedByKernel(request.fs().stat(handle(node)));
        OpenFile file = core.files()
                .open(
                        request.call().fsToOpen(kernelHasChecked),
                        handle(node),
                        FileInfo.flags(info),
                        request.caller().isSeen());
        describe(request, file, info);
        request.opened(info);
    }

    /** The kernel may have gone by an ACL or a mode that has just been changed. */
    private boolean isCheckedByKernel(Stat file) {
        return !file.attributes().getHasXattrs() && core.cache().kernelHasPermissionsOf(file);
    }

    private void describe(Request request, OpenFile file, long info) throws FsException {
        try {
            core.cache().opened(request.caller(), file.statAtOpen(), file::stat, file.access());
        } catch (FsException e) {
            core.files().release(request.call(), file.id());
            throw e;
        }
        FileInfo.describe(info, file);
    }

    private void release(Request request, OpenFile file) throws FsException {
        core.cache().closed(file.handle().getInode(), file.access());
        core.files().release(request.call(), file.id());
    }

    private void create(Request request, long parent, long name, long mode, long info) throws FsException {
        OpenFiles.Created created = core.files()
                .create(
                        request.call(),
                        handle(parent),
                        string(name),
                        (int) mode,
                        request.umask(),
                        FileInfo.flags(info),
                        request.caller().isSeen());
        if (created.stat().size() < created.file().statAtOpen().size()) {
            // Another host made the file first, and it has been truncated without the kernel's knowledge.
            core.cache().stale(created.stat().inode());
        }
        describe(request, created.file(), info);
        try {
            request.created(parent, created.stat(), info);
        } catch (FsException e) {
            release(request, created.file());
            throw e;
        }
    }

    private void write(Request request, long node, long data, long bytes, long offset, long info) throws FsException {
        ByteBuffer source = NativeMemory.buffer(data, bytes);
        OpenFile file = file(info);
        try {
            if (FileInfo.isWriteBack(info)) {
                request.data(file).writeBack(request.call(), offset, source);
            } else {
                request.data(file)
                        .write(request.call(), offset, source, FileInfo.flags(info), FileInfo.usesPages(info));
            }
        } catch (FsException | RuntimeException | Error e) {
            // The kernel put the bytes into its pages before it asked, and may keep them though they were refused.
            core.cache().stale(file.handle().getInode());
            throw e;
        }
        request.written(bytes);
    }

    private void setAttributes(Request request, long node, long values, long which, long info) throws FsException {
        FileStat wanted = FileStat.of(NativeMemory.pointer(values));
        SetAttributes.Builder change = SetAttributes.newBuilder()
                .setInode(info != 0 && (which & SET_SIZE) != 0 ? file(info).handle() : handle(node))
                .setAtimeNow((which & SET_ATIME_NOW) != 0)
                .setMtimeNow((which & SET_MTIME_NOW) != 0);
        if ((which & SET_MODE) != 0) {
            change.setMode(wanted.st_mode.intValue() & Modes.PERMISSIONS);
        }
        if ((which & SET_UID) != 0) {
            change.setUid(wanted.st_uid.intValue());
        }
        if ((which & SET_GID) != 0) {
            change.setGid(wanted.st_gid.intValue());
        }
        if ((which & SET_SIZE) != 0) {
            change.setSize(wanted.st_size.longValue());
        }
        if ((which & (SET_ATIME | SET_ATIME_NOW)) == SET_ATIME) {
            change.setAtimeNanos(Structs.nanos(wanted.st_atim));
        }
        if ((which & (SET_MTIME | SET_MTIME_NOW)) == SET_MTIME) {
            change.setMtimeNanos(Structs.nanos(wanted.st_mtim));
        }
        if (change.hasSize()) {
            core.cache().pages(node).beforeTruncating(request.caller());
        }
        request.changedAttributes(request.fs().setAttributes(change.build()), change.hasSize());
    }

    private void forget(long node, long lookups) {
        inodes.forget(node, lookups);
        core.names().forget(node);
        core.cache().forget(node, lookups);
    }

    private Stat stat(Request request, long node) throws FsException {
        return core.names().stat(request.call(), handle(node));
    }

    private Handle handle(long node) {
        return inodes.handle(node);
    }

    private OpenFile file(long info) throws FsException {
        return core.files().get(FileInfo.handle(info));
    }

    private static DirectoryPlaces.Place place(long parent, long name) {
        return new DirectoryPlaces.Place(parent, string(name));
    }

    private static Lock lock(long flock, long info) {
        return Structs.lock(Flock.of(NativeMemory.pointer(flock)), FileInfo.lockOwner(info));
    }
}
