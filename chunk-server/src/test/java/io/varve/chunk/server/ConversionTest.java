package io.varve.chunk.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.Sets;
import com.google.common.collect.TreeRangeSet;
import com.google.common.primitives.Bytes;
import io.netty.buffer.ByteBufUtil;
import io.varve.chunk.server.TestCluster.Node;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Random;
import java.util.Set;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Converting, reading, reconstructing and rebuilding parts, on real servers. */
class ConversionTest {
    private static final int BLOCK = Checksums.BLOCK_BYTES;

    private static TestCluster cluster;
    private static final List<Node> NODES = new ArrayList<>();

    private final Random random = new Random(16);

    @BeforeAll
    static void start(@TempDir Path folder) throws IOException {
        cluster = new TestCluster(folder, true);
        for (int i = 0; i < 6; i++) {
            NODES.add(cluster.node().start());
        }
    }

    @AfterAll
    static void stop() throws IOException {
        cluster.close();
    }

    @Test
    void everyChoiceOfTwoLostPartsReadsRightAndRebuilds() throws IOException {
        byte[] content = text(150_001);
        for (boolean compress : List.of(false, true)) {
            TestStripe stripe = fourPlusTwo(order(content, all(content)).setCompress(compress));
            assertThat(stripe.data()).allMatch(part -> part.getPacked() == compress);
            for (Set<Integer> lost : Sets.combinations(ImmutableSet.of(0, 1, 2, 3, 4, 5), 2)) {
                for (int part : lost) {
                    stripe.drop(part);
                }
                assertThat(stripe.read(0, content.length, NODES.get(random.nextInt(6))))
                        .as("without %s", lost)
                        .isEqualTo(content);
                for (int part : lost) {
                    stripe.rebuild(part);
                    TestStripe.verify(NODES.get(part), stripe.parts().get(part));
                }
            }
            assertThat(stripe.read(0, content.length, null)).isEqualTo(content);
        }
    }

    @Test
    void withThreePartsLostTheOthersStillRead() throws IOException {
        byte[] content = text(200_000);
        for (boolean compress : List.of(false, true)) {
            TestStripe stripe = fourPlusTwo(order(content, all(content)).setCompress(compress));
            for (int lost : List.of(0, 2, 5)) {
                stripe.drop(lost);
            }
            for (int kept : List.of(1, 3)) {
                Part part = stripe.parts().get(kept);
                assertReads(stripe, content, part.getStart(), part.getEnd(), NODES.get(4));
            }
            assertFailsWith(Code.CHUNK_ABSENT, () -> stripe.read(0, 1, NODES.get(1)));
            assertFailsWith(Code.CHUNK_DAMAGED, () -> stripe.rebuild(0));
        }
    }

    @Test
    void onlyABlockThatIsBadInTooManyPartsIsLost() throws IOException {
        byte[] content = noise(40 * BLOCK);
        TestStripe stripe = fourPlusTwo(order(content, all(content)));
        stripe.drop(0);
        for (int part = 1; part < 6; part++) {
            stripe.rot(part, part * BLOCK + 7);
        }
        assertReads(stripe, content, 0, content.length, NODES.get(3));
        TestCluster.eventually(
                "the rot is reported",
                () -> NODES.get(1).hasReported(stripe.parts().get(1).getChunk()));

        stripe.rot(2, BLOCK);
        assertFailsWith(Code.CHUNK_DAMAGED, () -> stripe.read(BLOCK, BLOCK + 1, NODES.get(3)));
        assertFailsWith(Code.CHUNK_DAMAGED, () -> stripe.rebuild(0));
        Waits.await(NODES.get(0)
                .begin(Order.newBuilder()
                        .setFetch(stripe.rebuilding(0).addAllLost(Ranges.toWire(Ranges.between(BLOCK, 2 * BLOCK))))));
        assertReads(stripe, content, 0, BLOCK, null);
        assertReads(stripe, content, 2 * BLOCK, 10 * BLOCK, null);
        assertThat(Ranges.fromWire(NODES.get(0)
                        .examine(stripe.parts().get(0).getChunk(), 10 * BLOCK)
                        .getBadList()))
                .isEqualTo(Ranges.between(BLOCK, 2 * BLOCK));
    }

    @Test
    void aRebuiltPartWithOtherBytesIsNotKept() throws IOException {
        byte[] content = noise(8 * BLOCK);
        TestStripe stripe = fourPlusTwo(order(content, all(content)));
        Part replaced = stripe.parts().get(1);
        stripe.drop(0);
        stripe.drop(1);
        Waits.await(cluster.send(
                TestCluster.writeToken(replaced.getChunk(), NODES.get(1)), noise(2 * BLOCK), 2 * BLOCK, NODES.get(1)));
        NODES.get(1).seal(replaced.getChunk(), replaced.getLength());

        assertFailsWith(Code.EIO, () -> TestStripe.verify(NODES.get(1), replaced));
        assertFailsWith(Code.EIO, () -> stripe.rebuild(0));
        assertThat(NODES.get(0).file(stripe.parts().get(0).getChunk())).isNull();
    }

