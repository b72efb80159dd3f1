package io.varve.fuse.libc;

import com.google.common.math.LongMath;
import io.varve.client.model.Totals;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.Space;
import org.jspecify.annotations.Nullable;
import ru.serce.jnrfuse.struct.FileStat;
import ru.serce.jnrfuse.struct.Flock;
import ru.serce.jnrfuse.struct.Statvfs;
import ru.serce.jnrfuse.struct.Timespec;

/** Converts between Varve's messages and libc's structs. jnr-fuse knows their layout on each architecture. */
public final class Structs {
    private static final long NANOS_PER_SECOND = 1_000_000_000;
    private static final long SECTOR_BYTES = 512;
    private static final long STATFS_BLOCK_BYTES = 4096;
    /** Programs size their buffers by this; a larger one makes each small read after a seek costly. */
    private static final long PREFERRED_IO_BYTES = 128 << 10;
    /** There is no fixed number of inodes, and programs take zero to mean that the disk is full. */
    private static final long FREE_INODES = 1_000_000_000;

    private Structs() {}

    public static void fill(FileStat stat, Attributes attributes) {
        stat.st_ino.set(attributes.getHandle().getInode());
        stat.st_mode.set(attributes.getMode());
        stat.st_nlink.set(attributes.getLinks());
        stat.st_uid.set(Integer.toUnsignedLong(attributes.getUid()));
        stat.st_gid.set(Integer.toUnsignedLong(attributes.getGid()));
        stat.st_rdev.set(attributes.getDevice());
        stat.st_size.set(attributes.getSize());
        stat.st_blksize.set(PREFERRED_IO_BYTES);
        stat.st_blocks.set((attributes.getAllocated() + SECTOR_BYTES - 1) / SECTOR_BYTES);
        fill(stat.st_atim, attributes.getAtimeNanos());
        fill(stat.st_mtim, attributes.getMtimeNanos());
        fill(stat.st_ctim, attributes.getCtimeNanos());
    }

    public static void fill(Statvfs statvfs, Space space) {
        statvfs.f_bsize.set(STATFS_BLOCK_BYTES);
        statvfs.f_frsize.set(STATFS_BLOCK_BYTES);
        statvfs.f_blocks.set(space.getTotalBytes() / STATFS_BLOCK_BYTES);
        statvfs.f_bfree.set(Totals.unusedBytes(space) / STATFS_BLOCK_BYTES);
        statvfs.f_bavail.set(space.getAvailableBytes() / STATFS_BLOCK_BYTES);
        long freeInodes = space.hasQuotaNamesLeft() ? space.getQuotaNamesLeft() : FREE_INODES;
        statvfs.f_files.set(space.getInodes() + freeInodes);
        statvfs.f_ffree.set(freeInodes);
        statvfs.f_favail.set(freeInodes);
        statvfs.f_namemax.set(Limits.NAME_BYTES);
    }

    /** The answer to F_GETLK. */
    public static void fill(Flock flock, @Nullable Lock conflict) {
        if (conflict == null) {
            flock.l_type.set(Flock.F_UNLCK);
            return;
        }
        flock.l_type.set(conflict.getKind() == Lock.Kind.SHARED ? Flock.F_RDLCK : Flock.F_WRLCK);
        flock.l_start.set(conflict.getStart());
        flock.l_len.set(conflict.getLast() == Long.MAX_VALUE ? 0 : conflict.getLast() - conflict.getStart() + 1);
        flock.l_pid.set(conflict.getPid());
    }

    public static Lock lock(Flock flock, long owner) {
        long start = flock.l_start.longValue();
        long length = flock.l_len.longValue();
        return Lock.newBuilder()
                .setKind(
                        switch (flock.l_type.intValue()) {
                            case Flock.F_RDLCK -> Lock.Kind.SHARED;
                            case Flock.F_WRLCK -> Lock.Kind.EXCLUSIVE;
                            default -> Lock.Kind.UNLOCK;
                        })
                .setOwner(owner)
                .setStart(start)
                .setLast(length == 0 ? Long.MAX_VALUE : start + length - 1)
                .setPid(flock.l_pid.intValue())
                .build();
    }

    /** A time out of range becomes the nearest one in range, as on Linux's own file systems. */
    public static long nanos(Timespec time) {
        long whole = LongMath.saturatedMultiply(time.tv_sec.longValue(), NANOS_PER_SECOND);
        return LongMath.saturatedAdd(whole, time.tv_nsec.longValue());
    }

    private static void fill(Timespec time, long nanos) {
        time.tv_sec.set(Math.floorDiv(nanos, NANOS_PER_SECOND));
        time.tv_nsec.set(Math.floorMod(nanos, NANOS_PER_SECOND));
    }
}
