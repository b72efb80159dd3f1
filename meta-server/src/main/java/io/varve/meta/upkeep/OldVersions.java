package io.varve.meta.upkeep;

import com.google.protobuf.ByteString;
import io.varve.meta.namespace.Links;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.Past;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Prune;
import io.varve.meta.stored.Snapshot;
import io.varve.meta.stored.Version;
import io.varve.meta.stored.Versions;
import io.varve.protocol.meta.Modes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.ObjLongConsumer;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/**
 * Sorts the old versions of inodes and pages into those that a snapshot shows and those that can go. It climbs from each
 * old inode towards the snapshots, so its cost follows what has changed and not what the snapshots hold.
 */
final class OldVersions {
    private static final int VERSIONS_PER_COMMAND = 4096;

    private OldVersions() {}

    /** Gives the consumer the number of each old inode that is needed, and a snapshot that shows it. */
    static List<Prune> survey(FrozenState state, ObjLongConsumer<Snapshot> needed) throws IOException {
        NavigableMap<Long, Snapshot> snapshots = new TreeMap<>();
        state.block().getSnapshotsList().forEach(snapshot -> snapshots.put(snapshot.getEpoch(), snapshot));
        Roaring64NavigableMap used = new Roaring64NavigableMap();
        state.versions().forEach((key, record) -> {
            long id = Past.inodeOf(key);
            for (Version version : id == 0
                    ? List.<Version>of()
                    : Versions.parseFrom(Table.unstamp(record)).getVersionsList()) {
                // One snapshot is enough to keep it, but that of each directory may put it under another policy.
                Set<Long> directories = new HashSet<>();
                snapshots.subMap(version.getFirstEpoch(), true, version.getLastEpoch(), true).values().stream()
                        .filter(snapshot -> !directories.contains(snapshot.getDirectory())
                                && Links.isShownBy(state.past(snapshot.getEpoch(), number -> {}), snapshot, id))
                        .limit(state.block().getHasHadPolicies() ? Long.MAX_VALUE : 1)
                        .forEachOrdered(snapshot -> {
                            directories.add(snapshot.getDirectory());
                            readWhole(state.past(snapshot.getEpoch(), used::addLong), id);
                            needed.accept(snapshot, id);
                        });
            }
        });
        // Inodes first: one that is left must never lack its pages.
        List<Prune.Builder> prunes = new ArrayList<>();
        for (boolean inodes : List.of(true, false)) {
            state.versions().forEach((key, record) -> {
                for (Version version : Versions.parseFrom(Table.unstamp(record)).getVersionsList()) {
                    if ((Past.inodeOf(key) != 0) == inodes && !used.contains(version.getNumber())) {
                        if (prunes.isEmpty() || prunes.get(prunes.size() - 1).getKeysCount() == VERSIONS_PER_COMMAND) {
                            prunes.add(Prune.newBuilder());
                        }
                        prunes.get(prunes.size() - 1).addKeys(key).addNumbers(version.getNumber());
                    }
                }
            });
        }
        return prunes.stream().map(Prune.Builder::build).toList();
    }

    private static void readWhole(Past past, long id) {
        Inode inode = past.existing(id);
        ByteString content = Modes.isSymlink(inode.getMode()) ? ByteString.EMPTY : inode.getContent();
        for (ByteString root : List.of(content, inode.getXattrs(), inode.getOtherLinks())) {
            PagedMap.scan(past, root, new byte[0], entry -> true);
        }
    }
}