    @Test
    void onlyLiveBytesAreKeptThroughConversionsInEveryDirection() throws IOException {
        byte[] content = Bytes.concat(text(3 << 20), noise(3 << 20));
        RangeSet<Long> live = TreeRangeSet.create();
        for (long at = 5; at < content.length - 60_000; at += random.nextInt(60_000)) {
            live.addAll(Ranges.between(at, at + 1 + random.nextInt(60_000)));
        }
        TestStripe thin = fourPlusTwo(order(content, live));
        assertThat(thin.storedBytes()).isLessThan((long) (1.51 * Ranges.bytes(live)));
        long dead = live.asRanges().iterator().next().upperEndpoint();
        assertFailsWith(Code.RANGE_GONE, () -> thin.read(dead - 1, dead + 1, null));

        thin.drop(1);
        ConvertChunk.Builder again = ConvertChunk.newBuilder().addAllLive(Ranges.toWire(live));
        TestStripe compressed = TestStripe.convert(
                cluster,
                NODES.subList(0, 4),
                1,
                again.clone().addAllSources(thin.sources()).setCompress(true));
        LongSummaryStatistics lengths =
                compressed.data().stream().mapToLong(Part::getLength).summaryStatistics();
        assertThat(lengths.getSum()).isLessThan(Ranges.bytes(live) * 3 / 4);
        assertThat(lengths.getMax()).isLessThan((long) (1.1 * lengths.getAverage()));

        TestStripe single = TestStripe.convert(
                cluster, NODES.subList(5, 6), 0, again.clone().addAllSources(compressed.sources()));
        for (Range<Long> range : live.asRanges()) {
            assertReads(single, content, range.lowerEndpoint(), range.upperEndpoint(), null);
        }
        assertFailsWith(
                Code.RANGE_GONE,
                () -> fourPlusTwo(ConvertChunk.newBuilder()
                        .addAllSources(single.sources())
                        .addAllLive(Ranges.toWire(Ranges.between(5, dead + 1)))));
    }

    @Test
    void incompressibleBytesAreLeftAlone() throws IOException {
        byte[] content = noise(300_000);
        TestStripe untouched = TestStripe.convert(
                cluster,
                NODES.subList(0, 1),
                0,
                order(content, all(content)).setCompress(true).setOnlyToCompress(true));
        assertThat(untouched.incompressible()).isTrue();
        assertThat(untouched.parts()).isEmpty();

        TestStripe coded = fourPlusTwo(order(content, all(content)).setCompress(true));
        assertThat(coded.parts()).noneMatch(Part::getPacked);
        assertReads(coded, content, 0, content.length, null);
    }

    @Test
    void aReaderGetsNoMoreThanItsTokenGrants() throws IOException {
        byte[] content = text(100_000);
        TestStripe stripe = fourPlusTwo(order(content, all(content)).setCompress(true));
        TestStripe other = fourPlusTwo(order(content, all(content)));
        ChunkToken token = TestStripe.token(stripe.parts().get(0), 100, 110).toBuilder()
                .setStripe(stripe.stripe())
                .build();
        Read.Builder read = Read.newBuilder().setToken(token).setOffset(100).setLength(10);
        Node helper = NODES.get(1);

        Reply<ReadReply> reply = helper.read(read);
        assertThat(ByteBufUtil.getBytes(reply.payload())).isEqualTo(Arrays.copyOfRange(content, 100, 110));
        reply.payload().release();
        assertFailsWith(Code.EACCES, () -> helper.read(read.clone().setLength(11)));
        for (ChunkToken.Builder altered : List.of(
                token.toBuilder().clearPacked(),
                token.toBuilder().setStripe(other.stripe()),
                token.toBuilder()
                        .setStripe(stripe.stripe().toBuilder()
                                .setParts(1, other.stripe().getParts(1))))) {
            assertFailsWith(Code.EACCES, () -> helper.read(read.clone().setToken(altered)));
        }
    }

    private static TestStripe fourPlusTwo(ConvertChunk.Builder order) throws FsException {
        return TestStripe.convert(cluster, NODES, 2, order);
    }

    private static ConvertChunk.Builder order(byte[] content, RangeSet<Long> live) throws FsException {
        long chunk = cluster.write(content, 70_000, NODES.get(0));
        return ConvertChunk.newBuilder()
                .setChunk(chunk)
                .addSources(TestCluster.source(chunk, 0, content.length, NODES.get(0)))
                .addAllLive(Ranges.toWire(live));
    }

    private static RangeSet<Long> all(byte[] content) {
        return Ranges.between(0, content.length);
    }

    private static void assertReads(TestStripe stripe, byte[] content, long from, long to, Node helper)
            throws FsException {
        assertThat(Arrays.mismatch(stripe.read(from, to, helper), Arrays.copyOfRange(content, (int) from, (int) to)))
                .isEqualTo(-1);
    }

    private static void assertFailsWith(Code code, ThrowingCallable call) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        FsException.class,
                        e -> assertThat(e.code()).as(e.getMessage()).isEqualTo(code));
    }

    private byte[] noise(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    private byte[] text(int length) {
        StringBuilder text = new StringBuilder();
        while (text.length() < length) {
            text.append("order ").append(random.nextInt(1000)).append(random.nextBoolean() ? " paid\n" : " shipped\n");
        }
        return text.substring(0, length).getBytes(StandardCharsets.US_ASCII);
    }
}
