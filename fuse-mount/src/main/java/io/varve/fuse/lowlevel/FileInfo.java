package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import io.varve.fuse.core.OpenFile;

/**
 * Accessors for a struct fuse_file_info. Only its first three flag bits are used: the others moved in libfuse 3.14.1,
 * and back in 3.17.
 */
final class FileInfo {
    private static final int BITS = 4;
    private static final int HANDLE = 16;
    private static final int LOCK_OWNER = 24;
    private static final int WRITE_BACK = 1;
    private static final int DIRECT_IO = 1 << 1;
    private static final int KEEP_CACHE = 1 << 2;

    private FileInfo() {}

    static int flags(long info) {
        return IO.getInt(info);
    }

    static boolean isWriteBack(long info) {
        return (IO.getInt(info + BITS) & WRITE_BACK) != 0;
    }

    /** The kernel sets a lock owner only in a read or write that bypasses the page cache. */
    static boolean usesPages(long info) {
        return lockOwner(info) == 0;
    }

    static long handle(long info) {
        return IO.getLong(info + HANDLE);
    }

    static long lockOwner(long info) {
        return IO.getLong(info + LOCK_OWNER);
    }

    static void setHandle(long info, long handle) {
        IO.putLong(info + HANDLE, handle);
    }

    static void describe(long info, OpenFile file) {
        setHandle(info, file.id());
        IO.putInt(info + BITS, (file.isDirect() ? DIRECT_IO : 0) | KEEP_CACHE);
    }
}
