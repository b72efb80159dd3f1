package io.varve.chunk.server;

import static io.varve.chunk.server.TestCluster.eventually;
import static io.varve.chunk.server.TestCluster.source;
import static io.varve.chunk.store.Frames.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import com.codahale.metrics.Counter;
import com.google.common.collect.RangeSet;
import com.google.common.primitives.Bytes;
import io.varve.chunk.server.TestCluster.Node;
import io.varve.chunk.store.Frames;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.config.Setting;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.FetchCopy;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Source;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class OrdersTest {
    private static final int LENGTH = 3_000_000;
    private static final int FRAME_BYTES = 100_000;
    private static final byte[] CONTENT = Frames.random(1, LENGTH);

    private static TestCluster cluster;
    private static Node a;
    private static Node b;
    private static Node c;

    @BeforeAll
    static void start(@TempDir Path folder) throws IOException {
        cluster = new TestCluster(folder, true);
        a = cluster.node().start();
        b = cluster.node().start();
        c = cluster.node().start();
    }

    @AfterAll
    static void stop() throws IOException {
        cluster.close();
    }

    @Test
    void copiesAreListedInPagesAndKeepTheirStateAcrossARestart() throws IOException {
        Node node = cluster.node().start();
        long open = cluster.write(CONTENT, FRAME_BYTES, node);
        long sealed = cluster.write(CONTENT, FRAME_BYTES, node);
        long dropped = cluster.write(CONTENT, FRAME_BYTES, node);
        node.seal(sealed, FRAME_BYTES);
        node.drop(dropped);
        node.drop(dropped);

        for (int run = 0; run < 2; run++) {
            assertThat(node.list(0, 1))
                    .containsExactly(
                            Copy.newBuilder().setChunk(open).setLength(LENGTH).build());
            assertThat(node.list(open, 10))
                    .containsExactly(Copy.newBuilder()
                            .setChunk(sealed)
                            .setLength(FRAME_BYTES)
                            .setSealed(true)
                            .build());
            assertThat(node.read(open, 0, LENGTH)).isEqualTo(CONTENT);
            assertFails(Code.CHUNK_ABSENT, () -> node.read(dropped, 0, 1));
            node.restart();
        }
        assertThat(node.registration().latest().getStoredBytes())
                .isEqualTo(Files.size(node.file(open)) + Files.size(node.file(sealed)));
    }

    @Test
    void sealingFreesTheTailAndKeepsACopyThatIsTooShort() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a, b);
        for (int length : new int[] {2 * FRAME_BYTES, 2 * FRAME_BYTES, FRAME_BYTES}) {
            a.seal(chunk, length);
            a.verify(chunk, length);
            assertThat(Files.size(a.file(chunk))).isLessThan(length + 1000L);
            assertFails(Code.CHUNK_ABSENT, () -> a.read(chunk, length, 1));
        }

        assertFails(Code.CHUNK_DAMAGED, () -> b.seal(chunk, LENGTH + 1));
        assertFails(Code.CHUNK_DAMAGED, () -> b.verify(chunk, LENGTH + 1));
        assertThat(b.read(chunk, 0, LENGTH)).isEqualTo(CONTENT);
        assertFails(Code.CHUNK_ABSENT, () -> c.seal(chunk, LENGTH));
        assertFails(Code.CHUNK_ABSENT, () -> c.verify(chunk, LENGTH));
    }

    @Test
    void aFetchedCopyHasTheSameLiveAndReclaimedRanges() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a);
        a.trim(chunk, LENGTH, 1_250_000, 1_500_000);
        b.fetch(source(chunk, 0, LENGTH, c, a));

        b.verify(chunk, LENGTH);
        assertThat(b.read(chunk, 1_250_000, 250_000)).isEqualTo(Arrays.copyOfRange(CONTENT, 1_250_000, 1_500_000));
        assertFails(Code.RANGE_GONE, () -> b.read(chunk, 0, 1));
        assertFails(Code.RANGE_GONE, () -> b.read(chunk, 1_499_999, 2));
        assertFails(Code.RANGE_GONE, () -> b.check(chunk, 0, LENGTH));
        assertThat(Files.size(b.file(chunk))).isLessThan(260_000);
        assertThat(b.list(chunk - 1, 1).get(0).getDamaged()).isFalse();
    }

    @Test
    void copiesThatAreDamagedInDifferentPlacesHeal() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a, b);
        // Neighbouring blocks have rotted, and each copy has lost a frame near to one that the other has lost.
        for (int block = 0; block < 10; block++) {
            rot(block % 2 == 0 ? a : b, chunk, block * 4096);
        }
        loseHeader(a, chunk, 5 * FRAME_BYTES);
        loseHeader(b, chunk, 6 * FRAME_BYTES);
        a.restart();
        b.restart();
        assertFails(Code.CHUNK_DAMAGED, () -> a.seal(chunk, LENGTH));

        a.fetch(source(chunk, 0, LENGTH, a, b));
        eventually("the other copy is reported", () -> b.hasReported(chunk));
        b.fetch(source(chunk, 0, LENGTH, b, a));

        for (Node node : List.of(a.restart(), b.restart())) {
            assertThat(node.list(chunk - 1, 1))
                    .containsExactly(Copy.newBuilder()
                            .setChunk(chunk)
                            .setLength(LENGTH)
                            .setSealed(true)
                            .build());
            node.verify(chunk, LENGTH);
            assertThat(node.read(chunk, 0, LENGTH)).isEqualTo(CONTENT);
        }
    }

    @Test
    void aBlockThatIsBadEverywhereIsNeverLaunderedAndTheOldCopyStays() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a, b);
        rot(a, chunk, 2_000_000);
        rot(b, chunk, 2_000_100);
        byte[] before = Files.readAllBytes(a.file(chunk));

        assertFails(Code.CHUNK_DAMAGED, () -> a.fetch(source(chunk, 0, LENGTH, a, b)));
        long assembled = cluster.newChunk();
        assertFails(Code.CHUNK_DAMAGED, () -> c.assemble(assembled, source(chunk, 1_999_000, 2_000_001, a, b)));

        assertThat(Files.readAllBytes(a.file(chunk))).isEqualTo(before);
        assertThat(c.file(assembled)).isNull();
    }

    @Test
    void aLostBlockIsCopiedAsLostAndNotAsReclaimedAndGoesWhenItDies() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a);
        a.trim(chunk, LENGTH, 1_000_000, LENGTH);
        rot(a, chunk, 1_000_010);
        RangeSet<Long> lost = Ranges.between(1_000_000, 1_004_096);
        Damage damage = Damage.newBuilder().addAllBad(Ranges.toWire(lost)).build();
        assertThat(a.examine(chunk, LENGTH)).isEqualTo(damage);

        assertThat(b.fetch(source(chunk, 0, LENGTH, a), lost)).isEqualTo(damage);

        assertThat(b.restart().list(chunk - 1, 1).get(0).getDamaged()).isTrue();
        assertThat(b.examine(chunk, LENGTH)).isEqualTo(damage);
        assertFails(Code.RANGE_GONE, () -> b.read(chunk, 999_999, 1));
        assertFails(Code.CHUNK_DAMAGED, () -> b.read(chunk, 1_004_095, 1));
        assertThat(b.read(chunk, 1_004_096, LENGTH - 1_004_096))
                .isEqualTo(Arrays.copyOfRange(CONTENT, 1_004_096, LENGTH));

        b.trim(chunk, LENGTH, 1_000_000, 2_000_000);
        assertThat(Files.size(b.file(chunk))).isLessThan(1_100_000);
        assertThat(b.examine(chunk, LENGTH)).isEqualTo(damage);

        b.trim(chunk, LENGTH, 1_004_096, 2_000_000);
        b.verify(chunk, LENGTH);
        assertThat(b.read(chunk, 1_004_096, 995_904)).isEqualTo(Arrays.copyOfRange(CONTENT, 1_004_096, 2_000_000));
    }

    @Test
    void aChunkWhoseOnlyBlockIsLostCanBeCopied() throws IOException {
        long chunk = cluster.write(Arrays.copyOf(CONTENT, 100), FRAME_BYTES, a);
        a.seal(chunk, 100);
        rot(a, chunk, 10);
        RangeSet<Long> lost = Ranges.between(0, 100);
        Damage damage = Damage.newBuilder().addAllBad(Ranges.toWire(lost)).build();
        assertThat(a.examine(chunk, 100)).isEqualTo(damage);

        assertThat(b.fetch(source(chunk, 0, 100, a), lost)).isEqualTo(damage);

        assertThat(b.examine(chunk, 100)).isEqualTo(damage);
        assertFails(Code.CHUNK_DAMAGED, () -> b.read(chunk, 0, 100));
    }

    @Test
    void aLostFrameAndACutTailCostOnlyTheirOwnBytes() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a);
        a.seal(chunk, LENGTH);
        loseHeader(a, chunk, 5 * FRAME_BYTES);
        try (FileChannel file = FileChannel.open(a.file(chunk), StandardOpenOption.WRITE)) {
            file.truncate(file.size() - 1000);
        }

        Damage found = a.examine(chunk, LENGTH);
        RangeSet<Long> lost = Ranges.fromWire(found.getBadList());
        assertThat(lost).isEqualTo(Ranges.between(500_000, 600_000).union(Ranges.between(2_900_000, LENGTH)));
        assertThat(found.getFlawed()).isTrue();

        a.fetch(source(chunk, 0, LENGTH, a), lost);
        assertThat(a.examine(chunk, LENGTH))
                .isEqualTo(found.toBuilder().clearFlawed().build());
        assertThat(a.read(chunk, 0, 500_000)).isEqualTo(Arrays.copyOf(CONTENT, 500_000));
        assertThat(a.read(chunk, 600_000, 2_300_000)).isEqualTo(Arrays.copyOfRange(CONTENT, 600_000, 2_900_000));
    }

    @Test
    void aFetchGivesUpOnlyWhatTheLeaderAndItsOwnCopyAgreeIsLost() throws IOException {
        Node down = cluster.node().start();
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a, down);
        down.stop();
        rot(a, chunk, 0);
        RangeSet<Long> second = Ranges.between(4096, 8192);

        assertFails(Code.UNREACHABLE, () -> b.fetch(source(chunk, 0, LENGTH, a, down), second));
        Damage left = a.fetch(source(chunk, 0, LENGTH, a), Ranges.between(0, 8192));

        assertThat(b.file(chunk)).isNull();
        assertThat(Ranges.fromWire(left.getBadList())).isEqualTo(Ranges.between(0, 4096));
        assertThat(a.read(chunk, 4096, 4096)).isEqualTo(Arrays.copyOfRange(CONTENT, 4096, 8192));
    }

    @Test
    void damageThatTheLeaderHasSeenIsNotReportedAgain() throws IOException {
        Node node = cluster.node().start();
        long chunk = cluster.write(CONTENT, FRAME_BYTES, node);
        node.seal(chunk, LENGTH);
        rot(node, chunk, 0);
        node.examine(chunk, LENGTH);
        node.restart().examine(chunk, LENGTH);
        Counter reports = node.daemon.metrics().counter("chunk.damage_reports");

        assertFails(Code.CHUNK_DAMAGED, () -> node.check(chunk, 0, 100));
        assertFails(Code.CHUNK_DAMAGED, () -> node.verify(chunk, LENGTH));
        assertThat(reports.getCount()).isZero();

        rot(node, chunk, 4096);
        assertFails(Code.CHUNK_DAMAGED, () -> node.check(chunk, 0, LENGTH));
        assertThat(reports.getCount()).isOne();
    }

    @Test
    void aFetchGoesRoundADeadServerAndSaysSoIfThereIsNoOther() throws IOException {
        Node down = cluster.node().start();
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a, down);
        down.stop();

        assertFails(Code.UNREACHABLE, () -> b.fetch(source(chunk, 0, LENGTH, c, down)));
        b.fetch(source(chunk, 0, LENGTH, down, a));
        assertThat(b.read(chunk, 0, LENGTH)).isEqualTo(CONTENT);
    }

    @Test
    void anAssembledChunkHoldsTheRangesBackToBack() throws IOException {
        long near = cluster.write(CONTENT, FRAME_BYTES, a, b);
        long far = cluster.write(CONTENT, 777, c);
        rot(a, near, 500_000);
        long chunk = cluster.newChunk();
        Source[] sources = {source(near, 123, 1_500_001, b, a), source(far, 5, 6, c), source(far, 1000, 2_000_000, c)};
        byte[] expected = Bytes.concat(
                Arrays.copyOfRange(CONTENT, 123, 1_500_001),
                new byte[] {CONTENT[5]},
                Arrays.copyOfRange(CONTENT, 1000, 2_000_000));

        a.assemble(chunk, sources);
        c.trim(far, LENGTH, 0, 1);
        a.assemble(chunk, sources);

        a.verify(chunk, expected.length);
        assertThat(a.read(chunk, 0, expected.length)).isEqualTo(expected);
        assertFails(Code.RANGE_GONE, () -> b.assemble(chunk, sources));
    }

    @Test
    void aCheckReportsRotButCannotCondemnASoundCopy() throws IOException {
        long chunk = cluster.write(CONTENT, FRAME_BYTES, a, b);
        rot(b, chunk, 2_500_000);

        a.check(chunk, 1, LENGTH);
        b.check(chunk, 0, 2_500_000);
        assertFails(Code.CHUNK_DAMAGED, () -> b.check(chunk, 1, LENGTH));
        assertFails(Code.CHUNK_ABSENT, () -> c.check(chunk, 0, LENGTH));

        eventually("both are reported", () -> b.hasReported(chunk) && c.hasReported(chunk));
        assertThat(a.hasReported(chunk)).isFalse();
    }

    @Test
    void rotAndVanishedFilesAreReportedThoughNobodyReadsThem() throws IOException {
        Node node = cluster.node();
        node.config = node.config.with(Setting.SCRUB_PERIOD, "1s");
        long rotten = cluster.write(CONTENT, FRAME_BYTES, node.start());
        long vanished = cluster.write(CONTENT, FRAME_BYTES, node);
        node.seal(rotten, LENGTH);
        rot(node, rotten, LENGTH - 100);
        Files.delete(node.file(vanished));

        eventually("both are reported", () -> node.hasReported(rotten) && node.hasReported(vanished));
        assertThat(node.list(0, 10))
                .containsExactly(Copy.newBuilder()
                        .setChunk(rotten)
                        .setLength(LENGTH)
                        .setSealed(true)
                        .setDamaged(true)
                        .build());
    }

    @Test
    void aFetchThatOutlivesItsConnectionChangesNothing() throws IOException {
        Node slow = cluster.node().start();
        long chunk = cluster.write(CONTENT, FRAME_BYTES, slow);
        CompletableFuture<Void> secret = new CompletableFuture<>();
        cluster.leader.held.put(slow.config.name(), secret);
        slow.restart();
        Path drafts = a.config.dataFolders().get(0).resolve("drafts");
        Connection old = a.registration().connection();

        a.begin(Order.newBuilder().setFetch(FetchCopy.newBuilder().setSource(source(chunk, 0, 1000, slow))));
        eventually("the fetch has begun", () -> drafts.toFile().list().length > 0);
        old.close();
        eventually(
                "it reconnects",
                () -> a.registration() != null && a.registration().connection() != old);
        secret.complete(null);
        eventually("the fetch has ended", () -> drafts.toFile().list().length == 0);

        assertThat(a.file(chunk)).isNull();
    }

    private static void rot(Node node, long chunk, int offset) throws IOException {
        Frames.flip(node.file(chunk), Frames.positionOf(node.file(chunk), CONTENT, offset));
    }

    private static void loseHeader(Node node, long chunk, int frameOffset) throws IOException {
        int checksumBytes = Checksums.blocks(FRAME_BYTES) * Integer.BYTES;
        Frames.flip(node.file(chunk), Frames.positionOf(node.file(chunk), CONTENT, frameOffset) - checksumBytes - 1L);
    }
}
