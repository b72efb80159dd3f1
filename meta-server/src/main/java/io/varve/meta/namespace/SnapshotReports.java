package io.varve.meta.namespace;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.meta.state.Ancestor;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Schedule;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Names;
import io.varve.protocol.wire.SnapshotQuery;
import io.varve.protocol.wire.SnapshotReport;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** Lists the snapshots and the schedule of a directory, or of all those below it that the caller could find. */
public final class SnapshotReports {
    private static final int DIRECTORIES_PER_PAGE = 256;
    private static final int BYTES_PER_PAGE = 512 << 10;
    private static final int LIST_AND_SEARCH = Permissions.READ | Permissions.EXECUTE;

    private SnapshotReports() {}

    /** The function says why a directory's schedule is not being followed. */
    public static SnapshotReport.Builder of(
            MetaState state,
            Caller caller,
            SnapshotQuery query,
            Map<Long, Long> bytesByEpoch,
            LongFunction<String> failures)
            throws FsException {
        long top = query.getDirectory().getInode();
        Permissions.require(
                DirectoryName.requireDirectory(state.inodes, top),
                caller,
                query.getBelow() ? Permissions.EXECUTE : LIST_AND_SEARCH);
        NavigableSet<Long> directories = new TreeSet<>(state.snapshots.directories());
        directories.addAll(state.schedules.byDirectory().keySet());
        if (!query.getBelow()) {
            directories.retainAll(Set.of(top));
        }
        SnapshotReport.Builder report = SnapshotReport.newBuilder();
        int visited = 0;
        int bytes = 0;
        for (long id : directories.tailSet(query.getAfter(), false)) {
            List<ByteString> path = visiblePath(state.inodes, caller, top, id);
            if (path != null) {
                SnapshotReport.Directory found = describe(state, id, bytesByEpoch)
                        .setPath(Names.newBuilder().addAllNames(path))
                        .setFailure(failures.apply(id))
                        .build();
                report.addDirectories(found);
                bytes += found.getSerializedSize();
            }
            if (++visited == DIRECTORIES_PER_PAGE || bytes > BYTES_PER_PAGE) {
                return report.setNext(id);
            }
        }
        return report;
    }

    private static SnapshotReport.Directory.Builder describe(MetaState state, long id, Map<Long, Long> bytesByEpoch) {
        SnapshotReport.Directory.Builder directory = SnapshotReport.Directory.newBuilder();
        List<Snapshot> oldestFirst = new ArrayList<>(state.snapshots.of(id).values());
        oldestFirst.sort(Comparator.comparingLong(Snapshot::getEpoch));
        for (Snapshot snapshot : oldestFirst) {
            SnapshotReport.Entry.Builder entry = directory
                    .addSnapshotsBuilder()
                    .setName(snapshot.getName())
                    .setTakenNanos(snapshot.getTakenNanos())
                    .setScheduled(snapshot.getIntervalSeconds() != 0);
            Optional.ofNullable(bytesByEpoch.get(snapshot.getEpoch())).ifPresent(entry::setExclusiveBytes);
        }
        Schedule schedule = state.schedules.byDirectory().get(id);
        return schedule == null ? directory : directory.addAllIntervals(schedule.getIntervalsList());
    }

    /** Null unless it is at or below the top. Its owner need only be able to search the directories on the way. */
    private static @Nullable List<ByteString> visiblePath(InodeTable inodes, Caller caller, long top, long id) {
        int wantedAbove = inodes.existing(id).getUid() == caller.getUid() ? Permissions.EXECUTE : LIST_AND_SEARCH;
        List<ByteString> upwards = new ArrayList<>();
        for (Ancestor at = inodes.ancestor(id); at != null; at = at.parent()) {
            Inode gate = at.gate();
            if (gate != null && !Permissions.allows(gate, caller, at.id() == id ? LIST_AND_SEARCH : wantedAbove)) {
                return null;
            }
            if (at.id() == top) {
                return Lists.reverse(upwards);
            }
            upwards.add(at.name());
        }
        return null;
    }
}
