package io.varve.meta.upkeep;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import io.varve.meta.stored.Chunk;
import io.varve.meta.upkeep.KnownDamage.Finding;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Makes one layout. A damaged copy counts as sound for the extents that its damage is known not to touch. */
final class Locator {
    private final LeaderContext context;
    private final ServerRegistry registry;
    private final Layout.Builder layout = Layout.newBuilder();
    private final Map<ServerDescriptor, Integer> serverIndexes = new HashMap<>();
    private final Map<Long, Holders> byChunk = new HashMap<>();

    private record Holders(Chunk chunk, List<ServerDescriptor> servers, RangeSet<Long> lost) {}

    Locator(LeaderContext context, ServerRegistry registry) {
        this.context = context;
        this.registry = registry;
    }

    Layout.Builder locate(int replication, List<Extent> extents) {
        extents.forEach(extent -> layout.addExtents(locate(replication, extent)));
        return layout;
    }

    private LocatedExtent.Builder locate(int replication, Extent extent) {
        long id = extent.getChunk();
        Holders holders = byChunk.computeIfAbsent(id, this::holders);
        Range<Long> range = Range.closedOpen(extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength());
        List<Integer> sound = new ArrayList<>();
        List<Integer> damaged = new ArrayList<>();
        List<Integer> down = new ArrayList<>();
        for (ServerDescriptor server : holders.servers()) {
            Finding worth = registry.damage.worth(id, holders.chunk(), server);
            (!server.isUp() ? down : worth.flawed() || worth.bad().intersects(range) ? damaged : sound)
                    .add(indexOf(server));
        }
        return LocatedExtent.newBuilder()
                .setFileOffset(extent.getFileOffset())
                .setToken(context.readToken(id, range.lowerEndpoint(), range.upperEndpoint()))
                .addAllCopies(sound)
                .addAllCopies(damaged)
                .addAllCopies(down)
                .setSoundCopies(sound.size())
                .setDamagedCopies(damaged.size())
                .setWantedCopies(registry.attainable(
                        Math.max(replication, holders.chunk().getReplication())))
                .addAllLost(Ranges.toWire(holders.lost().subRangeSet(range)));
    }

    private Holders holders(long id) {
        Chunk chunk = Objects.requireNonNull(context.state().chunks.find(id), "A chunk is missing.");
        Copies copies = Copies.of(id, chunk, registry);
        // Shuffled, so that readers with no copy nearby share the load.
        List<ServerDescriptor> servers = new ArrayList<>(copies.all());
        Collections.shuffle(servers, context.random());
        return new Holders(chunk, servers, copies.lost(id, chunk, registry.damage));
    }

    private int indexOf(ServerDescriptor server) {
        return serverIndexes.computeIfAbsent(
                server, absent -> layout.addServers(server.info).getServersCount() - 1);
    }
}
