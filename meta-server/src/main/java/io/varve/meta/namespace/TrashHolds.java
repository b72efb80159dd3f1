package io.varve.meta.namespace;

import com.google.common.primitives.Longs;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.TrashTable;
import io.varve.meta.store.PagedMap;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.TrashEntry;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Summary;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * Keeps an inode's record of its entries in the trash, each with the directories whose quotas were above it. Every
 * entry counts there as a name. Once the inode has no link left, the oldest entry also carries its bytes.
 */
final class TrashHolds {
    private TrashHolds() {}

    /** For an inode that still has the name. */
    static void add(InodeTable inodes, TrashEntry entry) {
        List<Long> quotas = quotasAbove(inodes, TrashTable.lastStep(entry).getDirectory());
        ByteBuffer value = ByteBuffer.allocate(quotas.size() * Long.BYTES);
        quotas.forEach(value::putLong);
        Inode inode = inodes.existing(entry.getInode());
        inodes.store(
                entry.getInode(),
                inode.toBuilder()
                        .setTrashHolds(PagedMap.put(inodes, inode.getTrashHolds(), key(entry), value.array())));
        charge(inodes, quotas, 0, 1);
    }

    /** Returns the inode, which its caller must link or make an orphan if nothing else holds it. */
    static Inode remove(InodeTable inodes, TrashEntry entry) {
        chargeEntry(inodes, entry, -1);
        Inode inode = inodes.existing(entry.getInode());
        inodes.store(
                entry.getInode(),
                inode.toBuilder().setTrashHolds(PagedMap.remove(inodes, inode.getTrashHolds(), key(entry))));
        Inode after = inodes.existing(entry.getInode());
        chargeBytes(inodes, after, Usage.bytesOf(after).getConsumed());
        return after;
    }

    /** Adds or takes off the entry's name, and its inode's bytes. */
    static void chargeEntry(InodeTable inodes, TrashEntry entry, int sign) {
        Inode inode = inodes.existing(entry.getInode());
        charge(
                inodes,
                decode(Objects.requireNonNull(PagedMap.get(inodes, inode.getTrashHolds(), key(entry)))),
                0,
                sign);
        chargeBytes(inodes, inode, sign * Usage.bytesOf(inode).getConsumed());
    }

    /** It does nothing unless the trash alone holds the inode. */
    static void chargeBytes(InodeTable inodes, Inode inode, long bytes) {
        charge(inodes, payers(inodes, inode), bytes, 0);
    }

    /** The directories that are charged for the bytes of an inode that the trash alone holds. Some may be gone. */
    static List<Long> payers(InodeTable inodes, Inode inode) {
        if (inode.getLinks() > 0 || inode.getTrashHolds().isEmpty()) {
            return List.of();
        }
        List<Long> payers = new ArrayList<>();
        PagedMap.scan(inodes, inode.getTrashHolds(), new byte[0], oldest -> {
            payers.addAll(decode(oldest.value()));
            return false;
        });
        return payers;
    }

    static List<Long> quotasAbove(InodeTable inodes, long directory) {
        List<Long> quotas = new ArrayList<>();
        Usage.climb(inodes, inodes.hasHadQuotas() ? directory : 0, (id, above) -> !above.hasQuota() || quotas.add(id));
        return quotas;
    }

    /** Refuses to add to a trash that has used up a quota above the directory, other than those above the origin. */
    static void requireNotOverfull(InodeTable inodes, long directory, long origin) throws FsException {
        List<Long> quotas = quotasAbove(inodes, directory);
        quotas.removeAll(quotasAbove(inodes, origin));
        for (long id : quotas) {
            Summary total = inodes.existing(id).getBelow();
            if ((total.getTrashBytes() > total.getByteQuota() && Usage.bytesLeft(total) == 0)
                    || (total.getNameQuota() != 0
                            && total.getTrashNames() > total.getNameQuota()
                            && Usage.names(total) >= total.getNameQuota())) {
                throw FsException.of(
                        Code.EDQUOT,
                        "The replaced file would be kept, and the trash has used up the quota; see 'varve trash empty'.");
            }
        }
    }

    /**
     * The entry that has just taken over the inode's bytes, if its trash held twice a quota without them; or else zero.
     * Through hard links a user could otherwise move any amount there.
     */
    static long overfullHeir(InodeTable inodes, Inode inode, List<Long> formerPayers) {
        long bytes = Usage.bytesOf(inode).getConsumed();
        boolean overfull = bytes > 0
                && payers(inodes, inode).stream()
                        .filter(id -> !formerPayers.contains(id) && inodes.find(id) != null)
                        .map(id -> inodes.existing(id).getBelow())
                        .anyMatch(total -> total.getByteQuota() != 0
                                && (total.getTrashBytes() - bytes) / 2 >= total.getByteQuota());
        long[] oldest = {0};
        if (overfull) {
            PagedMap.scan(inodes, inode.getTrashHolds(), new byte[0], hold -> {
                oldest[0] = Longs.fromByteArray(hold.key());
                return false;
            });
        }
        return oldest[0];
    }

    private static void charge(InodeTable inodes, List<Long> directories, long bytes, long names) {
        for (long id : directories) {
            if ((bytes != 0 || names != 0) && inodes.find(id) != null) {
                Objects.requireNonNull(inodes.ancestor(id)).addTrash(bytes, names);
            }
        }
    }

    private static byte[] key(TrashEntry entry) {
        return Longs.toByteArray(entry.getId());
    }

    private static List<Long> decode(byte[] value) {
        LongBuffer stored = ByteBuffer.wrap(value).asLongBuffer();
        long[] ids = new long[stored.remaining()];
        stored.get(ids);
        return Longs.asList(ids);
    }
}
