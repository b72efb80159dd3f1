package io.varve.fuse.path;

import static io.varve.fuse.path.PathResolver.bytes;
import static io.varve.fuse.path.PathResolver.name;

import com.google.protobuf.ByteString;
import io.varve.client.model.Stat;
import io.varve.fuse.core.Call;
import io.varve.fuse.core.Core;
import io.varve.fuse.core.FileLocks;
import io.varve.fuse.core.OpenFile;
import io.varve.fuse.core.OpenFiles;
import io.varve.fuse.core.Xattrs;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.NativeText;
import io.varve.fuse.libc.Structs;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import java.nio.ByteBuffer;
import java.util.function.BooleanSupplier;
import jnr.ffi.Pointer;
import jnr.ffi.Struct;
import org.jspecify.annotations.Nullable;
import ru.serce.jnrfuse.FuseCallbacks;
import ru.serce.jnrfuse.FuseFillDir;
import ru.serce.jnrfuse.FuseStubFS;
import ru.serce.jnrfuse.struct.FileStat;
import ru.serce.jnrfuse.struct.Flock;
import ru.serce.jnrfuse.struct.FuseContext;
import ru.serce.jnrfuse.struct.FuseFileInfo;
import ru.serce.jnrfuse.struct.Statvfs;
import ru.serce.jnrfuse.struct.Timespec;

/** Translates jnr-fuse's operations into calls of the core. Those on an open file or directory are given no path. */
final class PathOperations extends FuseStubFS {
    /** Where struct fuse_operations has its flags: nullpath_ok, nopath and utime_omit_ok. */
    private static final int FLAGS = 38 * Long.BYTES;

    private static final int ALL_FLAGS = 0b111;

    /** Where it has fsyncdir, for which jnr-fuse's own callback lacks an argument. */
    private static final int FSYNCDIR = 28 * Long.BYTES;

    /** Where struct fuse_conn_info has the capabilities that are wanted. */
    private static final int WANT = 24;

    private static final int DONT_MASK = 1 << 6;
    private static final int F_GETLK = 5;
    private static final int F_SETLKW = 7;
    private static final long UTIME_NOW = (1 << 30) - 1;
    private static final long UTIME_OMIT = (1 << 30) - 2;
    private static final int UNCHANGED_ID = -1;

    private final Core core;
    private final PathResolver paths;
    private final BooleanSupplier interrupted;
    private final Runnable onGreeting;

    /** A field, since the native closure lives only as long as this does. */
    private final FuseCallbacks.FsyncCallback syncDirectory = this::syncDirectory;

    private interface Action {
        void run(Call call) throws FsException;
    }

    private interface Counting {
        int run(Call call) throws FsException;
    }

    /** {@code interrupted} reports on the request that the calling thread is serving. */
    PathOperations(Core core, BooleanSupplier interrupted, Runnable onGreeting) {
        this.core = core;
        this.interrupted = interrupted;
        this.onGreeting = onGreeting;
        paths = new PathResolver(core.ownFs(), core.names().root());
    }

    /**
     * Serves until unmounted. It bypasses jnr-fuse's mount(), whose shutdown hook would unmount before {@code Mount}
     * has flushed.
     */
    int serve(String... arguments) {
        Struct.getMemory(fuseOperations).putInt(FLAGS, ALL_FLAGS);
        Struct.getMemory(fuseOperations)
                .putPointer(
                        FSYNCDIR,
                        jnr.ffi.Runtime.getSystemRuntime()
                                .getClosureManager()
                                .getClosurePointer(FuseCallbacks.FsyncCallback.class, syncDirectory));
        return libFuse.fuse_main_real(arguments.length, arguments, fuseOperations, Struct.size(fuseOperations), null);
    }

    @Override
    public @Nullable Pointer init(Pointer connection) {
        connection.putInt(WANT, connection.getInt(WANT) | DONT_MASK);
        onGreeting.run();
        return null;
    }

    @Override
    public int getattr(String path, FileStat stat) {
        return run(call -> Structs.fill(stat, paths.lookup(call, path).attributes()));
    }

    @Override
    public int fgetattr(String path, FileStat stat, FuseFileInfo info) {
        return run(
                call -> Structs.fill(stat, call.fs().stat(file(info).handle()).attributes()));
    }

