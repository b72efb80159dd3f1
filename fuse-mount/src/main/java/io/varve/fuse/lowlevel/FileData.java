package io.varve.fuse.lowlevel;

import com.google.common.collect.Range;
import com.google.common.math.LongMath;
import io.varve.fuse.cache.CachedWrites;
import io.varve.fuse.cache.FilePages;
import io.varve.fuse.cache.KernelCache;
import io.varve.fuse.cache.KernelThread;
import io.varve.fuse.core.Call;
import io.varve.fuse.core.OpenFile;
import io.varve.fuse.libc.Libc;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import java.nio.ByteBuffer;

/** Serves one request for an open file's data, and keeps the kernel's page cache consistent with it. */
final class FileData {
    private static final int PAGE_BYTES = Libc.INSTANCE.getpagesize();

    private final OpenFile file;
    private final KernelThread caller;
    private final KernelCache cache;
    private final FilePages pages;

    FileData(OpenFile file, KernelThread caller, KernelCache cache) {
        this.file = file;
        this.caller = caller;
        this.cache = cache;
        pages = cache.pages(file.handle().getInode());
    }

    int read(long offset, ByteBuffer target, boolean intoPages) throws FsException {
        if (!intoPages) {
            return file.read(offset, target);
        }
        Range<Long> asked = Range.closedOpen(offset, LongMath.saturatedAdd(offset, target.remaining()));
        while (true) {
            long kernelSize = pages.beforeRead(caller, asked);
            int length = file.read(offset, target.duplicate());
            if (length == target.remaining()
                    || pages.mayEndRead(caller, asked, offset + length, kernelSize, file::stat)) {
                return length;
            }
        }
    }

    void write(Call call, long offset, ByteBuffer source, int flags, boolean fromPages) throws FsException {
        int length = source.remaining();
        boolean lengthens = offset + length > pages.beginWrite();
        try {
            if (file.isDirect() || (!fromPages && lengthens)) {
                long at = file.write(call, offset, source, flags);
                if (!caller.isSeen()) {
                    // For a caller that /proc does not show, any signal would give EINTR, and a retry would write
                    // twice.
                    call.shield();
                }
                pages.wroteAround(caller, offset, at, length);
                return;
            }
            // This must not wait for an update of the pages: the kernel may hold the lock of one that the update would
            // drop. The pages under an O_DIRECT overwrite are dropped by the kernel.
            CachedWrites.Sink sink = bytes -> file.write(call, offset, bytes, flags);
            long at = fromPages
                    ? pages.cachedWrites().write(caller, offset, source, lengthens, sink)
                    : sink.write(source);
            pages.wrote(caller, offset + length);
            if (at != offset) {
                // Another host has appended, so the kernel's copy of these bytes is in the wrong place.
                cache.stale(file.handle().getInode());
            }
        } finally {
            pages.endWrite();
        }
    }

    /** Pages that a shared mapping has changed. */
    void writeBack(Call call, long offset, ByteBuffer source) throws FsException {
        pages.cachedWrites().writeBack(caller, offset, source, bytes -> {
            file.writeBack(call, offset, bytes);
            return offset;
        });
    }

    void fallocate(int mode, long offset, long length) throws FsException {
        pages.beginWrite();
        try {
            CachedWrites.Change<Boolean> change = () -> file.fallocate(mode, offset, length);
            if (OpenFile.zeroes(mode) ? pages.cachedWrites().zero(offset, length, change) : change.make()) {
                pages.wrote(caller, offset + length);
            }
        } finally {
            pages.endWrite();
        }
    }

    long cloneFrom(OpenFile source, long sourceOffset, long offset, long length) throws FsException {
        long size = pages.beginWrite();
        try {
            if (pages.isMappable()) {
                requireWholePages(
                        offset, offset + Math.min(length, source.stat().size() - sourceOffset), size);
            }
            long cloned = file.cloneFrom(source, sourceOffset, offset, length);
            if (cloned > 0) {
                pages.wroteAround(caller, offset, offset, cloned);
            }
            return cloned;
        } finally {
            pages.endWrite();
        }
    }

    /** SEEK_DATA and SEEK_HOLE. The kernel does not first write back dirty mapped pages, which may lie in a hole. */
    long seek(long offset, int whence) throws FsException {
        if (offset >= 0 && pages.mayHaveDirtyPages()) {
            Attributes now = file.stat().attributes();
            if (offset < now.getSize() && now.getAllocated() < now.getSize()) {
                pages.writeBack(offset);
            }
        }
        return file.seek(offset, whence);
    }

    /** A lock's new holder must find what the last one wrote, in mappings too. */
    void afterLocking() throws FsException {
        pages.catchUp(caller, file.stat());
        pages.lowerSize(caller);
    }

    void beforeUnlocking() throws FsException {
        pages.beforeUnlocking(caller);
    }

    /**
     * After a clone the kernel discards every page that it touched, with what a mapping has stored in the rest of the
     * first and the last. When the clone is refused, the kernel copies the bytes instead.
     */
    private static void requireWholePages(long start, long end, long size) throws FsException {
        if (start < end
                && ((start % PAGE_BYTES != 0 && start - start % PAGE_BYTES < size)
                        || (end % PAGE_BYTES != 0 && end < size))) {
            throw FsException.of(Code.EOPNOTSUPP, "Part of a page that may be mapped cannot be cloned.");
        }
    }
}
