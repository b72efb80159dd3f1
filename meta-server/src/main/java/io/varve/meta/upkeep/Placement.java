package io.varve.meta.upkeep;

import io.varve.meta.stored.NewChunk;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Space;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Where copies go: on different hosts, on two racks where there are two, and otherwise in step with free space. */
final class Placement {
    /** After an election the servers take a moment to find the leader; a write waits rather than make too few copies. */
    private static final Duration GATHERING = Duration.ofSeconds(3);

    private final LeaderContext context;
    private final Fleet fleet;
    private final long startedNanos;

    Placement(LeaderContext context, Fleet fleet) {
        this.context = context;
        this.fleet = fleet;
        startedNanos = context.now();
    }

    NewChunk place(int replication, long capacity, String writerHost, List<Long> avoid) throws FsException {
        List<Node> live = fleet.all().stream().filter(Node::takesCopies).toList();
        int least = Math.min(2, replication);
        int wanted = context.hasPassed(GATHERING, startedNanos)
                ? least
                : Math.max(least, Math.min(replication, fleet.all().size()));
        if (live.size() < wanted) {
            throw FsException.of(
                    Code.TOO_FEW_SERVERS, "A write needs %d chunk servers, but %d are up.", wanted, live.size());
        }
        List<Node> roomy = live.stream().filter(node -> node.hasRoomFor(0)).toList();
        if (roomy.size() < Math.min(replication, live.size())) {
            throw FsException.of(
                    Code.ENOSPC,
                    "A write needs %d chunk servers with free space, but %d have any; delete files or add a server.",
                    Math.min(replication, live.size()),
                    roomy.size());
        }
        List<Node> trusted =
                roomy.stream().filter(node -> !avoid.contains(node.id)).toList();
        List<Node> candidates = trusted.size() >= least ? trusted : roomy;
        List<Node> chosen = new ArrayList<>();
        Node next = choose(
                chosen,
                candidates.stream()
                        .filter(node -> node.server.getHost().equals(writerHost))
                        .toList());
        for (next = next != null ? next : choose(chosen, candidates); next != null; ) {
            chosen.add(next);
            next = chosen.size() < replication ? choose(chosen, candidates) : null;
        }
        return NewChunk.newBuilder()
                .setReplication(replication)
                .setCapacity(capacity)
                .addAllCopies(chosen.stream().map(node -> node.id).toList())
                .build();
    }

    /** The candidates that would add most to the spread of these copies. */
    static List<Node> best(List<Node> copies, Collection<Node> candidates) {
        Set<String> hosts = copies.stream().map(node -> node.server.getHost()).collect(Collectors.toSet());
        Set<String> racks = copies.stream().map(node -> node.server.getRack()).collect(Collectors.toSet());
        List<Node> best = new ArrayList<>();
        int bestGain = 0;
        for (Node node : candidates) {
            int gain = (hosts.contains(node.server.getHost()) ? 0 : 1)
                    + (racks.size() < 2 && !racks.contains(node.server.getRack()) ? 1 : 0);
            if (gain >= bestGain && !copies.contains(node)) {
                if (gain > bestGain) {
                    best.clear();
                }
                bestGain = gain;
                best.add(node);
            }
        }
        return best;
    }

    /** Higher is safer. */
    static int spread(List<Node> copies) {
        long hosts =
                copies.stream().map(node -> node.server.getHost()).distinct().count();
        long racks =
                copies.stream().map(node -> node.server.getRack()).distinct().count();
        return (int) (hosts + Math.min(2, racks));
    }

    int bestPossibleSpread(int copies) {
        return Math.min(copies, fleet.hosts()) + Math.min(Math.min(2, copies), fleet.racks());
    }

    @Nullable
    Node choose(List<Node> copies, Collection<Node> candidates) {
        List<Node> best = best(copies, candidates);
        double ticket = context.random().nextDouble()
                * best.stream().mapToDouble(node -> (double) node.freeBytes).sum();
        for (Node node : best) {
            ticket -= (double) node.freeBytes;
            if (ticket <= 0) {
                return node;
            }
        }
        return best.isEmpty() ? null : best.get(0);
    }

    /** How much file content the servers hold, and could still take, at the cluster's replication. */
    Space space() {
        List<Node> live = fleet.all().stream().filter(Node::takesCopies).toList();
        Map<String, Long> sharing =
                live.stream().collect(Collectors.groupingBy(Placement::volumes, Collectors.counting()));
        ToLongFunction<Node> share = node -> sharing.getOrDefault(volumes(node), 1L);
        long available =
                fits(live, node -> Math.max(0, node.freeBytes - Node.MIN_FREE_BYTES) / share.applyAsLong(node));
        long stored = live.stream().mapToLong(node -> node.storedBytes).sum() / copies(live);
        return Space.newBuilder()
                .setTotalBytes(stored + available)
                .setAvailableBytes(available)
                .setInodes(context.state().inodes.count())
                .build();
    }

    private static String volumes(Node node) {
        return node.report.getVolumes().isEmpty() ? Long.toString(node.id) : node.report.getVolumes();
    }

    /** No server holds two copies, so the room of one that is much larger than the rest cannot all be used. */
    private long fits(List<Node> live, ToLongFunction<Node> room) {
        long[] rooms = live.stream().mapToLong(room).sorted().toArray();
        long total = Arrays.stream(rooms).sum();
        int copies = copies(live);
        for (int i = rooms.length - 1; copies > 1 && rooms[i] > total / copies; i--) {
            total -= rooms[i];
            copies--;
        }
        return total / copies;
    }

    private int copies(List<Node> live) {
        return Math.max(1, Math.min(context.settings().replication(), live.size()));
    }
}
