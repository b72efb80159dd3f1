package io.varve.meta.upkeep;

import com.google.common.collect.Lists;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.CopyChange;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.DropCopy;
import io.varve.protocol.wire.ListCopies;
import io.varve.protocol.wire.Order;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongPredicate;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/** Compares what each chunk server holds with the record: when it arrives, when it loses a disk, and now and then. */
final class Inventories {
    private static final int COPIES_PER_PAGE = 4096;
    private static final int MAX_AT_ONCE = 8;
    private static final Duration SHORTEST_PERIOD = Duration.ofSeconds(60);
    private static final Duration PERIOD_PER_COPY = Duration.ofMillis(10);

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final CopyMoves moves;
    private final TierMover tierMover;
    private final PartRecovery recovery;
    /** For each server that is being asked: the chunks that have changed since, of which its answer says nothing. */
    private final Map<ServerDescriptor, Set<Long>> changedMeanwhile = new LinkedHashMap<>();

    /** Those whose last answer left open whether they have some copy, because it failed or the chunk was changing. */
    private final Set<ServerDescriptor> inconclusive = new LinkedHashSet<>();

    Inventories(
            LeaderContext context,
            ServerRegistry registry,
            CopyMoves moves,
            TierMover tierMover,
            PartRecovery recovery) {
        this.recovery = recovery;
        this.tierMover = tierMover;
        this.context = context;
        this.registry = registry;
        this.moves = moves;
    }

    void chunkChanged(long id) {
        changedMeanwhile.values().forEach(changed -> changed.add(id));
    }

    /** No server is being asked or is due to be, and every copy that they lack has been noted. */
    boolean isIdle() {
        return changedMeanwhile.isEmpty()
                && inconclusive.stream().noneMatch(ServerDescriptor::isUp)
                && registry.all().stream()
                        .noneMatch(server -> server.isUp() && context.now() - server.inventoryDueNanos >= 0);
    }

    void tick() {
        for (ServerDescriptor server : registry.all()) {
            if (changedMeanwhile.size() < MAX_AT_ONCE
                    && server.isUp()
                    && context.now() - server.inventoryDueNanos >= 0
                    && !changedMeanwhile.containsKey(server)) {
                long copies = context.state().chunks.chunksOn(server.id).getLongCardinality();
                server.inventoryDueNanos = context.now()
                        + SHORTEST_PERIOD
                                .plus(PERIOD_PER_COPY.multipliedBy(copies))
                                .toNanos();
                inconclusive.remove(server);
                askForPage(server, 0);
            }
        }
    }

    private void askForPage(ServerDescriptor server, long after) {
        Set<Long> changed = new HashSet<>();
        changedMeanwhile.put(server, changed);
        server.order(Order.newBuilder()
                        .setList(ListCopies.newBuilder().setAfter(after).setLimit(COPIES_PER_PAGE)))
                .whenComplete((page, failure) -> {
                    changedMeanwhile.remove(server);
                    if (failure != null) {
                        askAgainSoon(server);
                        return;
                    }
                    boolean last = page.getCopiesCount() < COPIES_PER_PAGE;
                    long upTo = last
                            ? Long.MAX_VALUE
                            : page.getCopies(COPIES_PER_PAGE - 1).getChunk();
                    compare(server, page.getCopiesList(), after, upTo, id -> changed.contains(id) || moves.isBusy(id));
                    if (last) {
                        if (inconclusive.contains(server)) {
                            askAgainSoon(server);
                        } else {
                            server.inventoryRetries.reset();
                        }
                        context.locked().execute(this::tick);
                    } else {
                        askForPage(server, upTo);
                    }
                });
    }

    private void askAgainSoon(ServerDescriptor server) {
        inconclusive.add(server);
        server.inventoryDueNanos =
                context.now() + server.inventoryRetries.next().toNanos();
    }

    private void compare(ServerDescriptor server, List<Copy> found, long after, long upTo, LongPredicate unsettled) {
        List<Long> sound = new ArrayList<>();
        List<Long> damaged = new ArrayList<>();
        Set<Long> present = new HashSet<>();
        for (Copy copy : found) {
            long id = copy.getChunk();
            present.add(id);
            Chunk chunk = context.state().chunks.find(id);
            if (chunk == null || chunk.hasConversion()) {
                dispose(server, id);
            } else if (!unsettled.test(id)) {
                boolean listed = chunk.getCopiesList().contains(server.id);
                boolean whole = !copy.getDamaged() && copy.getLength() >= chunk.getLength();
                if (listed) {
                    tierMover.found(server, copy, chunk);
                }
                if (!whole && chunk.getLength() > 0 && !chunk.getDamagedList().contains(server.id)) {
                    damaged.add(id);
                } else if (whole && !listed && !chunk.hasOwner()) {
                    sound.add(id);
                } else if (whole) {
                    // If it was damaged, it has passed a scrub since.
                    registry.damage.forget(id, server);
                }
                if (whole
                        && !chunk.hasOwner()
                        && !registry.isHeld()
                        && (!copy.getSealed() || copy.getLength() > chunk.getLength())) {
                    server.post(Sealer.order(id, chunk));
                }
            }
            if (chunk == null || (chunk.hasOwner() && chunk.getLength() == 0)) {
                recovery.found(server, copy);
            }
        }
        Roaring64NavigableMap expected = context.state().chunks.chunksOn(server.id);
        for (long rank = expected.rankLong(after), end = expected.rankLong(upTo); rank < end; rank++) {
            long id = expected.select(rank);
            Chunk chunk = present.contains(id) ? null : context.state().chunks.find(id);
            if (chunk == null
                    || chunk.getLength() == 0
                    || chunk.getDamagedList().contains(server.id)) {
                continue;
            }
            if (!unsettled.test(id)) {
                damaged.add(id);
            } else if (registry.isHeld()
                    && !(chunk.hasOwner() && context.state().lineage.isFromCurrentIncarnation(id))) {
                // After a restore all of a chunk's copies may be gone, and noting the first changes the chunk.
                inconclusive.add(server);
            }
        }
        Lists.partition(sound, COPIES_PER_PAGE)
                .forEach(ids -> context.changeCopies(server.id, CopyChange.Kind.SOUND, ids, () -> {}));
        Lists.partition(damaged, COPIES_PER_PAGE)
                .forEach(ids -> context.changeCopies(server.id, CopyChange.Kind.DAMAGED, ids, () -> {}));
    }

    /** A copy goes only if this metadata made the chunk and deleted or converted it, or an admin has said so. */
    private void dispose(ServerDescriptor server, long id) {
        if (!context.state().lineage.hasIssued(id) && !server.mayDropUnknownCopies) {
            registry.hold(server);
        } else if (!registry.isHeld()) {
            server.post(Order.newBuilder().setDrop(DropCopy.newBuilder().setChunk(id)));
        }
    }
}
