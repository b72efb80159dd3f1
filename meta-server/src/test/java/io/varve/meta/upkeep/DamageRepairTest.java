package io.varve.meta.upkeep;

import static io.varve.meta.upkeep.UpkeepTest.cluster;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableRangeSet;
import io.varve.meta.apply.Machine;
import io.varve.meta.upkeep.UpkeepModel.Box;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Decommission;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Fallocate;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Order.OpCase;
import io.varve.protocol.wire.SetAttributes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;

/** Repair when no copy is sound, retries that keep failing, and files that ask for more copies than there can be. */
class DamageRepairTest {
    /** Not on a multiple of 4 KiB, as in a chunk of small files. */
    private static final ImmutableRangeSet<Long> BLOCK = Ranges.between(10_000, 14_096);

    @Test
    void aBlockThatIsBadEverywhereIsAllThatIsLostWhenEveryDiskIsReplaced() throws FsException {
        try (UpkeepModel cluster = cluster(1, 3, 1, 0)) {
            long chunk = rotten(cluster);
            for (Box box : cluster.holders(chunk)) {
                cluster.replaceDisk(box);
                cluster.electLeader();
                cluster.run(ofSeconds(45));
            }

            assertThreeCopiesLackOnly(cluster, chunk, BLOCK);
            assertThat(cluster.status().getProblemsList())
                    .singleElement()
                    .asString()
                    .contains("the same 4");
            assertThat(locate(cluster, chunk, 0, 10_000).getSoundCopies()).isEqualTo(3);
            LocatedExtent hit = locate(cluster, chunk, 12_000, 9000);
            assertThat(hit.getSoundCopies()).isZero();
            assertThat(Ranges.fromWire(hit.getLostList())).isEqualTo(Ranges.between(12_000, 14_096));
        }
    }

    /** As when a small file has a chunk to itself. */
    @Test
    void aChunkWhoseEveryBlockIsBadIsCalledLostAndHoldsUpNoDraining() throws FsException {
        try (UpkeepModel cluster = cluster(7, 4, 1, 0)) {
            long chunk = cluster.write();
            cluster.holders(chunk).forEach(box -> box.rot(chunk, UpkeepModel.WHOLE));
            Box leaving = cluster.holders(chunk).get(0);
            leaving.scrub();
            drain(cluster, leaving);
            cluster.run(ofMinutes(1));
            cluster.orders.clear();
            cluster.run(ofMinutes(30));

            assertThat(leaving.copies).isEmpty();
            assertThreeCopiesLackOnly(cluster, chunk, UpkeepModel.WHOLE);
            assertThat(Ranges.fromWire(locate(cluster, chunk, 0, 100).getLostList()))
                    .isEqualTo(Ranges.between(0, 100));
            assertThat(cluster.orders).containsOnly(OpCase.LIST);
        }
    }

    @Test
    void aChunkWithALostBlockIsLeftInPeaceAndHealsWhenTheBlockDies() throws FsException {
        try (UpkeepModel cluster = cluster(2, 4, 1, 0)) {
            long chunk = rotten(cluster);
            cluster.orders.clear();
            cluster.run(ofHours(1));
            assertThat(cluster.orders).containsOnly(OpCase.LIST);

            cluster.machine.change(MetaRequest.newBuilder()
                    .setFallocate(Fallocate.newBuilder()
                            .setFile(Machine.handle(cluster.fileOf(chunk)))
                            .setOffset(10_000)
                            .setLength(4096)
                            .setZero(true)));
            cluster.run(ofSeconds(15));

            assertThreeCopiesLackOnly(cluster, chunk, ImmutableRangeSet.of());
            assertThat(cluster.status().getProblemsList()).isEmpty();
        }
    }

    @Test
    void aBlockOnAServerThatIsDownIsNotCalledLostAndReturnsWithIt() throws FsException {
        try (UpkeepModel cluster = cluster(3, 5, 1, 0)) {
            long chunk = cluster.write();
            Box away = cluster.holders(chunk).get(0);
            away.stop();
            cluster.holders(chunk).stream().skip(1).forEach(box -> box.rot(chunk, BLOCK));
            drain(cluster, away);
            cluster.run(ofMinutes(5));

            assertThat(cluster.holders(chunk))
                    .as("the rest has three copies again")
                    .hasSize(4);
            assertThat(locate(cluster, chunk, 0, 20_000).getLostList()).isEmpty();
            assertThat(cluster.machine.state.chunks.find(chunk).getCopiesList()).contains(away.server.getId());

            away.up = true;
            cluster.run(ofMinutes(1));
            assertThreeCopiesLackOnly(cluster, chunk, ImmutableRangeSet.of());
            assertThat(away.copies).isEmpty();
        }
    }

    @Test
    void aDrainedCopyStaysUntilTheOthersHaveWhatOnlyItHas() throws FsException {
        try (UpkeepModel cluster = cluster(4, 4, 1, 0)) {
            long chunk = rotten(cluster);
            Box leaving = cluster.holders(chunk).get(0);
            // Its disk reads the block again, and nobody has noticed.
            leaving.copies.put(chunk, ImmutableRangeSet.of());

            drain(cluster, leaving);
            cluster.run(ofMinutes(1));

            assertThat(leaving.copies).isEmpty();
            assertThreeCopiesLackOnly(cluster, chunk, ImmutableRangeSet.of());
        }
    }