    @Override
    public int readlink(String path, Pointer buffer, long room) {
        return run(call -> {
            ByteString target = paths.stat(path).attributes().getSymlinkTarget();
            byte[] fitting = NativeText.terminated(target.substring(0, (int) Math.min(target.size(), room - 1)));
            buffer.put(0, fitting, 0, fitting.length);
        });
    }

    @Override
    public int mknod(String path, long mode, long device) {
        return run(call -> call.fs().make(paths.parent(path), name(path), (int) mode, umask(), device));
    }

    @Override
    public int mkdir(String path, long mode) {
        return mknod(path, Modes.DIRECTORY | mode, 0);
    }

    @Override
    public int symlink(String target, String path) {
        return run(call -> call.fs().symlink(paths.parent(path), name(path), bytes(target)));
    }

    @Override
    public int link(String existing, String path) {
        return run(call -> call.fs().link(paths.handle(existing), paths.parent(path), name(path)));
    }

    @Override
    public int unlink(String path) {
        return run(call -> call.fs().unlink(paths.parent(path), name(path)));
    }

    @Override
    public int rmdir(String path) {
        return run(call -> call.fs().removeDirectory(paths.parent(path), name(path)));
    }

    @Override
    public int rename(String from, String to) {
        return run(call ->
                call.fs().rename(paths.parent(from), name(from), paths.parent(to), name(to), Rename.Mode.REPLACE));
    }

    @Override
    public int chmod(String path, long mode) {
        return change(path, SetAttributes.newBuilder().setMode((int) mode & Modes.PERMISSIONS));
    }

    @Override
    public int chown(String path, long uid, long gid) {
        SetAttributes.Builder change = SetAttributes.newBuilder();
        if ((int) uid != UNCHANGED_ID) {
            change.setUid((int) uid);
        }
        if ((int) gid != UNCHANGED_ID) {
            change.setGid((int) gid);
        }
        return change(path, change);
    }

    @Override
    public int truncate(String path, long size) {
        return change(path, SetAttributes.newBuilder().setSize(size));
    }

    @Override
    public int ftruncate(String path, long size, FuseFileInfo info) {
        return run(call -> call.fs()
                .setAttributes(SetAttributes.newBuilder()
                        .setInode(file(info).handle())
                        .setSize(size)
                        .build()));
    }

    @Override
    public int utimens(String path, Timespec[] times) {
        long atime = times[0].tv_nsec.longValue();
        long mtime = times[1].tv_nsec.longValue();
        SetAttributes.Builder change =
                SetAttributes.newBuilder().setAtimeNow(atime == UTIME_NOW).setMtimeNow(mtime == UTIME_NOW);
        if (atime != UTIME_NOW && atime != UTIME_OMIT) {
            change.setAtimeNanos(Structs.nanos(times[0]));
        }
        if (mtime != UTIME_NOW && mtime != UTIME_OMIT) {
            change.setMtimeNanos(Structs.nanos(times[1]));
        }
        return change(path, change);
    }

    @Override
    public int statfs(String path, Statvfs statvfs) {
        return run(
                call -> Structs.fill(statvfs, call.fs().space(paths.stat(path).handle())));
    }

    @Override
    public int getxattr(String path, String name, Pointer buffer, long room) {
        return count(call -> {
            Handle inode = paths.handle(path);
            ByteString value = Xattrs.get(call, inode, bytes(name), room);
            return value == null ? -Xattrs.errnoOfAbsent(call, bytes(name)) : copyOut(value, buffer, room);
        });
    }

    @Override
    public int listxattr(String path, Pointer buffer, long room) {
        return count(call -> copyOut(Xattrs.list(call, paths.handle(path), room), buffer, room));
    }

    @Override
    public int setxattr(String path, String name, Pointer value, long size, int flags) {
        return run(call -> Xattrs.set(call, paths.handle(path), bytes(name), view(value, size), flags));
    }

    @Override
    public int removexattr(String path, String name) {
        return run(call -> Xattrs.remove(call, paths.handle(path), bytes(name)));
    }

    @Override
    public int opendir(String path, FuseFileInfo info) {
        return run(call -> info.fh.set(core.listings().open(paths.stat(path))));
    }

