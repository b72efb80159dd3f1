package io.varve.meta.namespace;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.Past;
import io.varve.meta.state.SnapshotTable;
import io.varve.meta.store.PagedMap;
import io.varve.meta.stored.Recount;
import io.varve.meta.stored.Snapshot;
import io.varve.meta.stored.SnapshotCharge;
import io.varve.meta.stored.Version;
import io.varve.protocol.meta.Modes;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/**
 * Works out, in a frozen state, what each directory's charged snapshots show and the directory no longer holds. It visits
 * the inodes that have changed and the trees that have been moved out, so its cost does not follow what is shown.
 */
public final class SnapshotHoldings {
    private final FrozenState state;
    private final Past present;
    private final Expansion expansion;
    private final NavigableMap<Long, Snapshot> charged = new TreeMap<>();
    private final Map<Long, SnapshotCharge.Builder> byDirectory = new TreeMap<>();
    private final Roaring64NavigableMap visited = new Roaring64NavigableMap();
    private final Deque<Long> movedOut = new ArrayDeque<>();

    /** What the disks hold for each byte of a chunk, on behalf of a file with so many copies. */
    public interface Expansion {
        double of(long chunk, int copies);
    }

    private SnapshotHoldings(FrozenState state, Expansion expansion) {
        this.expansion = expansion;
        this.state = state;
        present = state.past(Long.MAX_VALUE, number -> {});
        for (Snapshot snapshot : state.block().getSnapshotsList()) {
            if (snapshot.getCharged()) {
                charged.put(snapshot.getEpoch(), snapshot);
                byDirectory.putIfAbsent(snapshot.getDirectory(), SnapshotCharge.newBuilder());
            }
        }
    }

    /** A correction for each directory whose charge is off. */
    public static List<Recount> survey(FrozenState state, Expansion expansion) throws IOException {
        return new SnapshotHoldings(state, expansion).recounts();
    }

    private List<Recount> recounts() throws IOException {
        if (charged.isEmpty()) {
            return List.of();
        }
        state.versions().forEach((key, record) -> {
            visit(Past.inodeOf(key));
            while (!movedOut.isEmpty()) {
                visit(movedOut.pop());
            }
        });
        List<Recount> recounts = new ArrayList<>();
        byDirectory.forEach((directory, exact) -> {
            SnapshotCharge recorded = present.existing(directory).getSnapshotCharge();
            if (exact.getBytes() != recorded.getBytes() || exact.getNames() != recorded.getNames()) {
                recounts.add(Recount.newBuilder()
                        .setDirectory(directory)
                        .setDifference(recorded.toBuilder()
                                .setBytes(exact.getBytes() - recorded.getBytes())
                                .setNames(exact.getNames() - recorded.getNames()))
                        .build());
            }
        });
        return recounts;
    }

    private void visit(long id) {
        if (id == 0 || visited.contains(id)) {
            return;
        }
        visited.addLong(id);
        snapshotsOfEachVersion(id).asMap().forEach((directory, snapshots) -> {
            boolean stillThere = Links.isShownBy(present, snapshots.iterator().next(), id);
            List<Past> views = snapshots.stream().map(this::view).toList();
            SnapshotCharge.Builder held = Objects.requireNonNull(byDirectory.get(directory));
            int mode = views.get(0).existing(id).getMode();
            if (Modes.isRegular(mode)) {
                held.setBytes(held.getBytes() + bytesHeld(id, views, stillThere));
            }
            if (!stillThere) {
                held.setNames(held.getNames() + 1);
            }
            if (!stillThere && Modes.isDirectory(mode)) {
                views.forEach(view -> PagedMap.scan(
                        view,
                        view.existing(id).getContent(),
                        new byte[0],
                        entry -> movedOut.add(DirectoryName.binding(id, entry).getInode())));
            }
        });
    }

    /** By directory: for each version of the inode, the present one included, the newest snapshot that shows it. */
    private ListMultimap<Long, Snapshot> snapshotsOfEachVersion(long id) {
        List<NavigableMap<Long, Snapshot>> candidates = new ArrayList<>();
        long afterLast = 0;
        for (Version version :
                SnapshotTable.versionsIn(state.versions(), Past.inodeKey(id)).getVersionsList()) {
            candidates.add(charged.subMap(version.getFirstEpoch(), true, version.getLastEpoch(), true));
            afterLast = version.getLastEpoch() + 1;
        }
        candidates.add(charged.tailMap(afterLast, true));
        ListMultimap<Long, Snapshot> showing = ArrayListMultimap.create();
        for (NavigableMap<Long, Snapshot> ofVersion : candidates) {
            Set<Long> found = new HashSet<>();
            for (Snapshot snapshot : ofVersion.descendingMap().values()) {
                if (!found.contains(snapshot.getDirectory()) && Links.isShownBy(view(snapshot), snapshot, id)) {
                    found.add(snapshot.getDirectory());
                    showing.put(snapshot.getDirectory(), snapshot);
                }
            }
        }
        return showing;
    }

    /** A byte is stored as often as any version that has it asks, and the present version pays for its own copies. */
    private long bytesHeld(long id, List<Past> views, boolean stillThere) {
        Map<Long, RangeSet<Long>> counted = new HashMap<>();
        List<Past> mostCopiesFirst = new ArrayList<>(stillThere ? List.of(present) : List.of());
        mostCopiesFirst.addAll(views);
        mostCopiesFirst.sort(Comparator.comparingInt(view -> -Usage.copies(view.existing(id))));
        long stored = 0;
        for (Past view : mostCopiesFirst) {
            stored += addNew(view, id, counted);
        }
        return stored - (stillThere ? addNew(present, id, new HashMap<>()) : 0);
    }

    /** Adds the file's ranges to those of each chunk, and returns what those that were not among them take on the disks. */
    private long addNew(Past view, long id, Map<Long, RangeSet<Long>> counted) {
        long[] added = {0};
        int copies = Usage.copies(view.existing(id));
        ExtentMap.scan(view, view.existing(id).getContent(), 0, extent -> {
            Range<Long> range = Range.closedOpen(extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength());
            RangeSet<Long> ofChunk = counted.computeIfAbsent(extent.getChunk(), none -> TreeRangeSet.create());
            ofChunk.complement()
                    .subRangeSet(range)
                    .asRanges()
                    .forEach(fresh -> added[0] += Math.round(
                            (fresh.upperEndpoint() - fresh.lowerEndpoint()) * expansion.of(extent.getChunk(), copies)));
            ofChunk.add(range);
            return true;
        });
        return added[0];
    }

    private Past view(Snapshot snapshot) {
        return state.past(snapshot.getEpoch(), number -> {});
    }
}