    @Property(tries = 5, seed = "1", shrinking = ShrinkingMode.OFF)
    void underRandomFaultsOnlyRotEverTakesAByte(@ForAll long seed) throws FsException {
        try (UpkeepModel cluster = cluster(seed, 6, 2, 12)) {
            Map<Long, ImmutableRangeSet<Long>> lost = new HashMap<>();
            List<Long> chunks = List.copyOf(cluster.soundCopies().keySet());
            chunks.forEach(chunk -> lost.put(chunk, ImmutableRangeSet.of()));
            for (int fault = 0; fault < 80; fault++) {
                Box box = cluster.boxes.get(1L + cluster.random.nextInt(6));
                switch (cluster.random.nextInt(7)) {
                    case 0 -> box.stop();
                    case 1 -> cluster.electLeader();
                    case 2 -> box.scrub();
                    case 3 -> {
                        long chunk = chunks.get(cluster.random.nextInt(chunks.size()));
                        long start = 4096L * cluster.random.nextInt(4);
                        // Rot between the check of the keepers and a drop is beyond any design, so it waits for rest.
                        cluster.runUntilNoOrderIsUnderWay();
                        cluster.holders(chunk).stream()
                                .filter(holder -> cluster.random.nextInt(4) > 0)
                                .forEach(holder -> holder.rot(chunk, Ranges.between(start, start + 4096)));
                        lost.put(chunk, cluster.lackedByAll(chunk));
                    }
                    default -> box.up = true;
                }
                cluster.run(Duration.ofMillis(cluster.random.nextInt(40_000)));
            }
            cluster.boxes.values().forEach(box -> box.up = true);
            cluster.run(ofMinutes(1));
            cluster.boxes.values().forEach(Box::scrub);
            cluster.run(ofMinutes(5));

            lost.forEach((chunk, bytes) -> assertThreeCopiesLackOnly(cluster, chunk, bytes));
            assertThat(cluster.status().getChunksAtRisk()).isZero();
            assertThat(cluster.status().getChunksUnavailable())
                    .isEqualTo(lost.values().stream()
                            .filter(bytes -> !bytes.isEmpty())
                            .count());
        }
    }

    @Test
    void repairsBalancingAndTrimsThatKeepFailingSlowDown() throws FsException {
        try (UpkeepModel cluster = cluster(5, 3, 1, 30)) {
            long chunk = cluster.write();
            Box broken = cluster.boxes.get(1L);
            broken.refusing = true;
            cluster.addServer("rack 0", 100).refusing = true;
            cluster.boxes.get(2L).refusing = true;
            broken.rot(chunk, BLOCK);
            broken.scrub();
            cluster.machine.change(MetaRequest.newBuilder()
                    .setSetAttributes(SetAttributes.newBuilder()
                            .setInode(Machine.handle(cluster.fileOf(chunk)))
                            .setSize(20_000)));
            cluster.run(ofMinutes(30));

            cluster.orders.clear();
            cluster.run(ofMinutes(30));
            assertThat(cluster.orders.count(OpCase.FETCH)).isBetween(3, 15);
            assertThat(cluster.orders.count(OpCase.TRIM)).isBetween(3, 12);

            cluster.boxes.values().forEach(box -> box.refusing = false);
            cluster.run(ofMinutes(11));
            assertThat(cluster.status().getProblemsList()).isEmpty();
        }
    }

    @Test
    void askingForNineCopiesIsHealthyWithOneOnEachServerAndHoldsUpNoDraining() throws FsException {
        try (UpkeepModel cluster = cluster(6, 5, 1, 0)) {
            long chunk = cluster.write();
            cluster.machine.change(MetaRequest.newBuilder()
                    .setSetAttributes(SetAttributes.newBuilder()
                            .setInode(Machine.handle(cluster.fileOf(chunk)))
                            .setReplication(9)));
            List<String> problems = new ArrayList<>();
            for (int second = 0; second < 20; second++) {
                cluster.run(ofSeconds(1));
                problems.addAll(cluster.status().getProblemsList());
            }
            assertThat(problems).isEmpty();
            assertThat(cluster.holders(chunk)).hasSize(5);
            assertThat(locate(cluster, chunk, 0, 1).getWantedCopies()).isEqualTo(5);

            cluster.boxes.get(1L).stop();
            cluster.run(ofMinutes(1));
            assertThat(cluster.status().getChunksAtRisk()).isOne();

            // The new server has no room for the fifth copy.
            cluster.boxes.get(1L).up = true;
            cluster.addServer("rack 0", 1);
            drain(cluster, cluster.boxes.get(2L));
            cluster.run(ofMinutes(1));
            assertThat(cluster.boxes.get(2L).copies).isEmpty();
            assertThat(cluster.status().getProblemsList()).isEmpty();
        }
    }

    /** Writes a chunk, and lets the cluster find that the same block is bad in all its copies. */
    private static long rotten(UpkeepModel cluster) throws FsException {
        long chunk = cluster.write();
        cluster.holders(chunk).forEach(box -> box.rot(chunk, BLOCK));
        cluster.holders(chunk).get(0).scrub();
        cluster.run(ofSeconds(30));
        return chunk;
    }

    private static void drain(UpkeepModel cluster, Box box) throws FsException {
        cluster.upkeep.decommission(
                Decommission.newBuilder().setServer(box.server.getName()).build(), () -> {});
    }

    private static LocatedExtent locate(UpkeepModel cluster, long chunk, long offset, long length) {
        Extent extent = Extent.newBuilder()
                .setChunk(chunk)
                .setChunkOffset(offset)
                .setLength(length)
                .build();
        return cluster.upkeep.locate(3, List.of(extent)).getExtents(0);
    }

    private static void assertThreeCopiesLackOnly(UpkeepModel cluster, long chunk, ImmutableRangeSet<Long> lost) {
        assertThat(cluster.holders(chunk).stream().map(box -> box.copies.get(chunk)))
                .containsExactly(lost, lost, lost);
    }
}
