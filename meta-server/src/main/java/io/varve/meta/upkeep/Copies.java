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

/**
 * One chunk's copies, sorted by what they are worth right now.
 *
 * @param wanted how many there should be
 * @param unavailable the bytes that no copy on a server that is up is known to have
 * @param spared what a copy may lack and still be complete: the unavailable bytes, unless no copy can be read at all
 * @param complete on a server that is up, and as good as a copy can be made now
 * @param staying those of the complete ones whose servers are not leaving
 * @param expected how many are on servers that are down but may yet come back in time
 * @param useless incomplete or on a leaving server, and removable once there are enough others
 * @param unexamined damaged in unknown places, while there is no sound one to replace them from
 */
record Copies(
        int wanted,
        List<Node> all,
        ImmutableRangeSet<Long> unavailable,
        ImmutableRangeSet<Long> spared,
        List<Node> complete,
        List<Node> staying,
        int expected,
        List<Node> useless,
        List<Node> unexamined) {
    static Copies of(long id, Chunk chunk, Fleet fleet) {
        List<Node> all = fleet.holders(chunk);
        List<Node> up = all.stream().filter(Node::isUp).toList();
        Function<Node, Finding> worth = node -> fleet.damage.worth(id, chunk, node);
        boolean anySound = Iterables.any(up, node -> worth.apply(node).equals(Finding.SOUND));
        ImmutableRangeSet<Long> unavailable = anySound ? ImmutableRangeSet.of() : lackedByAll(chunk, up, worth);
        boolean anyWorthCopying = Ranges.bytes(unavailable) < chunk.getLength()
                || Iterables.any(up, node -> !worth.apply(node).flawed());
        ImmutableRangeSet<Long> spared = anyWorthCopying ? unavailable : ImmutableRangeSet.of();
        Predicate<Node> isComplete = node -> worth.apply(node).lacksAtMost(spared);
        // A server that is down may be the one that has what the others lack.
        Predicate<Node> isAwaited = node ->
                !node.isUp() && !node.superseded && !worth.apply(node).bad().enclosesAll(spared);
        List<Node> complete = up.stream().filter(isComplete).toList();
        return new Copies(
                fleet.attainable(chunk.getReplication()),
                all,
                unavailable,
                spared,
                complete,
                complete.stream().filter(node -> !node.isLeaving()).toList(),
                (int) all.stream()
                        .filter(node -> !node.isUp() && !node.overdue && !node.isLeaving() && isComplete.test(node))
                        .count(),
                all.stream()
                        .filter(node ->
                                node.isLeaving() ? !isAwaited.test(node) : node.isUp() && !complete.contains(node))
                        .toList(),
                anySound
                        ? List.of()
                        : up.stream()
                                .filter(node -> fleet.damage.find(id, node) == null)
                                .toList());
    }

    /** The bytes that no server could bring back by returning, since every copy is known to lack them. */
    ImmutableRangeSet<Long> lost(long id, Chunk chunk, KnownDamage damage) {
        if (spared.isEmpty() || !unexamined.isEmpty()) {
            return ImmutableRangeSet.of();
        }
        return lackedByAll(chunk, all.stream().filter(node -> !node.superseded).toList(), node -> {
            Finding finding = damage.find(id, node);
            // One that went down while it was examined has said nothing.
            return finding == null || (!node.isUp() && finding.equals(Finding.UNUSABLE)) ? Finding.SOUND : finding;
        });
    }

    /** Complete ones first. Another may have the very blocks that those turn out to lack. */
    List<Node> sources() {
        return Stream.concat(
                        complete.stream().sorted(Comparator.comparingInt(node -> node.outgoingCopies)),
                        all.stream().filter(node -> node.isUp() && !complete.contains(node)))
                .toList();
    }

    Source asSource(ChunkToken token) {
        return Source.newBuilder()
                .setToken(token)
                .addAllServers(sources().stream().map(node -> node.server).toList())
                .build();
    }

    private static ImmutableRangeSet<Long> lackedByAll(Chunk chunk, List<Node> nodes, Function<Node, Finding> worth) {
        return nodes.stream()
                .map(node -> worth.apply(node).bad())
                .reduce(Ranges.between(0, chunk.getLength()), ImmutableRangeSet::intersection);
    }
}
