package io.varve.nativetest.fault;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Samples;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.chunk.Checksums;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Files that share a chunk, of which one has a block that is bad on every copy. */
@Tag("long")
class LostBlockTest {
    private static final List<String> SERVERS = List.of("chunk-1", "chunk-2", "chunk-3");
    private static final int FILE_BYTES = 20_000;
    private static final String READ_DIRECT = "dd iflag=direct bs=1M status=none";

    private static Site site;
    private static int seed;

    @BeforeAll
    static void start() throws IOException {
        site = Site.start(3, "repair-grace = 3s");
    }

    @AfterAll
    static void stop() {
        site.close();
    }

    @AfterEach
    void reset() {
        site.reset();
        site.awaitHealthy();
    }

    @Test
    void theOtherBlocksOutliveEveryDiskAndDeletingTheFileHeals() throws IOException {
        writeSharingAChunk("a", "hit", "z");
        rot("hit", 0, SERVERS);
        assertThat(site.outside.run("varve fsck --verify").text()).isEqualTo("lost (0 of 3 copies): /hit\n");
        assertThat(site.outside.run("varve fsck").text()).isEqualTo("lost (0 of 3 copies): /hit\n");

        for (String server : SERVERS) {
            site.process(server).kill();
            site.process("meta-1").kill();
            site.outside.with("DATA", site.data(server)).ok("rm -r \"$DATA\"; mkdir \"$DATA\"");
            site.up();
            site.await("the new disk has its copy", status -> {
                assertThat(status.getChunkServersList())
                        .filteredOn(each -> each.getCopies() > 0)
                        .hasSize(3)
                        .allMatch(each -> each.getUp());
                assertThat(status.getProblemsList()).singleElement().asString().contains("the same 4");
            });
        }

        assertThat(site.outside.run("varve fsck").text()).isEqualTo("lost (0 of 3 copies): /hit\n");
        assertThat(site.shell.run("head -c 1 hit").stderr()).contains("Input/output error");
        site.shell.ok("cmp -i 4096 hit \"$SCRATCH/hit\"; rm hit");
        site.awaitHealthy();
        site.outside.ok("varve fsck --verify");
        site.assertIntact("a");
        site.assertIntact("z");
    }

    @Test
    void overwritingTheBlockHeals() throws IOException {
        writeSharingAChunk("a", "hit", "z");
        rot("hit", 1, SERVERS);
        assertThat(site.shell.run(READ_DIRECT + " if=hit").stderr()).contains("Input/output error");
        site.awaitProblem("damaged in the same 4");

        site.shell.ok("dd if=\"$SCRATCH/hit\" of=hit bs=4096 skip=1 seek=1 count=1 conv=notrunc status=none");

        site.awaitHealthy();
        site.outside.ok("varve fsck --verify");
        site.assertIntact("hit");
    }

    @Test
    void aFileWhoseCopiesAreAllDamagedInDifferentPlacesReadsWhole() throws IOException {
        writeSharingAChunk("hit");
        for (int i = 0; i < SERVERS.size(); i++) {
            rot("hit", i, SERVERS.subList(i, i + 1));
        }

        site.assertIntact("hit");

        Await.until(
                "all are mended", () -> site.outside.run("varve fsck --verify").exitCode() == 0);
    }

    @Test
    void aFrameHeaderAndTheIndexThatAreBadEverywhereCostOnlyThatFrame() throws IOException {
        writeSharingAChunk("a", "hit", "z");
        byte[] content = Files.readAllBytes(site.cluster.scratch().resolve("hit"));
        long chunk = site.extents("hit").get(0).getToken().getChunk();
        for (String server : SERVERS) {
            site.process(server).stop();
        }
        for (String server : SERVERS) {
            Path copy = site.copies(chunk, server).get(0);
            int checksumBytes = Checksums.blocks(FILE_BYTES) * Integer.BYTES;
            Rot.flipByte(copy, Bytes.indexOf(Files.readAllBytes(copy), content) - checksumBytes - 1L);
            Rot.flipByte(copy, Files.size(copy) - 1);
        }
        site.up();
        site.assertIntact("z");

        Await.until(
                "the others have three sound copies again",
                () -> site.extents("z").get(0).getSoundCopies() == 3
                        && site.extents("hit").get(0).getLostCount() == 1);
        assertThat(site.outside.run("varve fsck --verify").text()).isEqualTo("lost (0 of 3 copies): /hit\n");
        assertThat(site.shell.run(READ_DIRECT + " if=hit").stderr()).contains("Input/output error");
        site.assertIntact("a");
    }

    @Test
    void aLostBlockReturnsWhenADiskGivesItAgain() throws IOException {
        writeSharingAChunk("hit");
        Path copy = site.copies(site.extents("hit").get(0).getToken().getChunk(), "chunk-2")
                .get(0);
        byte[] sound = Files.readAllBytes(copy);
        rot("hit", 2, SERVERS);
        site.outside.run("varve fsck --verify");
        site.awaitProblem("damaged in the same 4");

        Files.write(copy, sound, StandardOpenOption.WRITE);

        site.assertIntact("hit");
        site.awaitHealthy();
        site.outside.ok("varve fsck --verify");
    }

    @Test
    void aBlockOnAStoppedServerIsWaitedForOnceAndReturnsWithIt() throws IOException {
        String name = "two\nlines";
        writeSharingAChunk("a", "hit");
        site.shell.with("NAME", name).ok("mv hit \"$NAME\"");
        site.process("chunk-3").stop();
        rot("hit", 0, SERVERS.subList(0, 2));

        try (ExtraMount impatient = site.cluster.mount("wait=10s")) {
            Shell shell = site.shell.cd(impatient.path()).with("NAME", name);
            long start = System.nanoTime();
            Result read = shell.run("cat \"$NAME\"");
            Duration took = Duration.ofNanos(System.nanoTime() - start);

            assertThat(read.stderr()).contains("Input/output error");
            assertThat(took)
                    .isBetween(Duration.ofSeconds(10), Duration.ofSeconds(20).minusMillis(1));
            assertThat(impatient.process().log()).contains("Cannot read \"/two\\nlines\" from byte 0");
            shell.ok("cmp a \"$SCRATCH/a\"");

            site.up();
            shell.ok("cmp \"$NAME\" \"$SCRATCH/hit\"");
        }
        site.awaitHealthy();
        site.outside.ok("varve fsck --verify");
    }

    /** The client ends, so the chunk is sealed. */
    private static void writeSharingAChunk(String... names) throws IOException {
        try (VarveClient client = site.cluster.connect()) {
            for (String name : names) {
                Path sample = Samples.writeRandom(site.cluster.scratch().resolve(name), FILE_BYTES, ++seed);
                try (OutputStream out = client.files().newOutputStream(ClusterPath.ROOT.child(name))) {
                    out.write(Files.readAllBytes(sample));
                }
            }
        }
        long chunk = site.extents(names[0]).get(0).getToken().getChunk();
        for (String name : names) {
            assertThat(site.extents(name)).allMatch(extent -> extent.getToken().getChunk() == chunk);
        }
        for (String server : SERVERS) {
            Await.until("the copy is sealed", () -> !site.copies(chunk, server).isEmpty());
        }
    }

    private static void rot(String name, int block, List<String> servers) throws IOException {
        byte[] content = Files.readAllBytes(site.cluster.scratch().resolve(name));
        for (String server : servers) {
            Rot.flipWherever(site.data(server), ByteBuffer.wrap(content, block * 4096, 4096));
        }
    }
}
