package io.varve.hadoop.fs;

import com.google.protobuf.ByteString;
import io.varve.client.api.SnapshotDiff;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.NameText;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport;
import org.jspecify.annotations.Nullable;

/** Snapshots in HDFS's terms. */
final class Snapshots {
    private static final DateTimeFormatter DEFAULT_NAME =
            DateTimeFormatter.ofPattern("'s'yyyyMMdd-HHmmss.SSS", Locale.ROOT);

    private Snapshots() {}

    /** Returns the snapshot's path. */
    static ClusterPath create(VarveFiles files, ClusterPath directory, @Nullable String given) throws IOException {
        String name = given == null || given.isEmpty()
                ? DEFAULT_NAME.format(ZonedDateTime.now(ZoneId.systemDefault()))
                : given;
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
        for (SnapshotDiff.Change change :
                SnapshotDiff.between(files, directory, state(files, directory, from), state(files, directory, to))) {
            SnapshotDiffReport.DiffType type = switch (change.kind()) {
                case MODIFIED -> SnapshotDiffReport.DiffType.MODIFY;
                case CREATED -> SnapshotDiffReport.DiffType.CREATE;
                case DELETED -> SnapshotDiffReport.DiffType.DELETE;
                case RENAMED -> SnapshotDiffReport.DiffType.RENAME;
            };
            byte[] target = change.kind() == SnapshotDiff.Kind.RENAMED ? relative(change.after()) : null;
            entries.add(new SnapshotDiffReport.DiffReportEntry(type, relative(change.before()), target));
        }
        return new SnapshotDiffReport(directory.toString(), from, to, entries);
    }

    /** The snapshot's name for a diff. Both "" and "." mean the current state. */
    private static ByteString state(VarveFiles files, ClusterPath directory, String name) throws IOException {
        if (name.isEmpty() || name.equals(".")) {
            return ByteString.EMPTY;
        }
        holding(files, directory, name);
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

    private static byte[] relative(ClusterPath path) {
        return path.toBytes().substring(1).toByteArray();
    }
}
