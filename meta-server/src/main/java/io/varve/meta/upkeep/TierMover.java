package io.varve.meta.upkeep;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import io.varve.meta.stored.Chunk;
import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.MoveCopy;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Tier;
import io.varve.protocol.wire.TierSpace;
import io.varve.protocol.wire.TierStatus;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.LongPredicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Brings copies to their chunks' tiers when there is nothing to repair. A server with room on the tier moves its own copy.
 * Otherwise another server gets one, if that is no less safe, and repair then drops the surplus that is off the tier.
 */
final class TierMover {
    private static final Logger LOG = LoggerFactory.getLogger(TierMover.class);
    private static final int TRIED_PER_ROUND = 256;
    private static final int TRIED_PER_MOVE = 16;

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Placement placement;
    private final CopyMoves moves;
    private final BooleanSupplier mayMove;
    private final Set<Long> waiting = new LinkedHashSet<>();
    private final Set<Long> running = new HashSet<>();
    /** Looked at again in turn, since room may have been made. */
    private final Map<Long, Spill> spilled = new LinkedHashMap<>();
    /** For each server, after it could not move a copy for which it seemed to have room. */
    private final Map<ServerDescriptor, Retry> retries = new HashMap<>();

    private record Spill(Tier tier, int copies) {}

    TierMover(
            LeaderContext context,
            ServerRegistry registry,
            Placement placement,
            CopyMoves moves,
            BooleanSupplier mayMove) {
        this.mayMove = mayMove;
        this.context = context;
        this.registry = registry;
        this.placement = placement;
        this.moves = moves;
    }

    void chunkChanged(long id, @Nullable Chunk before, @Nullable Chunk after) {
        if (before != null) {
            registry.holders(before).stream()
                    .filter(server -> after == null || !after.getCopiesList().contains(server.id))
                    .forEach(server -> server.tiers.forget(id));
        }
        assess(id, after);
    }

    /** An inventory has shown where the server's copy of the chunk lies. */
    void found(ServerDescriptor server, Copy copy, Chunk chunk) {
        server.tiers.note(copy.getChunk(), copy.getTier());
        if (copy.getTier() != chunk.getTier() && !spilled.containsKey(copy.getChunk())) {
            assess(copy.getChunk(), chunk);
        }
    }

    /** A copy of the sets as they are now. */
    LongPredicate moving() {
        return ImmutableSet.copyOf(Iterables.concat(waiting, running))::contains;
    }

    LongPredicate spilled() {
        return ImmutableSet.copyOf(spilled.keySet())::contains;
    }

    void round() {
        if (!mayMove.getAsBoolean()) {
            return;
        }
        for (long id : Stream.concat(
                        waiting.stream().limit(TRIED_PER_ROUND),
                        spilled.keySet().stream().limit(TRIED_PER_ROUND))
                .toList()) {
            attempt(id);
        }
    }

    void report(ClusterStatus.Builder status) {
        List<TierSpace> spaces = registry.all().stream()
                .filter(ServerDescriptor::isUp)
                .flatMap(server -> server.tiers.spaces().stream())
                .toList();
        if (spilled.isEmpty() && spaces.stream().allMatch(space -> space.getTier() == Tier.DISK)) {
            return;
        }
        for (Tier tier : Tiers.ALL) {
            List<TierSpace> ofTier =
                    spaces.stream().filter(space -> space.getTier() == tier).toList();
            long copies = spilled.values().stream()
                    .filter(spill -> spill.tier() == tier)
                    .mapToLong(Spill::copies)
                    .sum();
            if (copies > 0 || !ofTier.isEmpty()) {
                status.addTiers(TierStatus.newBuilder()
                        .setSpilledCopies(copies)
                        .setSpace(TierSpace.newBuilder()
                                .setTier(tier)
                                .setCapacityBytes(ofTier.stream()
                                        .mapToLong(TierSpace::getCapacityBytes)
                                        .sum())
                                .setFreeBytes(ofTier.stream()
                                        .mapToLong(TierSpace::getFreeBytes)
                                        .sum())
                                .setStoredBytes(ofTier.stream()
                                        .mapToLong(TierSpace::getStoredBytes)
                                        .sum())));
            }
        }
    }

    private void assess(long id, @Nullable Chunk chunk) {
        spilled.remove(id);
        if (chunk == null || strays(id, chunk).isEmpty()) {
            waiting.remove(id);
        } else {
            waiting.add(id);
        }
    }