    @Override
    public int readdir(String path, Pointer buffer, FuseFillDir filler, long position, FuseFileInfo info) {
        FileStat stat = new FileStat(jnr.ffi.Runtime.getSystemRuntime());
        return run(call -> core.listings().read(call, info.fh.get(), position, false, (entry, next) -> {
            stat.st_ino.set(entry.inode());
            stat.st_mode.set(entry.type());
            ByteBuffer name = ByteBuffer.wrap(NativeText.terminated(entry.name()));
            return filler.apply(buffer, name, Struct.getMemory(stat), next) == 0;
        }));
    }

    @Override
    public int releasedir(String path, FuseFileInfo info) {
        return run(call -> core.listings().release(info.fh.get()));
    }

    @Override
    public int open(String path, FuseFileInfo info) {
        return run(call -> {
            Stat file = paths.stat(path);
            // The kernel checked the inode that had this path a moment ago, which need not be this one.
            info.fh.set(core.files()
                    .open(call.fsToOpen(false), file.handle(), info.flags.get(), /* mayCache= */ false)
                    .id());
        });
    }

    @Override
    public int create(String path, long mode, FuseFileInfo info) {
        return run(call -> {
            OpenFiles.Created created = core.files()
                    .create(
                            call,
                            paths.parent(path),
                            name(path),
                            (int) mode,
                            umask(),
                            info.flags.get(),
                            /* mayCache= */ false);
            info.fh.set(created.file().id());
        });
    }

    @Override
    public int read(String path, Pointer buffer, long size, long offset, FuseFileInfo info) {
        return count(call -> file(info).read(offset, view(buffer, size)));
    }

    @Override
    public int write(String path, Pointer buffer, long size, long offset, FuseFileInfo info) {
        return count(call -> {
            file(info).write(call, offset, view(buffer, size), info.flags.get());
            return (int) size;
        });
    }

    @Override
    public int fallocate(String path, int mode, long offset, long length, FuseFileInfo info) {
        return run(call -> file(info).fallocate(mode, offset, length));
    }

    @Override
    public int fsync(String path, int dataOnly, FuseFileInfo info) {
        return run(call -> file(info).sync());
    }

    @Override
    public int flush(String path, FuseFileInfo info) {
        return run(call -> core.files().flush(info.fh.get(), info.lock_owner.get()));
    }

    @Override
    public int release(String path, FuseFileInfo info) {
        return run(call -> core.files().release(call, info.fh.get()));
    }

    @Override
    public int flock(String path, FuseFileInfo info, int operation) {
        return run(call ->
                core.locks().set(call, file(info), FileLocks.flock(file(info), operation), FileLocks.waits(operation)));
    }

    @Override
    public int lock(String path, FuseFileInfo info, int command, Flock flock) {
        return run(call -> {
            Lock wanted = Structs.lock(flock, info.lock_owner.get());
            if (command == F_GETLK) {
                Structs.fill(flock, core.locks().test(file(info), wanted));
            } else {
                core.locks().set(call, file(info), wanted, command == F_SETLKW);
            }
        });
    }

    private int change(String path, SetAttributes.Builder change) {
        return run(call ->
                call.fs().setAttributes(change.setInode(paths.handle(path)).build()));
    }

    private int syncDirectory(String path, int dataOnly, Pointer info) {
        return run(call -> core.listings().sync(call, FuseFileInfo.of(info).fh.get()));
    }

    private int run(Action action) {
        return count(call -> {
            action.run(call);
            return 0;
        });
    }

    private int count(Counting action) {
        FuseContext context = getContext();
        Thread server = Thread.currentThread();
        BooleanSupplier signalled = () -> server.equals(Thread.currentThread()) && interrupted.getAsBoolean();
        try (Call call =
                core.calls().begin(context.uid.intValue(), context.gid.intValue(), context.pid.intValue(), signalled)) {
            return action.run(call);
        } catch (FsException | RuntimeException | Error e) {
            return -core.calls().errnoOf(e);
        }
    }

    private OpenFile file(FuseFileInfo info) throws FsException {
        return core.files().get(info.fh.get());
    }

    private int umask() {
        return getContext().umask.intValue();
    }

    private static int copyOut(ByteString value, Pointer buffer, long room) {
        if (room != 0) {
            value.copyTo(view(buffer, room));
        }
        return value.size();
    }

    private static ByteBuffer view(Pointer memory, long size) {
        return NativeMemory.buffer(size == 0 ? 0 : memory.address(), size);
    }
}
