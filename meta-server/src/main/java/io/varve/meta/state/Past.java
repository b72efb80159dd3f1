package io.varve.meta.state;

import com.google.protobuf.ByteString;
import io.varve.meta.store.Records;
import io.varve.meta.store.StampedRecords;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Version;
import io.varve.protocol.meta.InodeNumbers;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The inodes and pages as they were at the end of an epoch. Only those that a snapshot shows are sure to be there.
 *
 * @param onUse is given the number of each old version that is read
 */
public record Past(
        StampedRecords inodes,
        StampedRecords pages,
        Records versions,
        Records oldRecords,
        long epoch,
        LongConsumer onUse)
        implements InodeView {
    public static long inodeKey(long id) {
        return id << 1;
    }

    static long pageKey(long number) {
        return number << 1 | 1;
    }

    /** The inode that a key in the table of versions stands for, or zero for a page. */
    public static long inodeOf(long key) {
        return (key & 1) == 0 ? key >>> 1 : 0;
    }

    @Override
    public @Nullable Inode find(long id) {
        long live = InodeNumbers.live(id);
        ByteString record = read(inodes.getStamped(live), inodeKey(live));
        return record == null ? null : Stored.parse(Inode.parser(), record);
    }

    @Override
    public @Nullable ByteString get(long page) {
        return read(pages.getStamped(page), pageKey(page));
    }

    /** The last epoch of the inode's old version that this shows, or -1 if it shows none. */
    public long lastEpochOf(long id) {
        Version version = version(inodeKey(id));
        return version == null ? -1 : version.getLastEpoch();
    }

    /**
     * The pages, with an empty one in place of each that is the same at the other's epoch. A change to a map writes every
     * page from its root down, so all below such a page is the same too, and a scan passes over it.
     */
    public Records pagesNotIn(Past other) {
        return page -> {
            byte[] present = pages.getStamped(page);
            boolean isPresent = present != null && Table.stamp(present) <= epoch;
            Version version = isPresent ? null : version(pageKey(page));
            boolean shared = (present != null && isPresent)
                    ? Table.stamp(present) <= other.epoch
                    : version != null && covers(version, other.epoch);
            return shared ? ByteString.EMPTY : read(present, pageKey(page));
        };
    }

    private @Nullable ByteString read(byte @Nullable [] present, long key) {
        if (present != null && Table.stamp(present) <= epoch) {
            return Table.unstamp(present);
        }
        Version version = version(key);
        if (version == null) {
            return null;
        }
        onUse.accept(version.getNumber());
        return oldRecords.get(version.getNumber());
    }

    private @Nullable Version version(long key) {
        for (Version version : SnapshotTable.versionsIn(versions, key).getVersionsList()) {
            if (covers(version, epoch)) {
                return version;
            }
        }
        return null;
    }

    private static boolean covers(Version version, long epoch) {
        return version.getFirstEpoch() <= epoch && epoch <= version.getLastEpoch();
    }
}
