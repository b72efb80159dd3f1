package io.varve.nativetest.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.meta.raft.CheckpointStorage;
import io.varve.nativetest.simulation.disk.SimDisk;
import io.varve.nativetest.simulation.disk.SimFileSystem;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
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
 * What the simulation found about servers that start again. The first three are one case: a process that is killed between a
 * rename and its sync leaves a name that its successor sees and acts on, and that a power cut can still take away.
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

    @Test
    void aDiskThatWasUnreadableWhileTheOtherWasReplacedRejoins() throws IOException {
        SimDisk other = new SimDisk("/other", new SplittableRandom(2));
        Path conf = new SimFileSystem(List.of(disk, other), true).getPath("/varve.conf");
        Config config =
                Config.blank(conf).with(Setting.CLUSTER_ID, CLUSTER.toString()).with(Setting.DATA, "/disk, /other");
        Disks.open(Environment.SYSTEM, config).close();
        other.wipe();
        disk.setTrap(0, () -> {
            throw new IOException("Input/output error");
        });
        long id;
        try (Disks one = Disks.open(Environment.SYSTEM, config)) {
            assertThat(one.inService()).hasSize(1);
            id = one.serverId();
        }

        try (Disks both = Disks.open(Environment.SYSTEM, config)) {
            assertThat(both.inService()).hasSize(2);
            assertThat(both.serverId()).isEqualTo(id);
        }
    }

    private Disk openDisk() throws IOException {
        return new Disk(Environment.SYSTEM, openFolder(), CLUSTER, 0);
    }

    private DataFolder openFolder() throws IOException {
        return DataFolder.open(root, "test", 1, CLUSTER);
    }
}
