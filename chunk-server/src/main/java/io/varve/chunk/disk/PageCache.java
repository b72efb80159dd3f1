package io.varve.chunk.disk;

import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.function.IntConsumer;
import jnr.ffi.LibraryLoader;

/** Hints to the kernel that Java has no call for. Nothing depends on their success. */
public final class PageCache {
    private static final int O_RDONLY_CLOEXEC = 0x80000;
    private static final int SYNC_FILE_RANGE_WRITE = 2;
    private static final int POSIX_FADV_DONTNEED = 4;
    private static final Libc LIBC = LibraryLoader.create(Libc.class).load("c");

    /** Public for jnr-ffi. */
    public interface Libc {
        int open(String path, int flags);

        int close(int descriptor);

        int sync_file_range(int descriptor, long position, long length, int flags);

        int posix_fadvise(int descriptor, long position, long length, int advice);
    }

    private PageCache() {}

    /** Does not wait, and leaves any error for the next sync to report. */
    public static void startWriting(Path file, long from, long to) {
        withDescriptor(file, descriptor -> LIBC.sync_file_range(descriptor, from, to - from, SYNC_FILE_RANGE_WRITE));
    }

    /** Makes the next read of the file come from the disk. */
    public static void evict(Path file) {
        withDescriptor(file, descriptor -> LIBC.posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED));
    }

    private static void withDescriptor(Path file, IntConsumer hint) {
        if (!file.getFileSystem().equals(FileSystems.getDefault())) {
            return;
        }
        int descriptor = LIBC.open(file.toString(), O_RDONLY_CLOEXEC);
        if (descriptor >= 0) {
            hint.accept(descriptor);
            LIBC.close(descriptor);
        }
    }
}
