package io.varve.client.read;

import com.kenai.jffi.MemoryIO;
import io.netty.util.AbstractReferenceCounted;
import io.netty.util.IllegalReferenceCountException;
import io.netty.util.ReferenceCounted;
import java.nio.ByteBuffer;
import jnr.ffi.LibraryLoader;
import jnr.ffi.annotations.IgnoreError;
import jnr.ffi.annotations.In;
import org.jspecify.annotations.Nullable;

/** A local file that is read only where the kernel has it in memory, so that no read waits for a disk. */
final class CachedFile extends AbstractReferenceCounted {
    private static final int O_RDONLY_CLOEXEC = 0x80000;
    private static final int RWF_NOWAIT = 8;
    private static final Libc LIBC = LibraryLoader.create(Libc.class).load("c");

    private final int descriptor;

    /** Public for jnr-ffi. */
    public interface Libc {
        int open(String path, int flags);

        int close(int descriptor);

        @IgnoreError
        long preadv2(int descriptor, @In long[] addressAndLength, int count, long position, int flags);
    }

    private CachedFile(int descriptor) {
        this.descriptor = descriptor;
    }

    /** Null if this process may not read it. This alone can wait for the disk. */
    static @Nullable CachedFile open(String path) {
        int descriptor = LIBC.open(path, O_RDONLY_CLOEXEC);
        return descriptor < 0 ? null : new CachedFile(descriptor);
    }

    /** Whether it could fill what remains of the direct buffer, whose position stays. */
    boolean read(long position, ByteBuffer target) {
        try {
            retain();
        } catch (IllegalReferenceCountException closed) {
            return false;
        }
        try {
            long address = MemoryIO.getInstance().getDirectBufferAddress(target) + target.position();
            return LIBC.preadv2(descriptor, new long[] {address, target.remaining()}, 1, position, RWF_NOWAIT)
                    == target.remaining();
        } finally {
            release();
        }
    }

    @Override
    protected void deallocate() {
        LIBC.close(descriptor);
    }

    @Override
    public ReferenceCounted touch(Object hint) {
        return this;
    }
}
