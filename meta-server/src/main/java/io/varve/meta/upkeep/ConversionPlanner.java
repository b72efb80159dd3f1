package io.varve.meta.upkeep;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.common.math.LongMath;
import io.varve.meta.stored.Chunk;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Policy;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;

/** Decides who converts a chunk and where its parts go, or says why that cannot be done now. */
final class ConversionPlanner {
    /** Keeps an order to a few megabytes. Defragmenting merges the ranges of a chunk that has more. */
    private static final int MAX_LIVE_RANGES = 1 << 19;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Placement placement;

    /** @param targets for each part, data first, the servers of its copies */
    record Plan(List<List<ServerDescriptor>> targets, int replication, long bytesPerPart, boolean fromReserve) {
        List<ServerDescriptor> servers() {
            return targets.stream().flatMap(List::stream).toList();
        }
    }

    ConversionPlanner(LeaderContext context, ServerRegistry registry, Placement placement) {
        this.context = context;
        this.registry = registry;
        this.placement = placement;
    }

    /** The servers that are up and hold some of the chunk's data, and so can read it best. */
    List<ServerDescriptor> holders(long id, Chunk chunk) {
        List<Chunk> stored = chunk.hasConversion()
                ? Parts.of(context.state().chunks, id, chunk).members().stream()
                        .map(Parts.Member::stored)
                        .toList()
                : List.of(chunk);
        return stored.stream()
                .flatMap(each -> registry.holders(each).stream())
                .filter(ServerDescriptor::isUp)
                .distinct()
                .toList();
    }

    /** The plan uses the disks' reserves only if it must, and only for a form that takes no more room than the present one. */
    Plan plan(WantedForm wanted, Chunk chunk) throws FsException {
        requireReadable(wanted, chunk);
        Policy policy = wanted.policy();
        long live = wanted.liveBytes();
        boolean coded = Policies.isCoded(policy);
        // A part takes a block of the disk however little it holds.
        int data = coded
                ? (int) Math.min(policy.getDataParts(), LongMath.divide(live, Checksums.BLOCK_BYTES, RoundingMode.UP))
                : 1;
        int replication = !coded && policy.getCopies() == 0 ? context.settings().replication() : policy.getCopies();
        int count = coded ? data + policy.getParityParts() : registry.attainable(replication);
        long bytes = live / data;
        List<ServerDescriptor> up =
                registry.all().stream().filter(ServerDescriptor::takesCopies).toList();
        int available = coded ? registry.hosts() : up.size();
        if (available < count) {
            throw FsException.of(
                    Code.TOO_FEW_SERVERS,
                    "Converting needs %d %s, but %d are up.",
                    count,
                    coded ? "hosts" : "chunk servers",
                    available);
        }
        List<ServerDescriptor> chosen = choose(policy, count, up, server -> server.hasRoomFor(bytes));
        boolean fromReserve = chosen.size() < count && shrinks(chunk, policy, replication);
        if (fromReserve) {
            List<ServerDescriptor> holders = holders(wanted.chunk(), chunk);
            chosen = choose(
                    policy,
                    count,
                    up,
                    server -> server.hasRoomFor(bytes) || hasReserveFor(server, bytes, holders.contains(server)));
        }
        if (chosen.size() < count) {
            throw FsException.of(
                    Code.ENOSPC,
                    "Converting needs room on %d %s, but %d have any; delete files or add a server.",
                    count,
                    coded ? "hosts" : "chunk servers",
                    chosen.size());
        }
        // The first to be chosen tend to be the emptiest, and the parts of data take all the reads.
        Collections.shuffle(chosen, context.random());
        return coded
                ? new Plan(chosen.stream().map(List::of).toList(), 1, bytes, fromReserve)
                : new Plan(List.of(chosen), replication, bytes, fromReserve);
    }

    /** Returns fewer if there are no more. */
    private List<ServerDescriptor> choose(
            Policy policy, int count, List<ServerDescriptor> up, Predicate<ServerDescriptor> hasRoom) {
        List<ServerDescriptor> candidates =
                new ArrayList<>(up.stream().filter(hasRoom).toList());
        List<ServerDescriptor> chosen = new ArrayList<>();
        boolean coded = Policies.isCoded(policy);
        while (chosen.size() < count) {
            ServerDescriptor next = coded
                    ? placement.choose(
                            List.of(),
                            new PartSpread(registry, chosen, count, policy.getParityParts())
                                    .best(List.of(), candidates),
                            policy.getTier())
                    : placement.choose(chosen, candidates, policy.getTier());
            if (next == null) {
                break;
            }
            chosen.add(next);
            candidates.removeIf(server -> coded && server.info.getHost().equals(next.info.getHost()));
        }
        return chosen;
    }

    /** A server that holds the chunk now gets its room back. Any other keeps half of its reserve, for trimming. */
    private static boolean hasReserveFor(ServerDescriptor server, long bytes, boolean holder) {
        return server.report.getFreeWithReserveBytes() - bytes > (holder ? 0 : server.report.getReserveBytes() / 2);
    }

    private static boolean shrinks(Chunk chunk, Policy wanted, int replication) {
        Policy now = chunk.getConversion().getPolicy();
        return Forms.overhead(wanted, replication) <= Forms.overhead(now, chunk.getReplication())
                && (now.getCompression() == Policy.Compression.NONE
                        || wanted.getCompression() != Policy.Compression.NONE
                        || chunk.getIncompressible());
    }

    private void requireReadable(WantedForm wanted, Chunk chunk) throws FsException {
        long id = wanted.chunk();
        if (wanted.live().size() > MAX_LIVE_RANGES) {
            throw FsException.of(Code.E2BIG, "Chunk %016x is in too many pieces to be converted.", id);
        }
        RangeSet<Long> unreadable = TreeRangeSet.create();
        if (chunk.hasConversion()) {
            Parts parts = Parts.of(context.state().chunks, id, chunk);
            for (Parts.Member member : parts.members().subList(0, parts.data())) {
                Part part = member.part();
                RangeSet<Long> bad =
                        Copies.of(member.id(), member.stored(), registry, parts).unavailable();
                // Whether the bad blocks of a packed part hold anything live is found out by trying.
                if (!part.getPacked() || Ranges.bytes(bad) == part.getLength()) {
                    unreadable.addAll(Parts.inChunk(part, bad));
                }
            }
        } else {
            unreadable.addAll(Copies.of(id, chunk, registry).unavailable());
        }
        if (!unreadable.isEmpty()
                && !Ranges.fromWire(wanted.live()).intersection(unreadable).isEmpty()) {
            throw FsException.of(
                    Code.CHUNK_DAMAGED,
                    "Some data cannot be read, and so not converted; 'varve fsck' names the files.");
        }
    }
}
