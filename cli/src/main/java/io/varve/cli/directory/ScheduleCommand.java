package io.varve.cli.directory;

import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.client.api.Snapshots;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Intervals;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Interval;
import io.varve.protocol.wire.SnapshotReport;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "schedule",
        description = {
            "Have the cluster take snapshots of DIR, and keep the last N of each kind. It replaces DIR's schedule.",
            "Without options, print the schedules at and below DIR, or all of them."
        })
final class ScheduleCommand implements Callable<Integer> {
    @Mixin
    private ConfOption conf = new ConfOption();

    @Parameters(arity = "0..1", paramLabel = "DIR", description = "A directory, in the cluster or under a mount of it.")
    private @Nullable String given;

    @Option(names = "--hourly", paramLabel = "N", description = "At the start of each hour.")
    private @Nullable Integer hourly;

    @Option(names = "--daily", paramLabel = "N", description = "At midnight, in UTC.")
    private @Nullable Integer daily;

    @Option(names = "--weekly", paramLabel = "N", description = "At the start of Monday, in UTC.")
    private @Nullable Integer weekly;

    @Option(names = "--every", paramLabel = "TIME=N", description = "At any other interval, such as 10m=6.")
    private Map<String, Integer> every = new LinkedHashMap<>();

    @Option(names = "--clear", description = "End the schedule. Its snapshots stay.")
    private boolean clear;

    static void warnIfFailing(ClusterPath path, SnapshotReport.Directory directory) {
        if (!directory.getFailure().isEmpty()) {
            ErrorLine.print("The schedule of %s is not being followed: %s"
                    .formatted(Listings.shown(path.toBytes()), directory.getFailure()));
        }
    }

    @Override
    public Integer call() throws IOException {
        List<Interval> intervals = new ArrayList<>();
        for (Map.Entry<String, Integer> each : every.entrySet()) {
            add(intervals, Arguments.duration("--every", each.getKey()), each.getValue());
        }
        add(intervals, Intervals.HOUR, hourly);
        add(intervals, Intervals.DAY, daily);
        add(intervals, Intervals.WEEK, weekly);
        if (clear && !intervals.isEmpty()) {
            throw FsException.of(Code.EINVAL, "Give --clear or a schedule, not both.");
        }
        boolean sets = clear || !intervals.isEmpty();
        if (sets && given == null) {
            throw FsException.of(Code.EINVAL, "Give the directory that the schedule is for.");
        }
        if (intervals.removeIf(interval -> interval.getKept() == 0) && intervals.isEmpty()) {
            throw FsException.of(Code.EINVAL, "That schedule keeps no snapshot. To end one, give --clear.");
        }
        Config config = conf.load();
        ClusterPath top = given == null ? ClusterPath.ROOT : Mounts.read().clusterPath(config, given);
        try (VarveClient client = VarveClient.connect(config)) {
            Handle directory = client.files().stat(top).handle();
            Snapshots snapshots = new Snapshots(client.files().fs());
            if (sets) {
                snapshots.schedule(directory, intervals);
                return 0;
            }
            int exitCode = 0;
            for (SnapshotReport.Directory found : snapshots.list(directory, true)) {
                ClusterPath path = Snapshots.pathOf(top, found);
                if (found.getIntervalsCount() > 0) {
                    System.out.println(Listings.shown(path.toBytes()) + "\t"
                            + found.getIntervalsList().stream()
                                    .map(interval -> interval.getKept() + " " + Intervals.name(interval))
                                    .collect(Collectors.joining(", ")));
                }
                warnIfFailing(path, found);
                exitCode |= found.getFailure().isEmpty() ? 0 : 1;
            }
            return exitCode;
        }
    }

    private static void add(List<Interval> intervals, Duration length, @Nullable Integer kept) {
        if (kept != null) {
            intervals.add(Interval.newBuilder()
                    .setSeconds(length.toSeconds())
                    .setKept(kept)
                    .build());
        }
    }
}
