package io.varve.meta.raft;

import io.varve.protocol.daemon.DurableFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.ratis.server.protocol.TermIndex;
import org.apache.ratis.server.storage.FileInfo;
import org.apache.ratis.server.storage.RaftStorage;
import org.apache.ratis.statemachine.SnapshotRetentionPolicy;
import org.apache.ratis.statemachine.StateMachineStorage;
import org.apache.ratis.statemachine.impl.SingleFileSnapshotInfo;
import org.jspecify.annotations.Nullable;

/** The folder of checkpoints, in which Ratis also puts those that it receives. Only the newest is kept. */
public final class CheckpointStorage implements StateMachineStorage {
    /** Where a new cluster starts. Its log begins after this, so every later member is sent a checkpoint. */
    public static final TermIndex FOUNDING = TermIndex.valueOf(0, 1);

    private static final Pattern NAME = Pattern.compile("checkpoint-([0-9]+)-([0-9]+)");

    private final Path folder;
    private volatile @Nullable SingleFileSnapshotInfo latest;

    public CheckpointStorage(Path groupFolder) {
        folder = groupFolder.resolve("sm");
    }

    @Override
    public void init(RaftStorage storage) throws IOException {
        rescan();
    }

    @Override
    public @Nullable SingleFileSnapshotInfo getLatestSnapshot() {
        return latest;
    }

    @Override
    public void format() {
        // There is nothing to prepare: a founder's first checkpoint is in place before Ratis starts.
    }

    @Override
    public void cleanupOldSnapshots(SnapshotRetentionPolicy policy) throws IOException {
        dropOlder();
    }

    public synchronized void dropOlder() throws IOException {
        SingleFileSnapshotInfo newest = latest;
        for (SingleFileSnapshotInfo checkpoint : list()) {
            if (newest != null && checkpoint.getIndex() < newest.getIndex()) {
                Files.deleteIfExists(checkpoint.getFile().getPath());
            }
        }
    }

    /** The index in the log of the checkpoint with this file's name, if it is a checkpoint's. */
    public static OptionalLong indexOf(Path file) {
        Matcher name = NAME.matcher(String.valueOf(file.getFileName()));
        return name.matches() ? OptionalLong.of(Long.parseLong(name.group(2))) : OptionalLong.empty();
    }

    public void publish(Path draft, TermIndex position) throws IOException {
        DurableFiles.createFolders(folder);
        DurableFiles.publish(draft, folder.resolve("checkpoint-" + position.getTerm() + "-" + position.getIndex()));
        rescan();
        dropOlder();
    }

    /**
     * The log is purged up to the newest checkpoint, so that is made durable first. A process that was killed, or whose sync
     * failed, may have left it only in the page cache.
     */
    public synchronized void rescan() throws IOException {
        SingleFileSnapshotInfo newest = list().stream()
                .max(Comparator.comparingLong(SingleFileSnapshotInfo::getIndex))
                .orElse(null);
        if (newest != null) {
            DurableFiles.sync(newest.getFile().getPath());
            DurableFiles.sync(folder);
        }
        latest = newest;
    }

    /** Ratis syncs nothing of a checkpoint that it has received, and is about to drop the log in its favour. */
    public void syncReceived() throws IOException {
        for (Path top : List.of(folder.resolveSibling("tmp"), folder)) {
            if (Files.isDirectory(top)) {
                try (Stream<Path> tree = Files.walk(top)) {
                    for (Path path : tree.toList()) {
                        DurableFiles.sync(path);
                    }
                }
            }
        }
        DurableFiles.sync(Objects.requireNonNull(folder.getParent()));
    }

    private List<SingleFileSnapshotInfo> list() throws IOException {
        if (!Files.isDirectory(folder)) {
            return List.of();
        }
        List<SingleFileSnapshotInfo> found = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.toList()) {
                Matcher name = NAME.matcher(file.getFileName().toString());
                if (name.matches()) {
                    found.add(new SingleFileSnapshotInfo(
                            new FileInfo(file, null), Long.parseLong(name.group(1)), Long.parseLong(name.group(2))));
                }
            }
        }
        return found;
    }
}
