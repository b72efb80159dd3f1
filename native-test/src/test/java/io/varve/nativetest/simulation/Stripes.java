package io.varve.nativetest.simulation;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Maps;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.Order;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Which files on the disks are parts of one coded chunk, as the leaders' orders have it, and what a fault costs those. */
final class Stripes {
    /** Longer than from a leader's verifying of the copy that stays to its dropping of the other. */
    private static final long DROP_NANOS = Duration.ofSeconds(30).toNanos();

    private final Simulation sim;
    private final Map<Long, ConvertChunk> ordersByPart = new HashMap<>();
    private final Map<Long, Long> lengths = new HashMap<>();
    private final ListMultimap<Long, Loss> losses = ArrayListMultimap.create();

    /** Of bytes that another copy of the same part still had. */
    private record Loss(long nanos, RangeSet<Long> bytes) {}

    Stripes(Simulation sim) {
        this.sim = sim;
    }

    void observe(Order order) {
        if (order.hasConvert()) {
            order.getConvert().getTargetsList().forEach(part -> ordersByPart.put(part.getChunk(), order.getConvert()));
        } else if (order.hasSeal() && isPart(order.getSeal().getChunk())) {
            lengths.put(order.getSeal().getChunk(), order.getSeal().getLength());
        } else if (order.getFetch().getSource().getToken().hasStripe()) {
            sim.count(
                    order.getFetch().getSource().getServersCount() == 0
                            ? "parts ordered rebuilt"
                            : "parts ordered copied");
        }
    }

    boolean isPart(long chunk) {
        return ordersByPart.containsKey(chunk);
    }

    boolean isCoded(long chunk) {
        return isPart(chunk) && ordersByPart.get(chunk).getParityParts() > 0;
    }

    /**
     * By part, the bytes that could be lost if these were taken from one copy. Other parts on its machine count for nothing,
     * since the fault may take the whole disk.
     */
    Map<Long, RangeSet<Long>> atRisk(
            StoredData.Copy victim, RangeSet<Long> taken, Map<Long, List<StoredData.Copy>> copies) {
        ConvertChunk order = ordersByPart.get(victim.chunk());
        Map<Long, ImmutableRangeSet<Long>> lacking = new TreeMap<>();
        for (ChunkToken target : order.getTargetsList()) {
            long part = target.getChunk();
            ImmutableRangeSet<Long> whole = Ranges.between(0, lengths.getOrDefault(part, Long.MAX_VALUE));
            RangeSet<Long> held = TreeRangeSet.create(StoredData.heldBy(
                    1,
                    copies.getOrDefault(part, List.of()).stream()
                            .filter(copy -> copy.machine() != victim.machine())
                            .toList()));
            losses.get(part).stream()
                    .filter(loss -> sim.now() - loss.nanos() < DROP_NANOS)
                    .forEach(loss -> held.removeAll(loss.bytes()));
            lacking.put(part, part == victim.chunk() ? whole.intersection(taken) : whole.difference(held));
        }
        ImmutableRangeSet<Long> lost = Ranges.inAtLeast(order.getParityParts() + 1, List.copyOf(lacking.values()))
                .intersection(taken);
        return Maps.transformValues(lacking, lost::intersection);
    }

    /** The leader may already have chosen to keep this copy and drop the other. */
    void noteLoss(StoredData.Copy victim, RangeSet<Long> taken, Map<Long, List<StoredData.Copy>> copies) {
        if (isCoded(victim.chunk()) && copies.get(victim.chunk()).size() > 1) {
            losses.put(victim.chunk(), new Loss(sim.now(), taken));
        }
    }
}
