package io.varve.nativetest.simulation;

import com.google.common.collect.Collections2;
import com.google.common.collect.HashMultiset;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Multiset;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.common.hash.Hashing;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.RangeReader;
import io.varve.meta.state.Conversions;
import io.varve.meta.state.FrozenState;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Conversion;
import io.varve.meta.stored.KnownServer;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Policy;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** Whether the converted chunks of a cluster at rest are on its disks as they should be. */
final class ConversionCheck {
    private final Simulation sim;
    private final Map<Long, List<StoredData.Copy>> copies;
    private final Map<Long, Chunk> converted = new HashMap<>();
    /** The rack of each machine that takes copies. */
    private final Map<String, String> racks = new TreeMap<>();
    /** A machine whose disks were replaced is known under two ids, of which either may be the one that is draining. */
    private final boolean knowsWhoTakesCopies;

    ConversionCheck(Simulation sim, FrozenState state, Map<Long, List<StoredData.Copy>> copies) throws IOException {
        this.sim = sim;
        this.copies = copies;
        state.chunks().forEach((id, record) -> {
            Chunk chunk = Chunk.parseFrom(Table.unstamp(record));
            if (chunk.hasConversion()) {
                converted.put(id, chunk);
            }
        });
        Set<String> draining = new HashSet<>();
        for (KnownServer known : state.block().getServersList()) {
            if (known.getDraining()) {
                draining.add(known.getServer().getHost());
            } else {
                racks.put(known.getServer().getHost(), known.getServer().getRack());
            }
        }
        knowsWhoTakesCopies = !racks.keySet().removeAll(draining);
    }

    boolean isConverted(long chunk) {
        return converted.containsKey(chunk);
    }

    /** @param wanted the copies that the bytes should have unless they are coded */
    Optional<String> missing(long id, RangeSet<Long> used, int wanted) {
        Chunk chunk = converted.get(id);
        List<Part> parts = chunk.getConversion().getPartsList();
        RangeSet<Long> outside = TreeRangeSet.create(used);
        parts.forEach(part -> outside.removeAll(Ranges.between(part.getStart(), part.getEnd())));
        if (!outside.isEmpty()) {
            return Optional.of("bytes %s of chunk %x are in none of its parts".formatted(outside, id));
        }
        if (copies.containsKey(id)) {
            return Optional.of("chunk %x is converted, and still has %s".formatted(id, copies.get(id)));
        }
        boolean coded = Conversions.isCoded(chunk);
        return parts.stream()
                .flatMap(part -> missing(part, coded ? 1 : wanted, coded).stream())
                .findFirst()
                .or(() -> coded && knowsWhoTakesCopies && !mayHaveLost(parts)
                        ? crowding(id, chunk.getConversion())
                        : Optional.empty());
    }

    /** A chunk is converted again before three tenths of it are dead, where that can be done. */
    Optional<String> thin(long id, long liveBytes) {
        Conversion conversion = converted.get(id).getConversion();
        long held = conversion.getLiveBytes();
        Policy policy = conversion.getPolicy();
        boolean possible = !mayHaveLost(conversion.getPartsList())
                && racks.size()
                        >= Math.max(policy.getDataParts() + policy.getParityParts(), SimCluster.REPLICATION + 1);
        return possible && held - liveBytes > (64 << 10) + held * 3 / 10
                ? Optional.of(
                        "the parts of chunk %x hold %d bytes, of which %d are live".formatted(id, held, liveBytes))
                : Optional.empty();
    }

    private Optional<String> missing(Part part, int wanted, boolean coded) {
        List<StoredData.Copy> files = copiesOf(part);
        ImmutableRangeSet<Long> whole = Ranges.between(0, part.getLength());
        ImmutableRangeSet<Long> expected = whole.difference(sim.mayBeLost(part.getChunk()));
        RangeSet<Long> lacking = expected.difference(StoredData.heldBy(wanted, files));
        // A part of which half is lost is not rebuilt.
        if (!lacking.isEmpty() && !(coded && Ranges.bytes(expected) <= part.getLength() / 2)) {
            return Optional.of("bytes %s of part %x have fewer than %d sound copies in %s"
                    .formatted(lacking, part.getChunk(), wanted, files));
        }
        return files.stream()
                .filter(copy -> copy.soundBytes().equals(whole) && checksum(copy) != part.getChecksum())
                .findFirst()
                .map(copy -> copy + " does not have the bytes that it was made with");
    }

    private Optional<String> crowding(long id, Conversion conversion) {
        int width = conversion.getPartsCount();
        Set<String> hosts = conversion.getPartsList().stream()
                .flatMap(part -> copiesOf(part).stream())
                .map(copy -> copy.machine().name)
                .filter(racks::containsKey)
                .collect(Collectors.toCollection(TreeSet::new));
        if (hosts.size() < Math.min(width, racks.size())) {
            return Optional.of("the %d parts of chunk %x are on only %s".formatted(width, id, hosts));
        }
        int parity = conversion.getPolicy().getParityParts();
        int placesIfRackIsBorne = HashMultiset.create(racks.values()).entrySet().stream()
                .mapToInt(rack -> Math.min(parity, rack.getCount()))
                .sum();
        Multiset<String> byRack = HashMultiset.create(Collections2.transform(hosts, racks::get));
        return placesIfRackIsBorne >= width && byRack.entrySet().stream().anyMatch(rack -> rack.getCount() > parity)
                ? Optional.of("chunk %x, in %s, would not bear the loss of a rack".formatted(id, byRack))
                : Optional.empty();
    }

    private boolean mayHaveLost(List<Part> parts) {
        return parts.stream().anyMatch(part -> !sim.mayBeLost(part.getChunk()).isEmpty());
    }

    private List<StoredData.Copy> copiesOf(Part part) {
        return copies.getOrDefault(part.getChunk(), List.of());
    }

    private static int checksum(StoredData.Copy copy) {
        try (ChunkFile file = copy.open()) {
            ByteBuf bytes = new RangeReader(file, 0, (int) file.length(), false)
                    .toBuffer()
                    .payload();
            int checksum = Hashing.crc32c().hashBytes(bytes.nioBuffer()).asInt();
            bytes.release();
            return checksum;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
