package io.varve.nativetest.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.chunk.disk.Disk;
import io.varve.meta.raft.CheckpointStorage;
import io.varve.nativetest.simulation.disk.SimDisk;
import io.varve.nativetest.simulation.disk.SimFileSystem;
import io.varve.protocol.daemon.DataFolder;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.daemon.Environment;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/**
 * A process that is killed between a rename and its sync leaves a name that its successor sees, and that a power cut can
 * still take away. The successor acts on what it sees, so it must first make that durable.
 */
class RestartTest {
    private static final UUID CLUSTER = new UUID(1, 2);

    private final SimDisk disk = new SimDisk("/disk", new SplittableRandom(1));
    private final Path root = new SimFileSystem(List.of(disk), true).getPath("/disk");

    @Test
    void aCheckpointIsDurableBeforeTheLogMayBePurgedUpToIt() throws IOException {
        DurableFiles.createFolders(root.resolve("sm"));
        Files.writeString(root.resolve("sm/checkpoint-3-70"), "state");

        CheckpointStorage checkpoints = new CheckpointStorage(root);
        checkpoints.rescan();

        assertThat(checkpoints.getLatestSnapshot().getIndex()).isEqualTo(70);
        assertThat(disk.losePower()).as("anything was unsynced").isFalse();
    }

    @Test
    void aCopyIsDurableBeforeTheLeaderMayCountOnIt() throws IOException {
        openDisk().close();
        Path copy = root.resolve("chunks/0000000100000001.0.sealed");
        DurableFiles.sync(Files.createFile(copy));

        openDisk().close();

        assertThat(disk.losePower()).as("anything was unsynced").isFalse();
    }

    @Test
    void aLabelIsDurableBeforeItIsActedOn() throws IOException {
        openFolder().close();
        Path draft = Files.write(root.resolve("draft"), Files.readAllBytes(root.resolve("varve.label")));
        DurableFiles.sync(draft);
        Files.move(draft, root.resolve("varve.label"));

        openFolder().close();

        assertThat(disk.losePower()).as("anything was unsynced").isFalse();
    }

    private Disk openDisk() throws IOException {
        return new Disk(Environment.SYSTEM, openFolder(), CLUSTER, 0);
    }

    private DataFolder openFolder() throws IOException {
        return DataFolder.open(root, "test", 1, CLUSTER);
    }
}
