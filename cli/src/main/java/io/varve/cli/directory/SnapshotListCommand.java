package io.varve.cli.directory;

import com.google.gson.JsonObject;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.client.api.Snapshots;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SnapshotReport;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "list",
        description =
                "Print DIR's snapshots, oldest first: the name, the time, and the bytes that only that one holds.")
final class SnapshotListCommand implements Callable<Integer> {
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    @Mixin
    private ConfOption conf = new ConfOption();

    @Parameters(arity = "0..1", paramLabel = "DIR", description = "A directory, in the cluster or under a mount of it.")
    private @Nullable String given;

    @Option(names = "--all", description = "Those of every directory in the cluster, or below DIR, by their paths.")
    private boolean all;

    @Option(names = "--json", description = "One JSON object to a line.")
    private boolean json;

    @Override
    public Integer call() throws IOException {
        if (given == null && !all) {
            throw FsException.of(Code.EINVAL, "Give a directory, or --all.");
        }
        Config config = conf.load();
        ClusterPath top = given == null ? ClusterPath.ROOT : Mounts.read().clusterPath(config, given);
        try (VarveClient client = VarveClient.connect(config)) {
            VarveFiles files = client.files();
            Stat stat = files.stat(top);
            if (!stat.isDirectory()) {
                throw FsException.of(Code.ENOTDIR, "%s: Not a directory.", top);
            }
            // Nothing that a snapshot shows has snapshots of its own.
            if (InodeNumbers.snapshotOf(stat.inode()) != 0) {
                return 0;
            }
            Snapshots snapshots = new Snapshots(files.fs());
            if (!all && !snapshots.isAvailable()) {
                printNames(files, top, stat.handle());
                return 0;
            }
            if (!snapshots.measure(stat.handle(), all, PATIENCE)) {
                ErrorLine.print("The sizes are still being measured; any that are shown are from an earlier listing.");
            }
            for (SnapshotReport.Directory directory : snapshots.list(stat.handle(), all)) {
                ClusterPath path = Snapshots.pathOf(top, directory);
                directory.getSnapshotsList().forEach(snapshot -> print(path, snapshot));
                ScheduleCommand.warnIfFailing(path, directory);
            }
        }
        return 0;
    }

    /** Until an upgrade is finished, the leader may know no other way to list them. */
    private void printNames(VarveFiles files, ClusterPath path, Handle directory) throws IOException {
        Stat list = files.fs().find(directory, InodeNumbers.SNAPSHOT_LIST_NAME);
        if (list != null && InodeNumbers.isSnapshotList(list.inode())) {
            files.list(
                    path,
                    list.handle(),
                    (snapshot, stat) -> print(
                            path,
                            SnapshotReport.Entry.newBuilder()
                                    .setName(snapshot.name())
                                    .build()));
        }
    }

    private void print(ClusterPath directory, SnapshotReport.Entry snapshot) {
        long taken = snapshot.getTakenNanos();
        if (json) {
            JsonObject line = new JsonObject();
            Listings.addBytes(line, "directory", directory.toBytes());
            Listings.addBytes(line, "name", snapshot.getName());
            line.addProperty(
                    "time", taken == 0 ? null : Instant.EPOCH.plusNanos(taken).toString());
            line.addProperty("exclusive_bytes", snapshot.hasExclusiveBytes() ? snapshot.getExclusiveBytes() : null);
            line.addProperty("scheduled", snapshot.getScheduled());
            System.out.println(line);
            return;
        }
        System.out.println(String.join(
                "\t",
                Listings.shown(
                        all
                                ? directory
                                        .child(InodeNumbers.SNAPSHOT_LIST_NAME)
                                        .child(snapshot.getName())
                                        .toBytes()
                                : snapshot.getName()),
                taken == 0 ? "-" : Listings.time(taken),
                snapshot.hasExclusiveBytes() ? Units.describe(snapshot.getExclusiveBytes()) : "-"));
    }
}
