package io.varve.meta.upkeep;

import com.google.common.collect.HashBasedTable;
import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.RangeSet;
import com.google.common.collect.Table;
import com.google.common.collect.TreeRangeSet;
import io.varve.meta.stored.Chunk;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Part;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Which bytes each damaged copy lacks. The log says only that a copy is damaged; the bad blocks on its disk are the
 * durable record, and each leader has them examined. This guides repair, but no copy is deleted without reading it
 * again.
 */
final class KnownDamage {
    private final Table<Long, Long, Finding> byChunkAndServer = HashBasedTable.create();
    private final Set<Key> awaited = new HashSet<>();
    private final Map<Long, InConverted> unavailableByPart = new HashMap<>();
    private final LongConsumer onChange;

    private record InConverted(long chunk, RangeSet<Long> bytes) {}

    private record Key(long chunk, long server) {}

    /** @param flawed the copy needs writing anew, whatever it lacks */
    record Finding(ImmutableRangeSet<Long> bad, boolean flawed) {
        static final Finding SOUND = new Finding(ImmutableRangeSet.of(), false);
        /** The copy is absent, or has not said what it lacks. */
        static final Finding UNUSABLE = new Finding(Ranges.between(0, Long.MAX_VALUE), true);

        static Finding of(Damage damage) {
            return new Finding(Ranges.fromWire(damage.getBadList()), damage.getFlawed());
        }

        boolean lacksAtMost(RangeSet<Long> lost) {
            return !flawed && (bad.isEmpty() || lost.enclosesAll(bad));
        }
    }

    /** The listener hears of each chunk of which more, or less, is known. */
    KnownDamage(LongConsumer onChange) {
        this.onChange = onChange;
    }

    @Nullable
    Finding find(long chunk, ServerDescriptor server) {
        return byChunkAndServer.get(chunk, server.id);
    }

    /** What the copy is worth, as far as is known. */
    Finding worth(long id, Chunk chunk, ServerDescriptor server) {
        if (!chunk.getDamagedList().contains(server.id)) {
            return Finding.SOUND;
        }
        Finding finding = find(id, server);
        return finding != null ? finding : Finding.UNUSABLE;
    }

    /**
     * Takes note of the bytes of a part that can be neither read nor reconstructed. Returns whether it is news that there
     * are some.
     */
    boolean noteUnavailable(Parts parts, Part part, RangeSet<Long> bytes) {
        if (bytes.isEmpty()) {
            unavailableByPart.remove(part.getChunk());
            return false;
        }
        return unavailableByPart.put(part.getChunk(), new InConverted(parts.chunk(), Parts.inChunk(part, bytes)))
                == null;
    }

    boolean hasUnavailablePart(Chunk chunk) {
        return chunk.getConversion().getPartsList().stream()
                .anyMatch(part -> unavailableByPart.containsKey(part.getChunk()));
    }

    /**
     * For each chunk, the bytes that are bad in any copy that is there; for a converted one, those that may be unreadable.
     * The result is the caller's own.
     */
    Map<Long, RangeSet<Long>> badAnywhere() {
        Map<Long, RangeSet<Long>> bad = new HashMap<>();
        byChunkAndServer
                .rowMap()
                .forEach((chunk, byServer) -> byServer.values().stream()
                        .filter(finding -> !finding.equals(Finding.UNUSABLE))
                        .forEach(finding -> bad.computeIfAbsent(chunk, none -> TreeRangeSet.create())
                                .addAll(finding.bad())));
        unavailableByPart
                .values()
                .forEach(found -> bad.computeIfAbsent(found.chunk(), none -> TreeRangeSet.create())
                        .addAll(found.bytes()));
        return bad;
    }

    /** To be called when an order is sent whose answer will describe the copy. */
    void expect(long chunk, ServerDescriptor server) {
        awaited.add(new Key(chunk, server.id));
    }

    /** Takes that answer, unless the copy may have changed since it was asked for. Null stands for none. */
    void answered(long chunk, ServerDescriptor server, @Nullable Finding finding) {
        if (awaited.remove(new Key(chunk, server.id)) && finding != null) {
            byChunkAndServer.put(chunk, server.id, finding);
            onChange.accept(chunk);
        }
    }

    /** A server has found more damage in a copy that had some. */
    void worsened(long chunk, ServerDescriptor server) {
        Finding finding = find(chunk, server);
        if (finding != null && !finding.equals(Finding.UNUSABLE)) {
            forget(chunk, server);
        }
    }

    void forget(long chunk, ServerDescriptor server) {
        awaited.remove(new Key(chunk, server.id));
        if (byChunkAndServer.remove(chunk, server.id) != null) {
            onChange.accept(chunk);
        }
    }

    /** A server that has been away may have other files now. */
    void forgetAllOn(ServerDescriptor server) {
        awaited.removeIf(key -> key.server() == server.id);
        List.copyOf(byChunkAndServer.column(server.id).keySet()).forEach(chunk -> forget(chunk, server));
    }

    void chunkChanged(long id, @Nullable Chunk chunk) {
        if (chunk == null) {
            unavailableByPart.remove(id);
        }
        if (byChunkAndServer.containsRow(id)) {
            byChunkAndServer.row(id).keySet().retainAll(chunk == null ? List.of() : chunk.getDamagedList());
        }
    }
}
