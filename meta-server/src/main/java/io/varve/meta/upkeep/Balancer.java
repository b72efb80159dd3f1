package io.varve.meta.upkeep;

import io.varve.meta.stored.Chunk;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/** Evens out the servers when there is nothing to repair. It only adds a copy; the surplus then leaves the fullest. */
final class Balancer {
    private static final double TOLERATED_GAP = 0.10;
    private static final int TRIES_PER_PAIR = 8;
    private static final int PAIRS_PER_ROUND = 64;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Placement placement;
    private final CopyMoves moves;
    private final Retry retry;

    Balancer(LeaderContext context, ServerRegistry registry, Placement placement, CopyMoves moves) {
        this.context = context;
        this.registry = registry;
        this.placement = placement;
        this.moves = moves;
        retry = new Retry(context, Duration.ofSeconds(2));
    }

    void round() {
        if (!retry.isDue()) {
            return;
        }
        List<ServerDescriptor> servers = registry.all().stream()
                .filter(ServerDescriptor::takesCopies)
                .sorted(Comparator.comparingDouble(ServerDescriptor::fullness))
                .toList();
        for (int rank = 0; rank < Math.min(PAIRS_PER_ROUND, servers.size() - 1); rank++) {
            ServerDescriptor full = servers.get(servers.size() - 1 - rank);
            List<ServerDescriptor> emptier = servers.stream()
                    .filter(server ->
                            full.fullness() - server.fullness() > TOLERATED_GAP && CopyMoves.canReceive(server))
                    .limit(TRIES_PER_PAIR)
                    .toList();
            Roaring64NavigableMap held = context.state().chunks.chunksOn(full.id);
            for (int i = 0; i < TRIES_PER_PAIR && !emptier.isEmpty() && !held.isEmpty(); i++) {
                long id = held.select(context.random().nextLong(held.getLongCardinality()));
                tryToMove(id, full, emptier.get(i % emptier.size()));
            }
        }
    }

    private void tryToMove(long id, ServerDescriptor from, ServerDescriptor to) {
        Chunk chunk = context.state().chunks.find(id);
        if (chunk == null || chunk.hasOwner() || chunk.getCopiesList().contains(to.id)) {
            return;
        }
        Copies copies = Copies.of(id, chunk, registry);
        if (copies.staying().size() != copies.wanted()
                || moves.isBusy(id, copies)
                || !CopyMoves.canReceive(to)
                || !CopyMoves.canSend(copies.sources().get(0))
                || !to.hasRoomFor(chunk.getLength())
                || !(to.tiers.hasRoomFor(chunk.getLength(), chunk.getTier())
                        || from.tiers.isOff(id, chunk.getTier()))) {
            return;
        }
        // Judged as it will be afterwards, so that a chunk is never sent only to be dropped or sent back.
        to.account(chunk.getLength());
        ServerDescriptor loser = Spread.of(id, copies, registry, placement)
                .leastNeeded(
                        Stream.concat(copies.staying().stream(), Stream.of(to)).toList(), id, chunk.getTier());
        boolean worthwhile = loser.id != to.id && to.fullness() < Math.min(from.fullness(), loser.fullness());
        to.account(-chunk.getLength());
        if (worthwhile) {
            moves.copy(id, chunk, copies, to).thenAccept(worked -> {
                if (!worked) {
                    retry.failed();
                }
            });
        }
    }
}
