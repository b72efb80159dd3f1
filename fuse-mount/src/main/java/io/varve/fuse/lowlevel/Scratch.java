package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import io.varve.fuse.cache.Timeouts;
import io.varve.fuse.libc.NativeMemory;
import io.varve.fuse.libc.Structs;
import io.varve.protocol.wire.Attributes;
import java.time.Duration;
import jnr.ffi.Struct;
import ru.serce.jnrfuse.struct.FileStat;

/** The native memory in which one worker thread builds its replies. */
final class Scratch {
    private static final ThreadLocal<Scratch> OF_THREAD = ThreadLocal.withInitial(Scratch::new);
    /** A struct fuse_entry_param is a node, a generation, a struct stat and two timeouts. */
    private static final int ENTRY_STAT = 16;

    private static final int ENTRY_BYTES = 256;
    private static final double NANOS_PER_SECOND = 1e9;

    private final long entry = NativeMemory.allocate(ENTRY_BYTES);
    private final FileStat stat = FileStat.of(NativeMemory.pointer(entry + ENTRY_STAT));
    private final long timeouts = entry + ENTRY_STAT + Struct.size(stat);
    private long buffer;
    private long bufferBytes;

    private Scratch() {}

    static Scratch ofThread() {
        return OF_THREAD.get();
    }

    static double seconds(Duration time) {
        return (double) time.toNanos() / NANOS_PER_SECOND;
    }

    /** The struct stat inside an entry. */
    static long statOf(long entry) {
        return entry + ENTRY_STAT;
    }

    long entry(long node, int generation, Attributes attributes, Timeouts kept) {
        Structs.fill(stat, attributes);
        IO.putLong(entry, node);
        IO.putLong(entry + Long.BYTES, Integer.toUnsignedLong(generation));
        IO.putDouble(timeouts, seconds(kept.attributes()));
        IO.putDouble(timeouts + Double.BYTES, seconds(kept.name()));
        return entry;
    }

    /** A directory entry with no attributes for the kernel to cache. */
    long bareEntry(long inode, int type) {
        IO.setMemory(entry, ENTRY_BYTES, (byte) 0);
        stat.st_ino.set(inode);
        stat.st_mode.set(type);
        return entry;
    }

    /** A buffer of at least that size. It is not cleared. */
    long buffer(long bytes) {
        if (bytes > bufferBytes) {
            long larger = NativeMemory.allocate(bytes);
            IO.freeMemory(buffer);
            buffer = larger;
            bufferBytes = bytes;
        }
        return buffer;
    }

    /** For when the thread ends. */
    void free() {
        OF_THREAD.remove();
        IO.freeMemory(entry);
        IO.freeMemory(buffer);
    }
}
