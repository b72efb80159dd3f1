package io.varve.meta.upkeep;

import com.google.common.collect.Lists;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.SealCopy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.LongPredicate;

/** Seals open chunks that have sat idle or lack a copy, since only sealed ones are repaired and reclaimed. */
final class Sealer {
    private static final Duration MAX_IDLE = Duration.ofSeconds(30);
    /** The leader's own chunks show no progress until they are done. */
    private static final Duration MAX_ASSEMBLY = Duration.ofMinutes(10);
    /** Time for a writer to move on by itself, and for servers to find a new leader. */
    private static final Duration MAX_DEGRADED = Duration.ofSeconds(5);

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final LongPredicate beingConverted;
    private Map<Long, Watch> watches = new HashMap<>();

    private record Watch(long length, long grewNanos, long wholeNanos) {}

    /** The converter ends its own open chunks, however long it takes. */
    Sealer(LeaderContext context, ServerRegistry registry, LongPredicate beingConverted) {
        this.beingConverted = beingConverted;
        this.context = context;
        this.registry = registry;
    }

    static Order.Builder order(long id, Chunk chunk) {
        return Order.newBuilder().setSeal(SealCopy.newBuilder().setChunk(id).setLength(chunk.getLength()));
    }

    /** On a slow link a batch can take longer to reach its commit than a chunk may sit idle. */
    void keepOpen(long session, long id) {
        Watch watch = watches.get(id);
        Chunk chunk = watch == null ? null : context.state().chunks.find(id);
        if (watch != null && chunk != null && chunk.getOwner().getSession() == session) {
            watches.put(id, new Watch(watch.length(), context.now(), watch.wholeNanos()));
        }
    }

    void round() {
        long now = context.now();
        long servers =
                registry.all().stream().filter(ServerDescriptor::takesCopies).count();
        Map<Long, Watch> next = new HashMap<>();
        List<Long> due = new ArrayList<>();
        for (long id : context.state().chunks.openChunks()) {
            if (beingConverted.test(id)) {
                continue;
            }
            Chunk chunk = Objects.requireNonNull(context.state().chunks.find(id));
            int staying = Copies.of(id, chunk, registry).staying().size();
            boolean whole = staying == chunk.getCopiesCount() && staying >= Math.min(chunk.getReplication(), servers);
            Watch last = watches.getOrDefault(id, new Watch(chunk.getLength(), now, now));
            Watch watch = new Watch(
                    chunk.getLength(),
                    chunk.getLength() == last.length() ? last.grewNanos() : now,
                    whole ? now : last.wholeNanos());
            next.put(id, watch);
            // One that has nothing committed puts nothing at risk, and its first batch may just be slow.
            if (context.hasPassed(longestIdle(id, chunk), watch.grewNanos())
                    || (chunk.getLength() > 0 && context.hasPassed(MAX_DEGRADED, watch.wholeNanos()))) {
                due.add(id);
            }
        }
        watches = next;
        Lists.partition(due, 4096)
                .forEach(ids -> context.log()
                        .submit(Command.newBuilder()
                                .setSeal(ChunkIds.newBuilder().addAllChunks(ids))));
    }

    /** A chunk that an earlier leader was assembling will never be finished. */
    private Duration longestIdle(long id, Chunk chunk) {
        if (chunk.getOwner().getSession() != 0) {
            return MAX_IDLE;
        }
        return context.state().lineage.isFromCurrentIncarnation(id) ? MAX_ASSEMBLY : Duration.ZERO;
    }
}
