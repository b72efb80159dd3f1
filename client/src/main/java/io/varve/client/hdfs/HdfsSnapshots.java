package io.varve.client.hdfs;

import com.google.protobuf.ByteString;
import io.varve.client.api.SnapshotDiff;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** HDFS's names for snapshots, and its report of their differences. */
public final class HdfsSnapshots {
    private static final DateTimeFormatter DEFAULT_NAME =
            DateTimeFormatter.ofPattern("'s'yyyyMMdd-HHmmss.SSS", Locale.ROOT);
    private static final ByteString PRESENT = ByteString.copyFromUtf8(".");

    private HdfsSnapshots() {}

    /**
     * Paths are relative to the directory.
     *
     * @param type the name of one of HDFS's DiffTypes
     * @param target only for a rename
     */
    public record DiffEntry(
            String type, ByteString source, @Nullable ByteString target) {}

    public static String defaultName() {
        return DEFAULT_NAME.format(ZonedDateTime.now(ZoneId.systemDefault()));
    }

    /** Both "" and "." name the present state. Fails with E2BIG if it needs more than about {@code maxBytes} of heap. */
    public static List<DiffEntry> diff(
            VarveFiles files, ClusterPath directory, ByteString from, ByteString to, long maxBytes) throws FsException {
        return SnapshotDiff.between(files, directory, state(from), state(to), false, maxBytes).stream()
                .map(HdfsSnapshots::entry)
                .toList();
    }

    private static DiffEntry entry(SnapshotDiff.Change change) {
        ByteString source = relative(change.before());
        return switch (change.kind()) {
            case MODIFIED -> new DiffEntry("MODIFY", source, null);
            case CREATED -> new DiffEntry("CREATE", source, null);
            case DELETED -> new DiffEntry("DELETE", source, null);
            case RENAMED -> new DiffEntry("RENAME", source, relative(change.after()));
        };
    }

    private static ByteString state(ByteString name) {
        return name.equals(PRESENT) ? ByteString.EMPTY : name;
    }

    private static ByteString relative(ClusterPath path) {
        return path.toBytes().substring(1);
    }
}
