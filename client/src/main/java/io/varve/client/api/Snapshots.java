package io.varve.client.api;

import com.google.common.collect.Comparators;
import com.google.protobuf.ByteString;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Interval;
import io.varve.protocol.wire.SetSchedule;
import io.varve.protocol.wire.SnapshotQuery;
import io.varve.protocol.wire.SnapshotReport;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The schedules of snapshots, and listings with times and sizes. All but {@link #isAvailable} needs feature level 2. */
public final class Snapshots {
    private static final Duration POLL = Duration.ofMillis(50);

    private final VarveFs fs;

    public Snapshots(VarveFs fs) {
        this.fs = fs;
    }

    public static ClusterPath pathOf(ClusterPath top, SnapshotReport.Directory below) {
        return new ClusterPath(Stream.concat(top.names().stream(), below.getPath().getNamesList().stream())
                .toList());
    }

    public boolean isAvailable() {
        return fs.featureLevel() >= FeatureLevel.SECOND;
    }

    /** Replaces the directory's schedule. No intervals end it. */
    public void schedule(Handle directory, List<Interval> intervals) throws FsException {
        FeatureLevel.require(fs.featureLevel(), FeatureLevel.SECOND, "A schedule of snapshots");
        fs.change(fs.request()
                .setSetSchedule(SetSchedule.newBuilder().setDirectory(directory).addAllIntervals(intervals)));
    }

    /** The directory, and if asked those below it, as far as they have snapshots or a schedule; by path. */
    public List<SnapshotReport.Directory> list(Handle top, boolean below) throws FsException {
        SnapshotQuery.Builder query =
                SnapshotQuery.newBuilder().setDirectory(top).setBelow(below);
        List<SnapshotReport.Directory> found = new ArrayList<>();
        do {
            SnapshotReport page = ask(query);
            found.addAll(page.getDirectoriesList());
            query.setAfter(page.getNext());
        } while (query.getAfter() != 0);
        found.sort(Comparator.comparing(
                directory -> directory.getPath().getNamesList(),
                Comparators.lexicographical(ByteString.unsignedLexicographicalComparator())));
        return found;
    }

    /** Has the leader measure afresh the sizes that {@link #list} gives. Returns whether it did so within the limit. */
    public boolean measure(Handle top, boolean below, Duration limit) throws FsException {
        if (list(top, below).stream().allMatch(directory -> directory.getSnapshotsCount() == 0)) {
            return true;
        }
        // Past the last directory, so that the replies are empty.
        SnapshotQuery.Builder query =
                SnapshotQuery.newBuilder().setDirectory(top).setBelow(below).setAfter(Long.MAX_VALUE);
        long awaited = ask(query.clone().setMeasure(true)).getNextMeasurement();
        for (long start = System.nanoTime(); ask(query).getMeasurement() < awaited; Waits.pause(POLL)) {
            if (System.nanoTime() - start > limit.toNanos()) {
                return false;
            }
        }
        return true;
    }

    private SnapshotReport ask(SnapshotQuery.Builder query) throws FsException {
        FeatureLevel.require(
                fs.featureLevel(), FeatureLevel.SECOND, "Listing schedules and other directories' snapshots");
        return fs.ask(fs.request().setListSnapshots(query)).getSnapshots();
    }
}
