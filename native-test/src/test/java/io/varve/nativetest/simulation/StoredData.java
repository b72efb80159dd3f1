package io.varve.nativetest.simulation;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.RangeReader;
import io.varve.nativetest.simulation.disk.SimDisk;
import io.varve.nativetest.simulation.disk.SimFileSystem;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.ReadReply;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/** What is really on the chunk servers' disks, whatever any server believes; and the faults that destroy some of it. */
final class StoredData {
    private final Simulation sim;
    private final SimCluster cluster;

    /** Whether a fault may take bytes that fewer than two other servers hold. */
    final boolean mayLose;

    final Stripes stripes;

    /** A copy's file. Its name is the chunk's id, its length if it is sealed, any key, and "open" or "sealed". */
    record Copy(Machine machine, SimDisk disk, Path path, long chunk, SimEncryption encryption) {
        @Override
        public String toString() {
            return machine + ":" + path;
        }

        ChunkFile open() throws IOException {
            List<String> parts = Splitter.on('.').splitToList(path.getFileName().toString());
            return ChunkFile.open(
                    path,
                    encryption.fileKey(chunk, path),
                    parts.contains("sealed") ? Long.parseLong(parts.get(1)) : ChunkFile.UNSEALED);
        }

        /** The bytes that pass their checksums. */
        RangeSet<Long> soundBytes() {
            RangeSet<Long> sound = TreeRangeSet.create();
            try (ChunkFile file = open()) {
                for (Range<Long> framed : Ranges.between(0, file.length())
                        .difference(file.missing(0, file.length()))
                        .asRanges()) {
                    addSoundBlocks(
                            new RangeReader(
                                            file,
                                            framed.lowerEndpoint(),
                                            (int) (framed.upperEndpoint() - framed.lowerEndpoint()),
                                            true)
                                    .toBuffer(),
                            sound);
                }
            } catch (IOException unreadable) {
                sound.clear();
            }
            return sound;
        }

        private static void addSoundBlocks(Reply<ReadReply> reply, RangeSet<Long> sound) {
            int index = 0;
            for (Piece piece : reply.header().getPiecesList()) {
                List<Integer> actual = Checksums.of(reply.payload(), index, piece.getLength());
                sound.add(Range.closedOpen(piece.getOffset(), piece.getOffset() + piece.getLength()));
                for (int block = 0; block < actual.size(); block++) {
                    if (actual.get(block) != piece.getChecksums(block)) {
                        long start = piece.getOffset() + (long) block * Checksums.BLOCK_BYTES;
                        sound.remove(Range.closedOpen(start, start + Checksums.BLOCK_BYTES));
                    }
                }
                index += piece.getLength();
            }
            reply.payload().release();
        }
    }

    StoredData(Simulation sim, SimCluster cluster) {
        this.sim = sim;
        this.cluster = cluster;
        mayLose = sim.chance(0.3);
        stripes = new Stripes(sim);
    }

    /** By chunk. */
    NavigableMap<Long, List<Copy>> copies() {
        NavigableMap<Long, List<Copy>> copies = new TreeMap<>();
        for (Machine machine : cluster.chunkServers) {
            for (SimDisk disk : machine.disks) {
                for (Path file : list(disk, "chunks")) {
                    String name = file.getFileName().toString();
                    if (name.endsWith(".open") || name.endsWith(".sealed")) {
                        long chunk = Long.parseLong(name, 0, 16, 16);
                        copies.computeIfAbsent(chunk, none -> new ArrayList<>())
                                .add(new Copy(machine, disk, file, chunk, cluster.encryption));
                    }
                }
            }
        }
        return copies;
    }

    static List<Path> list(SimDisk disk, String folder) {
        try (Stream<Path> files =
                Files.list(new SimFileSystem(List.of(disk), false).getPath(disk.mountPoint() + "/" + folder))) {
            return files.toList();
        } catch (IOException wiped) {
            return List.of();
        }
    }

    /** The bytes that at least so many machines hold sound. */
    static RangeSet<Long> heldBy(int machines, List<Copy> copies) {
        Map<Machine, RangeSet<Long>> byMachine = new LinkedHashMap<>();
        copies.forEach(copy -> byMachine
                .computeIfAbsent(copy.machine(), none -> TreeRangeSet.create())
                .addAll(copy.soundBytes()));
        List<ImmutableRangeSet<Long>> atLeast =
                new ArrayList<>(Collections.nCopies(machines + 1, ImmutableRangeSet.of()));
        atLeast.set(0, Ranges.between(0, Long.MAX_VALUE));
        for (RangeSet<Long> held : byMachine.values()) {
            for (int count = machines; count > 0; count--) {
                atLeast.set(
                        count, atLeast.get(count).union(atLeast.get(count - 1).intersection(held)));
            }
        }
        return atLeast.get(machines);
    }

