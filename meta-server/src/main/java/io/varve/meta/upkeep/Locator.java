package io.varve.meta.upkeep;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import io.varve.meta.stored.Chunk;
import io.varve.meta.upkeep.KnownDamage.Finding;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Makes one layout. A damaged copy counts as sound for the extents that its damage is known not to touch. An extent of a
 * converted chunk becomes one for each part that it lies in.
 */
final class Locator {
    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Layout.Builder layout = Layout.newBuilder();
    private final Map<ServerDescriptor, Integer> serverIndexes = new HashMap<>();
    private final Map<Long, Holders> byChunk = new HashMap<>();
    private final Map<Long, Chunk> chunks = new HashMap<>();
    private final Map<Long, Parts> partsByChunk = new HashMap<>();
    private final Map<Long, Integer> stripeIndexes = new HashMap<>();

    private record Holders(List<ServerDescriptor> servers, RangeSet<Long> lost) {}

    Locator(LeaderContext context, ServerRegistry registry) {
        this.context = context;
        this.registry = registry;
    }

    Layout.Builder locate(int replication, List<Extent> extents) {
        for (Extent extent : extents) {
            long id = extent.getChunk();
            long start = extent.getChunkOffset();
            Chunk chunk = chunks.computeIfAbsent(
                    id, absent -> Objects.requireNonNull(context.state().chunks.find(id), "A chunk is missing."));
            if (chunk.hasConversion()) {
                locateInParts(replication, extent, chunk);
            } else {
                layout.addExtents(
                        locate(replication, context.readToken(id, start, start + extent.getLength()), chunk, null)
                                .setFileOffset(extent.getFileOffset()));
            }
        }
        return layout;
    }

    private void locateInParts(int replication, Extent extent, Chunk chunk) {
        long id = extent.getChunk();
        Parts parts = partsByChunk.computeIfAbsent(id, absent -> Parts.of(context.state().chunks, id, chunk));
        long shift = extent.getFileOffset() - extent.getChunkOffset();
        long at = extent.getChunkOffset();
        long end = at + extent.getLength();
        for (Parts.Slice slice : parts.slices(at, end)) {
            addUnreadable(id, at, slice.start(), shift);
            ChunkToken token = context.readToken(slice.member().part(), slice.start(), slice.end());
            LocatedExtent.Builder located = locate(
                            parts.parity() > 0 ? 1 : replication,
                            token,
                            slice.member().stored(),
                            parts)
                    .setFileOffset(slice.start() + shift);
            if (parts.parity() > 0 || token.getPacked()) {
                located.setStripe(stripeIndexes.computeIfAbsent(
                        id,
                        absent -> layout.addStripes(parts.toWire(context, registry))
                                        .getStripesCount()
                                - 1));
            }
            layout.addExtents(located);
            at = slice.end();
        }
        addUnreadable(id, at, end, shift);
    }

    /** Restored metadata can name bytes that no part has. Left out of the layout, they would read as a hole. */
    private void addUnreadable(long id, long start, long end, long shift) {
        if (start < end) {
            layout.addExtentsBuilder()
                    .setFileOffset(start + shift)
                    .setToken(context.readToken(id, start, end))
                    .setWantedCopies(1);
        }
    }

    private LocatedExtent.Builder locate(int replication, ChunkToken token, Chunk chunk, @Nullable Parts parts) {
        long id = token.getChunk();
        Holders holders = byChunk.computeIfAbsent(id, absent -> holders(id, chunk, parts));
        // Where a packed part has the token's bytes is not known here.
        Range<Long> range = token.getPacked()
                ? Range.closedOpen(0L, chunk.getLength())
                : Range.closedOpen(token.getStart(), token.getEnd());
        List<Integer> sound = new ArrayList<>();
        List<Integer> damaged = new ArrayList<>();
        List<Integer> down = new ArrayList<>();
        for (ServerDescriptor server : holders.servers()) {
            Finding worth = registry.damage.worth(id, chunk, server);
            (!server.isUp() ? down : worth.flawed() || worth.bad().intersects(range) ? damaged : sound)
                    .add(indexOf(server));
        }
        return LocatedExtent.newBuilder()
                .setToken(token)
                .addAllCopies(sound)
                .addAllCopies(damaged)
                .addAllCopies(down)
                .setSoundCopies(sound.size())
                .setDamagedCopies(damaged.size())
                .setWantedCopies(registry.attainable(Math.max(replication, chunk.getReplication())))
                .addAllLost(
                        token.getPacked()
                                ? List.of()
                                : Ranges.toWire(holders.lost().subRangeSet(range)));
    }

    private Holders holders(long id, Chunk chunk, @Nullable Parts parts) {
        Copies copies = Copies.of(id, chunk, registry, parts);
        // Shuffled, so that readers with no copy nearby share the load.
        List<ServerDescriptor> servers = new ArrayList<>(copies.all());
        Collections.shuffle(servers, context.random());
        return new Holders(servers, copies.lost(id, chunk, registry));
    }

    private int indexOf(ServerDescriptor server) {
        return serverIndexes.computeIfAbsent(
                server, absent -> layout.addServers(server.info).getServersCount() - 1);
    }
}
