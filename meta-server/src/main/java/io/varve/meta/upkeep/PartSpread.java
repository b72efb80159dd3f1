package io.varve.meta.upkeep;

import com.google.common.math.IntMath;
import java.math.RoundingMode;
import java.util.Collection;
import java.util.List;

/**
 * Places one part of a coded chunk: on a host of its own, and then in the rack that has the fewest others. Each move to a
 * better place lowers the number of pairs of parts that share a host or a rack, so moving comes to an end.
 *
 * @param neighbours the servers that hold the other parts, once for each
 */
record PartSpread(ServerRegistry registry, List<ServerDescriptor> neighbours, int width, int parity) implements Spread {
    // Each outweighs any number of the lesser ones that a stripe can have.
    private static final int SAME_HOST = 1 << 12;
    private static final int SAME_SERVER = 1 << 6;
    private static final int SAME_RACK = 1;

    @Override
    public List<ServerDescriptor> best(List<ServerDescriptor> copies, Collection<ServerDescriptor> candidates) {
        List<ServerDescriptor> others =
                candidates.stream().filter(server -> !copies.contains(server)).toList();
        int least = others.stream().mapToInt(this::crowding).min().orElse(0);
        return others.stream().filter(server -> crowding(server) == least).toList();
    }

    @Override
    public int score(List<ServerDescriptor> copies) {
        return -copies.stream().mapToInt(this::crowding).min().orElse(Integer.MAX_VALUE);
    }

    @Override
    public boolean isPoor(List<ServerDescriptor> copies) {
        int now = -score(copies);
        boolean bearsLossOfRack = now < parity || (now < SAME_HOST && registry.racks() < 2);
        // If any rack has more than its share, it is that rack's parts that move.
        boolean hasItsShare = now < IntMath.divide(width, Math.max(1, registry.racks()), RoundingMode.UP);
        // While another part is on its way somewhere, it is counted in two places.
        return !bearsLossOfRack
                && !hasItsShare
                && neighbours.size() < width
                && registry.all().stream()
                        .anyMatch(server -> server.takesCopies() && !copies.contains(server) && crowding(server) < now);
    }

    boolean sharesHost(ServerDescriptor server) {
        return crowding(server) >= SAME_HOST;
    }

    private int crowding(ServerDescriptor server) {
        int sum = 0;
        for (ServerDescriptor other : neighbours) {
            sum += (other.info.getHost().equals(server.info.getHost()) ? SAME_HOST : 0)
                    + (other.id == server.id ? SAME_SERVER : 0)
                    + (other.info.getRack().equals(server.info.getRack()) ? SAME_RACK : 0);
        }
        return sum;
    }
}
