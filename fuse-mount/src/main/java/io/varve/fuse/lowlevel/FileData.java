package io.varve.fuse.lowlevel;

import com.google.common.collect.Range;
import com.google.common.math.LongMath;
import io.varve.fuse.cache.FilePages;
import io.varve.fuse.cache.KernelCache;
import io.varve.fuse.cache.KernelThread;
import io.varve.fuse.core.Call;
import io.varve.fuse.core.OpenFile;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import java.nio.ByteBuffer;

/** Serves one request for an open file's data, and keeps the kernel's page cache consistent with it. */
final class FileData {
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
        long end = LongMath.saturatedAdd(offset, target.remaining());
        while (true) {
            long kernelSize = pages.beforeRead(caller, end);
            int length = file.read(offset, target.duplicate());
            if (length == target.remaining()
                    || pages.mayEndRead(
                            caller, Range.closedOpen(offset, end), offset + length, kernelSize, file::stat)) {
                return length;
            }
        }
    }

    void write(Call call, long offset, ByteBuffer source, int flags, boolean fromPages) throws FsException {
        int length = source.remaining();
        if (file.isDirect()) {
            pages.beginWriteAround();
        } else if (fromPages || !pages.tryBeginDirectGrowth(offset + length)) {
            // A write must not wait for a page-cache update: the kernel may hold the lock of a page that the update
            // would drop.
            long at = file.write(call, offset, source, flags);
            pages.wrote(caller, offset + length);
            if (at != offset) {
                // Another host has appended, so the kernel's copy of these bytes is in the wrong place.
                cache.stale(file.handle().getInode());
            }
            return;
        }
        try {
            long at = file.write(call, offset, source, flags);
            if (!caller.isSeen()) {
                // For a caller that /proc does not show, any signal would give EINTR, and a retry would write twice.
                call.shield();
            }
            pages.wroteAround(caller, offset, at, length);
        } finally {
            pages.endWriteAround();
        }
    }

    void fallocate(int mode, long offset, long length) throws FsException {
        if (file.fallocate(mode, offset, length)) {
            pages.wrote(caller, offset + length);
        }
    }

    long cloneFrom(OpenFile source, long sourceOffset, long offset, long length) throws FsException {
        pages.beginWriteAround();
        try {
            long cloned = file.cloneFrom(source, sourceOffset, offset, length);
            if (cloned > 0) {
                pages.wroteAround(caller, offset, offset, cloned);
            }
            return cloned;
        } finally {
            pages.endWriteAround();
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
    }
}
