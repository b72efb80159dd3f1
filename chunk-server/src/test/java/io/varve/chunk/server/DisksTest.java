package io.varve.chunk.server;

import static io.varve.chunk.server.TestCluster.eventually;
import static io.varve.chunk.store.Frames.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.MoreFiles;
import io.varve.chunk.server.TestCluster.Node;
import io.varve.chunk.store.Frames;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.HistoryMark;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class DisksTest {
    private static final byte[] CONTENT = Frames.random(1, 10_000);

    private static TestCluster cluster;

    @TempDir
    static Path folder;

    @BeforeAll
    static void start() throws IOException {
        cluster = new TestCluster(folder, true);
    }

    @AfterAll
    static void stop() throws IOException {
        cluster.close();
    }

    @Test
    void aDiskThatComesBackGivesTheBlocksThatTheCopyMadeMeanwhileLacks() throws IOException {
        Node node =
                cluster.node(folder.resolve("stays"), folder.resolve("returns")).start();
        long chunk = cluster.write(CONTENT, 1000, node);
        node.seal(chunk, CONTENT.length);
        Path one = node.file(chunk);
        node.stop();
        Path other = folder.resolve(one.startsWith(folder.resolve("stays")) ? "returns" : "stays")
                .resolve("chunks")
                .resolve(one.getFileName());
        Files.copy(one, other);
        for (Path file : List.of(one, other)) {
            Frames.flip(file, Frames.positionOf(file, CONTENT, file.equals(one) ? 2000 : 7000));
            Frames.flip(file, Frames.positionOf(file, CONTENT, 9000));
            Files.createFile(file.resolveSibling("%016x.damaged".formatted(chunk)));
        }

        Damage left = node.start().examine(chunk, CONTENT.length);

        assertThat(Ranges.fromWire(left.getBadList())).isEqualTo(Ranges.between(9000, 10_000));
        assertThat(node.read(chunk, 0, 9000)).isEqualTo(Arrays.copyOf(CONTENT, 9000));
        assertThat(List.of(one, other)).filteredOn(Files::exists).hasSize(1);
    }

    @Test
    void theIdAndTheMarkSurviveARestartAndTheLossOfEitherDisk() throws IOException {
        Path first = folder.resolve("first");
        Node node = cluster.node(first).start();
        long id = node.server.getId();
        assertThat(node.registration().beats().get(0).hasMark()).isFalse();
        cluster.write(CONTENT, 1000, node);
        node.stop();

        HistoryMark earlier = cluster.leader.mark;
        cluster.leader.mark =
                HistoryMark.newBuilder().setIncarnation(3).setLogIndex(1).build();
        node.config = node.config.with(Setting.DATA, "added,first");
        assertThat(node.start().registration().beats().get(0).getMark()).isEqualTo(earlier);
        cluster.write(CONTENT, 1000, node);
        node.stop();

        MoreFiles.deleteRecursively(first);
        Heartbeat beat = node.start().registration().beats().get(0);
        assertThat(beat.getServer().getId()).isEqualTo(id);
        assertThat(beat.getMark()).isEqualTo(cluster.leader.mark);
        assertThat(beat.getMetrics().getValuesMap()).containsKeys("chunk.copies", "chunk.appended_bytes");
    }

    @Test
    void aFolderThatIsSomebodyElsesStopsTheStart() throws IOException {
        Node one = cluster.node(folder.resolve("one")).start();
        cluster.node(folder.resolve("two")).start().stop();
        Node both = cluster.node(folder.resolve("two"), folder.resolve("one"));

        assertFails(Code.EBUSY, both::start);
        one.stop();
        assertThat(assertFails(Code.EINVAL, both::start)).hasMessageContaining("different chunk servers");
        Config foreign = one.config.with(Setting.CLUSTER_ID, UUID.randomUUID().toString());
        assertThat(assertFails(Code.EINVAL, () -> ChunkServer.start(foreign))).hasMessageContaining("another cluster");

        long id = one.server.getId();
        assertThat(one.start().server.getId()).isEqualTo(id);
    }

    @Test
    void anUnusableDiskIsLeftOutUnlessItIsTheOnlyOne() throws IOException {
        Path broken = Files.createFile(folder.resolve("not-a-folder")).resolve("disk");
        assertThat(assertFails(Code.EIO, cluster.node(broken)::start)).hasMessageContaining(broken.toString());

        Node node = cluster.node(broken, folder.resolve("works")).start();
        assertThat(node.registration().latest().getFailedDisksList())
                .singleElement()
                .asString()
                .contains(broken.toString());
        assertThat(node.read(cluster.write(CONTENT, 1000, node), 0, CONTENT.length))
                .isEqualTo(CONTENT);
    }

    @Test
    void aFailedDiskIsDroppedAndTheLastOneStopsTheServer() throws IOException {
        Path left = folder.resolve("left");
        Path right = folder.resolve("right");
        Node node = cluster.node(left, right).start();
        List<Long> survivors = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            long chunk = cluster.write(CONTENT, CONTENT.length, node);
            if (node.file(chunk).startsWith(right)) {
                survivors.add(chunk);
            }
        }
        assertThat(survivors).hasSizeBetween(1, 39);

        Files.move(left, folder.resolve("left-pulled"));
        eventually("the disk is reported", () -> node.registration().latest().getFailedDisksCount() == 1);
        assertThat(node.list(0, 100)).extracting(Copy::getChunk).isEqualTo(survivors);
        assertThat(node.read(survivors.get(0), 0, CONTENT.length)).isEqualTo(CONTENT);
        assertThat(node.read(cluster.write(CONTENT, 1000, node), 0, CONTENT.length))
                .isEqualTo(CONTENT);

        Files.move(right, folder.resolve("right-pulled"));
        assertThat(assertFails(Code.EIO, () -> Waits.await(node.daemon.stopped())))
                .hasMessageContaining("no disk that works");
    }
}
