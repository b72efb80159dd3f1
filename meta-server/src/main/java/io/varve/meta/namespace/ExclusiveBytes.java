package io.varve.meta.namespace;

import com.google.common.collect.Maps;
import com.google.common.collect.Range;
import com.google.common.collect.RangeMap;
import com.google.common.collect.TreeRangeMap;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.Past;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.meta.stored.Version;
import io.varve.meta.stored.Versions;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Extent;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;

/**
 * Works out, in a frozen state, what deleting each snapshot would free: the bytes that it shows, and that no other
 * snapshot, no file and nothing in the trash has. Only old versions can hold such bytes.
 */
public final class ExclusiveBytes {
    private static final long SHARED = -1;

    private final FrozenState state;
    private final NavigableMap<Long, Snapshot> snapshots = new TreeMap<>();
    /** For each chunk, the epoch of the one snapshot that holds each range. */
    private final Map<Long, RangeMap<Long, Long>> holders = new HashMap<>();

    private ExclusiveBytes(FrozenState state) {
        this.state = state;
        state.block().getSnapshotsList().forEach(snapshot -> snapshots.put(snapshot.getEpoch(), snapshot));
    }

    /** By each snapshot's epoch. A byte counts once, however many copies it has. */
    public static Map<Long, Long> measure(FrozenState state) throws IOException {
        return new ExclusiveBytes(state).measure();
    }

    private Map<Long, Long> measure() throws IOException {
        state.versions().forEach((key, record) -> {
            if (Past.inodeOf(key) != 0) {
                Versions.parseFrom(Table.unstamp(record))
                        .getVersionsList()
                        .forEach(version -> mark(Past.inodeOf(key), version));
            }
        });
        if (!holders.isEmpty()) {
            state.inodes().forEach((id, record) -> unmark(Inode.parseFrom(Table.unstamp(record))));
        }
        Map<Long, Long> bytes = new HashMap<>(Maps.transformValues(snapshots, snapshot -> 0L));
        holders.values()
                .forEach(ofChunk -> ofChunk.asMapOfRanges()
                        .forEach((range, epoch) -> bytes.computeIfPresent(
                                epoch, (same, sum) -> sum + range.upperEndpoint() - range.lowerEndpoint())));
        return bytes;
    }

    private void mark(long id, Version version) {
        Set<Long> epochs = snapshots
                .subMap(version.getFirstEpoch(), true, version.getLastEpoch(), true)
                .keySet();
        Inode file = view(version.getFirstEpoch()).find(id);
        if (file == null || !Modes.isRegular(file.getMode()) || file.getAllocated() == 0) {
            return;
        }
        List<Long> showing = epochs.stream()
                .filter(epoch -> Links.isShownBy(view(epoch), Objects.requireNonNull(snapshots.get(epoch)), id))
                .limit(2)
                .toList();
        if (showing.isEmpty()) {
            return;
        }
        long holder = showing.size() == 1 ? showing.get(0) : SHARED;
        ExtentMap.scan(view(showing.get(0)), file.getContent(), 0, extent -> {
            RangeMap<Long, Long> ofChunk = holders.computeIfAbsent(extent.getChunk(), none -> TreeRangeMap.create());
            List<Range<Long>> ofOthers = ofChunk.subRangeMap(rangeOf(extent)).asMapOfRanges().entrySet().stream()
                    .filter(held -> held.getValue() != holder)
                    .map(Map.Entry::getKey)
                    .toList();
            ofChunk.putCoalescing(rangeOf(extent), holder);
            ofOthers.forEach(range -> ofChunk.putCoalescing(range, SHARED));
            return true;
        });
    }

    /** An orphan is about to be freed, and so holds nothing. */
    private void unmark(Inode file) {
        if (Modes.isRegular(file.getMode())
                && (file.getLinks() > 0 || !file.getTrashHolds().isEmpty())) {
            ExtentMap.scan(state.pages(), file.getContent(), 0, extent -> {
                RangeMap<Long, Long> ofChunk = holders.get(extent.getChunk());
                if (ofChunk != null) {
                    ofChunk.remove(rangeOf(extent));
                }
                return true;
            });
        }
    }

    private Past view(long epoch) {
        return state.past(epoch, number -> {});
    }

    private static Range<Long> rangeOf(Extent extent) {
        return Range.closedOpen(extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength());
    }
}