    /** Flips a bit anywhere in one file: in data, a checksum, a header or the index. */
    void rotOneCopy() throws IOException {
        List<Copy> copies = pickChunk();
        Copy victim = copies.isEmpty() ? null : sim.pick(copies);
        int size = victim == null ? 0 : (int) Files.size(victim.path());
        if (size > 0) {
            int edge = sim.random().nextInt(Math.min(size, 80));
            int position = sim.chance(0.7) ? sim.random().nextInt(size) : sim.chance(0.5) ? edge : size - 1 - edge;
            RangeSet<Long> before = victim.soundBytes();
            victim.disk().flipBit(victim.path(), position);

            before.removeAll(victim.soundBytes());
            if (permit(Map.of(victim, before))) {
                sim.countFault("rot", victim + " at " + position);
            } else {
                victim.disk().flipBit(victim.path(), position);
            }
        }
    }

    /** Flips the same byte of data in every copy of a chunk, and returns those. */
    List<Copy> rotEveryCopy() {
        List<Copy> copies = pickChunk();
        List<Range<Long>> sound = !mayLose || copies.isEmpty()
                ? List.of()
                : List.copyOf(copies.get(0).soundBytes().asRanges());
        if (sound.isEmpty()) {
            return List.of();
        }
        Range<Long> range = sim.pick(sound);
        long offset = sim.random().nextLong(range.lowerEndpoint(), range.upperEndpoint());
        for (Copy copy : copies) {
            RangeSet<Long> before = copy.soundBytes();
            if (before.contains(offset)) {
                copy.disk().flipBit(copy.path(), positionOf(copy, offset));
                before.removeAll(copy.soundBytes());
                if (!stripes.isCoded(copy.chunk())) {
                    sim.mayBeLost(copy.chunk()).addAll(before);
                }
                permit(Map.of(copy, before));
            }
        }
        sim.countFault("rot on every copy", Long.toHexString(copies.get(0).chunk()) + " at " + offset);
        return copies;
    }

    /** Whether the disk may be swapped for an empty one now. If so, it must be. */
    boolean permitWipe(SimDisk disk) {
        Map<Copy, RangeSet<Long>> taken = new LinkedHashMap<>();
        for (Copy copy : Iterables.concat(copies().values())) {
            if (copy.disk() == disk) {
                taken.put(copy, copy.soundBytes());
            }
        }
        return !taken.isEmpty() && permit(taken);
    }

    /** By chunk. Of a copy's bytes two others must be held, since the leader may already have decided to drop one. */
    private Map<Long, RangeSet<Long>> atRisk(Copy victim, RangeSet<Long> taken, Map<Long, List<Copy>> copies) {
        if (stripes.isPart(victim.chunk()) && victim.path().toString().endsWith(".open")) {
            // It has yet to be read back.
            return Map.of();
        }
        if (stripes.isCoded(victim.chunk())) {
            return stripes.atRisk(victim, taken, copies);
        }
        List<Copy> others = copies.get(victim.chunk()).stream()
                .filter(copy -> copy.machine() != victim.machine())
                .toList();
        return Map.of(victim.chunk(), ImmutableRangeSet.copyOf(taken).difference(heldBy(2, others)));
    }

    /** Whether a fault may take these bytes from these copies. If so, it must. */
    private boolean permit(Map<Copy, RangeSet<Long>> taken) {
        Map<Long, List<Copy>> copies = copies();
        for (Map.Entry<Copy, RangeSet<Long>> each : taken.entrySet()) {
            Map<Long, RangeSet<Long>> risks = atRisk(each.getKey(), each.getValue(), copies);
            if (mayLose) {
                risks.forEach((chunk, bytes) -> sim.mayBeLost(chunk).addAll(bytes));
            } else if (!risks.values().stream().allMatch(RangeSet::isEmpty)) {
                return false;
            }
        }
        taken.forEach((copy, bytes) -> stripes.noteLoss(copy, bytes, copies));
        return true;
    }

    private List<Copy> pickChunk() {
        List<List<Copy>> chunks = List.copyOf(copies().values());
        return chunks.isEmpty() ? List.of() : sim.pick(chunks);
    }

    private static int positionOf(Copy copy, long offset) {
        try (ChunkFile file = copy.open()) {
            long blockStart = file.blocksHolding(Ranges.between(offset, offset + 1))
                    .span()
                    .lowerEndpoint();
            return (int) (file.positionOfBlock(offset) + offset - blockStart);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
