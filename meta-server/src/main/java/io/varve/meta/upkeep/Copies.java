package io.varve.meta.upkeep;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Iterables;
import io.varve.meta.stored.Chunk;
import io.varve.meta.upkeep.KnownDamage.Finding;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Source;
import java.util.Comparator;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One chunk's copies, sorted by what they are worth right now.
 *
 * @param wanted how many there should be
 * @param unavailable the bytes that no copy on a server that is up is known to have, and that cannot be reconstructed
 * @param spared what a copy may lack and still be complete: the unavailable bytes, unless no copy can be read at all
 * @param complete on a server that is up, and as good as a copy can be made now
 * @param staying those of the complete ones whose servers are not leaving
 * @param expected how many are on servers that are down but may yet come back in time
 * @param useless incomplete or on a leaving server, and removable once there are enough others
 * @param unexamined damaged in unknown places, while there is no sound one to replace them from
 * @param parts if the chunk is a part, all the parts
 */
record Copies(
        int wanted,
        List<ServerDescriptor> all,
        ImmutableRangeSet<Long> unavailable,
        ImmutableRangeSet<Long> spared,
        List<ServerDescriptor> complete,
        List<ServerDescriptor> staying,
        int expected,
        List<ServerDescriptor> useless,
        List<ServerDescriptor> unexamined,
        @Nullable Parts parts) {
    static Copies of(long id, Chunk chunk, ServerRegistry registry) {
        return of(id, chunk, registry, registry.partsIncluding(id, chunk));
    }

    static Copies of(long id, Chunk chunk, ServerRegistry registry, @Nullable Parts parts) {
        List<ServerDescriptor> all = registry.holders(chunk);
        List<ServerDescriptor> up = all.stream().filter(ServerDescriptor::isUp).toList();
        Function<ServerDescriptor, Finding> worth = server -> registry.damage.worth(id, chunk, server);
        boolean anySound = Iterables.any(up, server -> worth.apply(server).equals(Finding.SOUND));
        ImmutableRangeSet<Long> unavailable = anySound ? ImmutableRangeSet.of() : lackedByAll(chunk, up, worth);
        boolean coded = parts != null && parts.parity() > 0;
        if (parts != null) {
            unavailable = parts.beyondRepair(
                    id,
                    unavailable,
                    other -> lackedByAll(
                            other.stored(),
                            registry.holders(other.stored()).stream()
                                    .filter(ServerDescriptor::isUp)
                                    .toList(),
                            server -> registry.damage.worth(other.id(), other.stored(), server)));
        }
        // The tail of a long part can be restored from very few others, and is no reason to write all the rest as lost.
        boolean anyWorthCopying = Ranges.bytes(unavailable) < (coded ? (chunk.getLength() + 1) / 2 : chunk.getLength())
                || Iterables.any(up, server -> !worth.apply(server).flawed());
        ImmutableRangeSet<Long> spared = anyWorthCopying ? unavailable : ImmutableRangeSet.of();
        Predicate<ServerDescriptor> isComplete = server -> worth.apply(server).lacksAtMost(spared);
        // A server that is down may be the one that has what the others lack.
        Predicate<ServerDescriptor> isAwaited = server -> !server.isUp()
                && !server.superseded
                && !worth.apply(server).bad().enclosesAll(spared);
        List<ServerDescriptor> complete = up.stream().filter(isComplete).toList();
        return new Copies(
                registry.attainable(chunk.getReplication()),
                all,
                unavailable,
                spared,
                complete,
                complete.stream().filter(server -> !server.isLeaving()).toList(),
                (int) all.stream()
                        .filter(server ->
                                !server.isUp() && !server.overdue && !server.isLeaving() && isComplete.test(server))
                        .count(),
                all.stream()
                        .filter(server -> server.isLeaving()
                                ? !isAwaited.test(server)
                                : server.isUp() && !complete.contains(server))
                        .toList(),
                anySound || (coded && unavailable.isEmpty())
                        ? List.of()
                        : up.stream()
                                .filter(server -> registry.damage.find(id, server) == null)
                                .toList(),
                parts);
    }

    /** The bytes that no server could bring back by returning, since every copy is known to lack them. */
    ImmutableRangeSet<Long> lost(long id, Chunk chunk, ServerRegistry registry) {
        if (spared.isEmpty() || !unexamined.isEmpty()) {
            return ImmutableRangeSet.of();
        }
        ImmutableRangeSet<Long> lacked = lackedForGood(id, chunk, registry);
        return parts == null
                ? lacked
                : parts.beyondRepair(id, lacked, other -> lackedForGood(other.id(), other.stored(), registry));
    }

    /** The parts, if the chunk is one that the others can restore. */
    @Nullable
    Parts stripe() {
        return parts != null && parts.parity() > 0 ? parts : null;
    }

    private static ImmutableRangeSet<Long> lackedForGood(long id, Chunk chunk, ServerRegistry registry) {
        return lackedByAll(
                chunk,
                registry.holders(chunk).stream()
                        .filter(server -> !server.superseded)
                        .toList(),
                server -> {
                    Finding finding = registry.damage.find(id, server);
                    // One that went down while it was examined has said nothing.
                    return finding == null || (!server.isUp() && finding.equals(Finding.UNUSABLE))
                            ? Finding.SOUND
                            : finding;
                });
    }

    /** Complete ones first. Another may have the very blocks that those turn out to lack. */
    List<ServerDescriptor> sources() {
        return Stream.concat(
                        complete.stream().sorted(Comparator.comparingInt(server -> server.outgoingCopies)),
                        all.stream().filter(server -> server.isUp() && !complete.contains(server)))
                .toList();
    }

    Source asSource(ChunkToken token) {
        return Source.newBuilder()
                .setToken(token)
                .addAllServers(sources().stream().map(server -> server.info).toList())
                .build();
    }

    private static ImmutableRangeSet<Long> lackedByAll(
            Chunk chunk, List<ServerDescriptor> servers, Function<ServerDescriptor, Finding> worth) {
        return servers.stream()
                .map(server -> worth.apply(server).bad())
                .reduce(Ranges.between(0, chunk.getLength()), ImmutableRangeSet::intersection);
    }
}
