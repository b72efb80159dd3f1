package io.varve.meta.upkeep;

import io.varve.protocol.wire.Tier;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** How well a chunk's copies are placed against the loss of a host or a rack. */
interface Spread {
    static Spread of(long id, Copies copies, ServerRegistry registry, Placement placement) {
        Parts stripe = copies.stripe();
        return stripe == null
                ? new CopySpread(placement)
                : new PartSpread(
                        registry,
                        stripe.neighbours(id, registry),
                        stripe.members().size(),
                        stripe.parity());
    }

    /** The candidates on which one more copy would be safest. */
    List<ServerDescriptor> best(List<ServerDescriptor> copies, Collection<ServerDescriptor> candidates);

    /** Higher is safer. */
    int score(List<ServerDescriptor> copies);

    /** Whether the servers that take copies allow a safer placing that is worth a move. */
    boolean isPoor(List<ServerDescriptor> copies);

    /** Of the copies whose loss would leave the widest spread, one that is off the chunk's tier, on the fullest server. */
    default ServerDescriptor leastNeeded(List<ServerDescriptor> copies, long chunk, Tier tier) {
        return Collections.max(
                copies,
                Comparator.<ServerDescriptor>comparingInt(server -> score(without(copies, server)))
                        .thenComparing(server -> server.tiers.isOff(chunk, tier))
                        .thenComparingDouble(ServerDescriptor::fullness));
    }

    default boolean isImprovedBy(List<ServerDescriptor> copies, ServerDescriptor added) {
        List<ServerDescriptor> more =
                Stream.concat(copies.stream(), Stream.of(added)).toList();
        return more.stream().anyMatch(dropped -> score(without(more, dropped)) > score(copies));
    }

    static List<ServerDescriptor> without(List<ServerDescriptor> servers, ServerDescriptor left) {
        return servers.stream().filter(server -> server.id != left.id).toList();
    }

    /** Whole copies, which need different hosts and two racks. */
    record CopySpread(Placement placement) implements Spread {
        @Override
        public List<ServerDescriptor> best(List<ServerDescriptor> copies, Collection<ServerDescriptor> candidates) {
            return Placement.best(copies, candidates);
        }

        @Override
        public int score(List<ServerDescriptor> copies) {
            return Placement.spread(copies);
        }

        @Override
        public boolean isPoor(List<ServerDescriptor> copies) {
            return score(copies) < placement.bestPossibleSpread(copies.size());
        }
    }
}
