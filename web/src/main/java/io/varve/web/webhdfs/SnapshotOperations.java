package io.varve.web.webhdfs;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.protobuf.ByteString;
import io.varve.client.api.Snapshots;
import io.varve.client.hdfs.HdfsSnapshots;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.daemon.http.Exchange;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SnapshotReport;
import io.varve.web.files.UserFiles;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;

/** The WebHDFS operations on snapshots. */
record SnapshotOperations(Exchange exchange, UserFiles user, ClusterPath path) {
    private static final String NAME = "snapshotname";
    private static final String OLD_NAME = "oldsnapshotname";

    /** A difference is held whole, so those under way may take only half of the daemon's heap between them. */
    private static final int DIFFS_AT_ONCE = 2;

    private static final long DIFF_BYTES = Runtime.getRuntime().maxMemory() / 2 / DIFFS_AT_ONCE;
    private static final Semaphore DIFFS = new Semaphore(DIFFS_AT_ONCE, true);

    /** Hadoop's client waits a minute for an answer. */
    private static final Duration DIFF_WAIT = Duration.ofSeconds(30);

    /** Any directory can have snapshots already. */
    void allow() throws IOException {
        directory();
        exchange.sendNothing(200);
    }

    void create() throws IOException {
        ByteString name = exchange.target().has(NAME)
                ? exchange.target().bytes(NAME)
                : ByteString.copyFromUtf8(HdfsSnapshots.defaultName());
        user.fs().createSnapshot(directory(), name);
        exchange.sendJson(200, Map.of("Path", pathOf(name).toString()));
    }

    void rename() throws IOException {
        user.fs()
                .renameSnapshot(
                        directory(),
                        exchange.target().required(OLD_NAME),
                        exchange.target().required(NAME));
        exchange.sendNothing(200);
    }

    void delete() throws IOException {
        user.fs().deleteSnapshot(directory(), exchange.target().required(NAME));
        exchange.sendNothing(200);
    }

    void list() throws IOException {
        List<SnapshotReport.Entry> snapshots = new Snapshots(user.fs())
                .list(directory(), false).stream()
                        .flatMap(found -> found.getSnapshotsList().stream())
                        .toList();
        exchange.streamJson(json -> {
            json.beginObject().name("SnapshotList").beginArray();
            for (SnapshotReport.Entry snapshot : snapshots) {
                ClusterPath root = pathOf(snapshot.getName());
                Stat stat = user.find(root);
                if (stat != null) {
                    json.beginObject();
                    json.name("snapshotID").value(InodeNumbers.snapshotOf(stat.inode()));
                    json.name("deletionStatus").value("ACTIVE");
                    json.name("fullPath").value(root.toString());
                    FileStatuses.write(json.name("dirStatus"), user, root.name(), dated(stat, snapshot));
                    json.endObject();
                }
            }
            json.endArray().endObject();
        });
    }

    /** The directories that have snapshots or a schedule, since none needs to be made snapshottable. */
    void directories() throws IOException {
        List<SnapshotReport.Directory> directories = new Snapshots(user.fs())
                .list(user.files().stat(ClusterPath.ROOT).handle(), true);
        exchange.streamJson(json -> {
            json.beginObject().name("SnapshottableDirectoryList").beginArray();
            for (SnapshotReport.Directory directory : directories) {
                ClusterPath at = Snapshots.pathOf(ClusterPath.ROOT, directory);
                Stat stat = user.find(at);
                if (stat != null) {
                    json.beginObject();
                    json.name("snapshotNumber").value(directory.getSnapshotsCount());
                    json.name("snapshotQuota").value(Limits.SNAPSHOTS);
                    json.name("parentFullPath")
                            .value(at.isRoot() ? "" : at.parent().toString());
                    FileStatuses.write(json.name("dirStatus"), user, at.name(), stat);
                    json.endObject();
                }
            }
            json.endArray().endObject();
        });
    }

    void diff() throws IOException {
        if (!Uninterruptibles.tryAcquireUninterruptibly(DIFFS, DIFF_WAIT)) {
            throw FsException.of(Code.EBUSY, "The web daemon is busy comparing other snapshots; try again.");
        }
        try {
            sendDiff();
        } catch (FsException e) {
            throw e.code() != Code.E2BIG
                    ? e
                    : FsException.of(
                            Code.E2BIG,
                            "%s has more changes than the web daemon can hold; compare it through varve://, or with 'varve snapshot diff'.",
                            path);
        } finally {
            DIFFS.release();
        }
    }

    private void sendDiff() throws IOException {
        ByteString from = exchange.target().bytes(OLD_NAME);
        ByteString to = exchange.target().bytes(NAME);
        List<HdfsSnapshots.DiffEntry> entries = HdfsSnapshots.diff(user.files(), path, from, to, DIFF_BYTES);
        exchange.streamJson(json -> {
            json.beginObject().name("SnapshotDiffReport").beginObject();
            json.name("snapshotRoot").value(path.toString());
            json.name("fromSnapshot").value(from.toStringUtf8());
            json.name("toSnapshot").value(to.toStringUtf8());
            json.name("diffList").beginArray();
            for (HdfsSnapshots.DiffEntry entry : entries) {
                json.beginObject().name("type").value(entry.type());
                json.name("sourcePath").value(entry.source().toStringUtf8());
                if (entry.target() != null) {
                    json.name("targetPath").value(entry.target().toStringUtf8());
                }
                json.endObject();
            }
            json.endArray().endObject().endObject();
        });
    }

    private Handle directory() throws FsException {
        Stat stat = ReadOperations.existing(user, path);
        if (!stat.isDirectory()) {
            throw FsException.of(Code.ENOTDIR, "%s: Not a directory.", path);
        }
        return stat.handle();
    }

    private ClusterPath pathOf(ByteString snapshot) {
        return path.child(InodeNumbers.SNAPSHOT_LIST_NAME).child(snapshot);
    }

    /** HDFS gives the time at which a snapshot was taken as its modification time. */
    private static Stat dated(Stat root, SnapshotReport.Entry snapshot) {
        return snapshot.getTakenNanos() == 0
                ? root
                : new Stat(
                        root.attributes().toBuilder()
                                .setMtimeNanos(snapshot.getTakenNanos())
                                .build(),
                        0,
                        0);
    }
}
