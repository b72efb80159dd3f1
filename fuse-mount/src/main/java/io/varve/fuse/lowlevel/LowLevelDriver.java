package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import io.varve.fuse.core.Core;
import io.varve.fuse.core.Driver;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.NativeText;
import io.varve.protocol.error.FsException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import jnr.ffi.LibraryLoader;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The driver for libfuse 3's low-level API, which works on inodes and lets the kernel cache. */
public final class LowLevelDriver implements Driver {
    /** The most that the kernel moves in one read or write. */
    public static final int MAX_IO_BYTES = 1 << 20;

    private static final List<String> SONAMES = List.of("libfuse3.so.4", "libfuse3.so.3");
    private static final int ARGS_BYTES = 24;
    private static final int MAX_BACKGROUND_CALLS = 64;

    /** The fields of a struct fuse_conn_info. */
    private static final int MAX_WRITE = 8;

    private static final int MAX_READAHEAD = 16;
    private static final int CAPABLE = 20;
    private static final int WANT = 24;
    private static final int MAX_BACKGROUND = 28;

    private static final int ASYNC_READ = 1;
    private static final int POSIX_LOCKS = 1 << 1;
    private static final int EXPORT_SUPPORT = 1 << 4;
    private static final int DONT_MASK = 1 << 6;
    private static final int FLOCK_LOCKS = 1 << 10;
    private static final int AUTO_INVAL_DATA = 1 << 12;
    private static final int READDIRPLUS = 1 << 13;
    private static final int READDIRPLUS_AUTO = 1 << 14;
    private static final int PARALLEL_DIROPS = 1 << 18;
    private static final int POSIX_ACL = 1 << 19;
    private static final int CACHE_SYMLINKS = 1 << 23;
    /**
     * Without ATOMIC_O_TRUNC and HANDLE_KILLPRIV, the kernel truncates and clears set-id bits with separate requests.
     * Without ASYNC_DIO, it sends the parts of an O_DIRECT write in order, so the file's size never covers a part that
     * has not arrived.
     */
    private static final int WANTED = ASYNC_READ
            | POSIX_LOCKS
            | DONT_MASK
            | FLOCK_LOCKS
            | AUTO_INVAL_DATA
            | READDIRPLUS
            | READDIRPLUS_AUTO
            | PARALLEL_DIROPS
            | POSIX_ACL
            | CACHE_SYMLINKS;

    private final LibFuse3 fuse;

    private LowLevelDriver(LibFuse3 fuse) {
        this.fuse = fuse;
    }

    /** Null where libfuse 3 is not installed. */
    public static @Nullable Driver load() {
        for (String soname : SONAMES) {
            try {
                return new LowLevelDriver(
                        LibraryLoader.create(LibFuse3.class).failImmediately().load(soname));
            } catch (UnsatisfiedLinkError e) {
                LoggerFactory.getLogger(LowLevelDriver.class).debug("There is no {}", soname);
            }
        }
        return null;
    }

    @Override
    public String fusermount() {
        return "fusermount3";
    }

    @Override
    public CompletableFuture<Void> mount(Core core, Path mountPoint, String options) throws FsException {
        CompletableFuture<Void> greeted = new CompletableFuture<>();
        CompletableFuture<Notifications> mounted = new CompletableFuture<>();
        OperationTable operations = Operations.table(
                fuse,
                core,
                new DirectoryPlaces(core.cache(), place -> mounted.join().removeEntry(place)));
        operations.onRaw(Slot.INIT, (userData, connection, b, c, d, e) -> {
            negotiate(connection, WANTED | (core.export().isPossible() ? EXPORT_SUPPORT : 0));
            greeted.complete(null);
        });
        long session = newSession(operations, options);
        if (session == 0 || fuse.fuse_session_mount(session, NativeText.terminated(mountPoint.toString())) != 0) {
            destroy(session, operations);
            throw Driver.refused(mountPoint);
        }
        Notifications notifications =
                new Notifications(fuse, session, core.names().root().getInode());
        mounted.complete(notifications);
        core.cache().useWith(notifications);
        Workers workers = new Workers(fuse, session);
        workers.finished().thenRun(notifications::close).thenRun(() -> destroy(session, operations));
        workers.addReader();
        return Driver.awaitGreeting(greeted, workers.disconnected(), mountPoint);
    }

    private long newSession(OperationTable operations, String options) {
        long args = NativeMemory.allocate(ARGS_BYTES);
        try {
            for (String argument : List.of("varve", "-o", options)) {
                fuse.fuse_opt_add_arg(args, NativeText.terminated(argument));
            }
            return fuse.fuse_session_new(args, operations.address(), Slot.TABLE_BYTES, 0);
        } finally {
            fuse.fuse_opt_free_args(args);
            IO.freeMemory(args);
        }
    }

    private static void negotiate(long connection, int wanted) {
        IO.putInt(connection + WANT, wanted & IO.getInt(connection + CAPABLE));
        IO.putInt(connection + MAX_WRITE, (int)
                Math.min(MAX_IO_BYTES, Integer.toUnsignedLong(IO.getInt(connection + MAX_WRITE))));
        IO.putInt(connection + MAX_READAHEAD, Integer.MAX_VALUE);
        IO.putInt(connection + MAX_BACKGROUND, MAX_BACKGROUND_CALLS);
    }

    private void destroy(long session, OperationTable operations) {
        if (session != 0) {
            fuse.fuse_session_destroy(session);
        }
        IO.freeMemory(operations.address());
    }
}