    /** The servers whose sound copies are not known to be on the tier. With no plain disk at all, data for those stays anywhere. */
    private List<ServerDescriptor> strays(long id, Chunk chunk) {
        if (chunk.hasOwner() || context.state().level() < FeatureLevel.SECOND) {
            return List.of();
        }
        List<ServerDescriptor> strays = registry.holders(chunk).stream()
                .filter(server -> server.takesCopies()
                        && server.tiers.of(id) != chunk.getTier()
                        && !chunk.getDamagedList().contains(server.id))
                .toList();
        return strays.isEmpty()
                        || chunk.getTier() != Tier.DISK
                        || registry.all().stream().anyMatch(server -> server.tiers.has(Tier.DISK))
                ? strays
                : List.of();
    }

    private void attempt(long id) {
        boolean wasSpilled = spilled.containsKey(id);
        waiting.remove(id);
        spilled.remove(id);
        Chunk chunk = context.state().chunks.find(id);
        List<ServerDescriptor> strays = chunk == null || running.contains(id) ? List.of() : strays(id, chunk);
        if (chunk != null && !strays.isEmpty()) {
            if (move(id, chunk, strays)) {
                waiting.add(id);
            } else {
                spilled.put(id, new Spill(chunk.getTier(), strays.size()));
            }
        }
        // The progress in the status comes from the survey.
        if (!waiting.contains(id) && wasSpilled != spilled.containsKey(id)) {
            context.state().hintReclaim();
        }
    }

    /** Returns false if there is nowhere to go, and true if a move has begun or waits for a busy server. */
    private boolean move(long id, Chunk chunk, List<ServerDescriptor> strays) {
        Copies copies = Copies.of(id, chunk, registry);
        if (moves.isBusy(id, copies) || copies.staying().size() != copies.wanted()) {
            return true;
        }
        for (ServerDescriptor holder : strays) {
            boolean due = retryOf(holder).isDue();
            if (holder.tiers.of(id) == null || (due && holder.tiers.hasRoomFor(chunk.getLength(), chunk.getTier()))) {
                if (due && CopyMoves.canReceive(holder)) {
                    moveWithin(holder, id, chunk.getTier());
                }
                return true;
            }
        }
        Spread spread = Spread.of(id, copies, registry, placement);
        List<ServerDescriptor> targets = registry.all().stream()
                .filter(server -> server.takesCopies()
                        && server.tiers.hasRoomFor(chunk.getLength(), chunk.getTier())
                        && retryOf(server).isDue()
                        && !copies.all().contains(server))
                .filter(server -> {
                    List<ServerDescriptor> more = Stream.concat(copies.staying().stream(), Stream.of(server))
                            .toList();
                    ServerDescriptor loser = spread.leastNeeded(more, id, chunk.getTier());
                    return loser.id != server.id && loser.tiers.isOff(id, chunk.getTier());
                })
                .toList();
        ServerDescriptor target = placement.choose(
                List.of(), targets.stream().filter(CopyMoves::canReceive).toList(), chunk.getTier());
        if (target != null && moves.senders(id, copies).stream().allMatch(CopyMoves::canSend)) {
            moves.copy(id, chunk, copies, target).thenAccept(worked -> {
                if (!worked) {
                    retryOf(target).failed();
                }
            });
        }
        return !targets.isEmpty();
    }

    private void moveWithin(ServerDescriptor holder, long id, Tier tier) {
        running.add(id);
        holder.incomingCopies++;
        holder.order(Order.newBuilder()
                        .setMove(MoveCopy.newBuilder().setChunk(id).setTier(tier)))
                .whenComplete((done, failure) -> {
                    running.remove(id);
                    holder.incomingCopies--;
                    Chunk chunk = context.state().chunks.find(id);
                    if (chunk != null && chunk.getCopiesList().contains(holder.id)) {
                        boolean wasKnown = holder.tiers.of(id) != null;
                        if (failure == null) {
                            holder.tiers.note(id, done.getCopies(0).getTier());
                        } else {
                            LOG.info(
                                    "Could not move chunk {} on {}: {}",
                                    Long.toHexString(id),
                                    holder.info.getName(),
                                    FsException.from(failure).getMessage());
                        }
                        if (failure != null || (wasKnown && holder.tiers.of(id) != tier)) {
                            retryOf(holder).failed();
                        }
                        if (wasKnown) {
                            context.state().hintReclaim();
                        }
                    }
                    assess(id, chunk);
                    context.locked().execute(this::startNext);
                });
    }

    private void startNext() {
        if (mayMove.getAsBoolean()) {
            waiting.stream().limit(TRIED_PER_MOVE).toList().forEach(this::attempt);
        }
    }

    private Retry retryOf(ServerDescriptor server) {
        return retries.computeIfAbsent(server, none -> new Retry(context, Duration.ofSeconds(2)));
    }
}
