package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Samples;
import io.varve.nativetest.harness.TestProcess;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.StripePart;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** Coded files on a mount while their servers and disks fail. Each test starts from a whole 4+2 file on seven hosts. */
@Tag("long")
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ErasureCodingTest {
    private static final int MEBIBYTES = 8;
    private static final int PART_BYTES = (MEBIBYTES << 20) / 4;

    private static Site site;

    @BeforeAll
    static void start() throws IOException {
        site = new Site("repair-grace = 10m", "cluster-wait = 5s");
        for (int number = 1; number <= 7; number++) {
            site.addChunkServer("chunk-" + number, "rack = rack-" + number % 3);
        }
        site.found();
        site.up();
        Samples.writeRandom(site.cluster.scratch().resolve("coded"), MEBIBYTES << 20, 1);
        site.outside.ok("varve policy set / --erasure 4+2; varve fs -put coded /coded; varve policy wait /");
    }

    @AfterAll
    static void stop() {
        site.close();
    }

    @Test
    @Order(1)
    void thePartsBearTheLossOfARack() throws FsException {
        assertThat(holders())
                .extracting(Server::getHost)
                .doesNotHaveDuplicates()
                .hasSize(6);
        assertThat(holders())
                .extracting(Server::getRack)
                .containsExactlyInAnyOrder("rack-0", "rack-0", "rack-1", "rack-1", "rack-2", "rack-2");
        Await.until("the copies have gone", () -> site.storedBytes() < 1.6 * (MEBIBYTES << 20));
    }

    @Test
    @Order(2)
    void twoServersMayBeDownAndAThirdCostsOnlyTheBytesThatItHad() throws IOException {
        List<TestProcess> servers =
                holders().stream().map(server -> site.process(server.getName())).toList();
        servers.get(0).kill();
        servers.get(2).freeze();
        site.assertIntact("coded");
        servers.get(2).kill();
        Await.until(
                "fsck knows",
                () -> site.outside.run("varve fsck").lines().equals(List.of("at risk (4 of 6 parts): /coded")));

        servers.get(5).kill();
        assertThat(List.of(readsRight(0), readsRight(1), readsRight(2), readsRight(3)))
                .containsExactly(false, true, false, true);
        assertThat(site.outside.run("varve fsck").lines()).containsExactly("lost (3 of 6 parts): /coded");

        site.up();
        site.awaitHealthy();
        site.assertIntact("coded");
    }

    @Test
    @Order(3)
    void lostAndRottenPartsAreRebuilt() throws IOException {
        List<Path> files = partFiles();
        Files.delete(files.get(1));
        Rot.flipByte(files.get(4), PART_BYTES / 2);

        site.assertIntact("coded");
        Await.until(
                "every part is sound",
                () -> site.outside.run("varve fsck --verify").exitCode() == 0);
        assertThat(holders()).extracting(Server::getHost).doesNotHaveDuplicates();
        site.assertIntact("coded");
    }

    @Test
    @Order(4)
    void aServerLeavesOnlyIfEnoughHostsRemain() throws IOException {
        String leaving = holders().get(0).getName();
        site.outside.ok("varve admin decommission " + leaving);
        site.await(
                "it is empty",
                status -> assertThat(Site.server(status, leaving).getCopies()).isZero());
        assertThat(holders())
                .extracting(Server::getHost)
                .doesNotHaveDuplicates()
                .doesNotContain(leaving);

        Result refused =
                site.outside.run("varve admin decommission " + holders().get(0).getName());
        assertThat(refused.exitCode()).isNotZero();
        assertThat(refused.stderr()).contains("5 hosts for data that is coded in 6 parts");
        site.assertIntact("coded");
    }

    @Test
    @Order(5)
    void aBlockThatRotsWhileTwoPartsAreGoneIsAllThatIsLost() throws IOException {
        List<Path> files = partFiles();
        List<TestProcess> emptied = holders().subList(4, 6).stream()
                .map(server -> site.process(server.getName()))
                .toList();
        emptied.forEach(TestProcess::kill);
        Files.delete(files.get(4));
        Files.delete(files.get(5));
        byte[] content = Files.readAllBytes(site.cluster.scratch().resolve("coded"));
        int bad = 10 * Checksums.BLOCK_BYTES;
        Rot.flipWherever(files.get(0).getParent().getParent(), ByteBuffer.wrap(content, bad, 64));
        emptied.forEach(TestProcess::start);

        Await.until("the parity is back", () -> partFiles().size() == 6);
        site.process(holders().get(1).getName()).kill();
        try (VarveClient client = site.cluster.connect();
                VarveFile file = client.files().open(ClusterPath.ROOT.child("coded"), Access.READ)) {
            // The second part's block in the same place is now out of reach too.
            for (int at = 0; at < content.length; at += Checksums.BLOCK_BYTES) {
                if (at != bad && at != PART_BYTES + bad) {
                    ByteBuffer block = ByteBuffer.allocate(Checksums.BLOCK_BYTES);
                    file.read(at, block);
                    assertThat(block.flip()).isEqualTo(ByteBuffer.wrap(content, at, Checksums.BLOCK_BYTES));
                }
            }
            assertThatThrownBy(() -> file.read(bad, ByteBuffer.allocate(1))).isInstanceOf(FsException.class);
        }
    }

    private static boolean readsRight(int part) {
        Result read = site.shell.with("PART", part).with("BYTES", PART_BYTES).run("""
                dd if=coded iflag=direct bs=$BYTES skip=$PART count=1 status=none of="$SCRATCH"/read
                dd if="$SCRATCH"/coded bs=$BYTES skip=$PART count=1 status=none | cmp - "$SCRATCH"/read""");
        if (read.exitCode() != 0) {
            assertThat(read.stderr()).contains("Input/output error");
        }
        return read.exitCode() == 0;
    }

    private static List<StripePart> parts() throws FsException {
        return Iterables.getOnlyElement(site.layouts("coded").get(0).getStripesList())
                .getPartsList();
    }

    private static List<Server> holders() throws FsException {
        return parts().stream()
                .map(part -> Iterables.getOnlyElement(part.getHoldersList()).getServer())
                .toList();
    }

    private static List<Path> partFiles() throws IOException {
        List<Path> files = new ArrayList<>();
        for (StripePart part : parts()) {
            files.addAll(
                    site.copies(part.getChunk(), part.getHolders(0).getServer().getName()));
        }
        return files;
    }
}
