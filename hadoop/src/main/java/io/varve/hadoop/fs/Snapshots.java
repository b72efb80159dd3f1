package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFiles;
import io.varve.client.hdfs.HdfsSnapshots;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.NameText;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport;
import org.jspecify.annotations.Nullable;

/** Snapshots in HDFS's terms. */
final class Snapshots {
    private Snapshots() {}

    /** Returns the snapshot's path. */
    static ClusterPath create(VarveFiles files, ClusterPath directory, @Nullable String given) throws IOException {
        String name = given == null || given.isEmpty() ? HdfsSnapshots.defaultName() : given;
        files.fs().createSnapshot(Lookups.existing(files, directory).handle(), NameText.bytes(name));
        return directory.child(InodeNumbers.SNAPSHOT_LIST_NAME).child(name);
    }

    static void rename(VarveFiles files, ClusterPath directory, String from, String to) throws IOException {
        files.fs().renameSnapshot(holding(files, directory, from), NameText.bytes(from), NameText.bytes(to));
    }

    static void delete(VarveFiles files, ClusterPath directory, String name) throws IOException {
        files.fs().deleteSnapshot(holding(files, directory, name), NameText.bytes(name));
    }

    static SnapshotDiffReport diff(VarveFiles files, ClusterPath directory, String from, String to) throws IOException {
        List<SnapshotDiffReport.DiffReportEntry> entries = new ArrayList<>();
        for (HdfsSnapshots.DiffEntry entry : HdfsSnapshots.diff(
                files, directory, state(files, directory, from), state(files, directory, to), Long.MAX_VALUE)) {
            entries.add(new SnapshotDiffReport.DiffReportEntry(
                    SnapshotDiffReport.DiffType.valueOf(entry.type()),
                    entry.source().toByteArray(),
                    entry.target() == null ? null : entry.target().toByteArray()));
        }
        return new SnapshotDiffReport(directory.toString(), from, to, entries);
    }

    /** Names a missing snapshot, which would otherwise be reported as a missing directory. */
    private static ByteString state(VarveFiles files, ClusterPath directory, String name) throws IOException {
        if (!name.isEmpty() && !name.equals(".")) {
            holding(files, directory, name);
        }
        return NameText.bytes(name);
    }

    private static Handle holding(VarveFiles files, ClusterPath directory, String name) throws IOException {
        Handle handle = Lookups.existing(files, directory).handle();
        if (name.isEmpty()
                || Lookups.find(
                                files,
                                directory.child(InodeNumbers.SNAPSHOT_LIST_NAME).child(name))
                        == null) {
            throw new IOException("%s has no snapshot named '%s'.".formatted(directory, name));
        }
        return handle;
    }
}
