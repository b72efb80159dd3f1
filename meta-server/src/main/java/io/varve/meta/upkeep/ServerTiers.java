package io.varve.meta.upkeep;

import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.Tier;
import io.varve.protocol.wire.TierSpace;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/** The tiers of one chunk server's disks, and which of them each of its copies was last known to lie on. */
final class ServerTiers {
    private List<TierSpace> spaces = List.of();
    /** Kept only for a server that has several. */
    private final Map<Tier, Roaring64NavigableMap> copies = new EnumMap<>(Tier.class);

    void report(Heartbeat beat) {
        spaces = beat.getTiersCount() > 0
                ? beat.getTiersList()
                : List.of(TierSpace.newBuilder()
                        .setCapacityBytes(beat.getCapacityBytes())
                        .setFreeBytes(beat.getFreeBytes())
                        .setMostFreeBytes(beat.getFreeBytes())
                        .setStoredBytes(beat.getStoredBytes())
                        .build());
    }

    List<TierSpace> spaces() {
        return spaces;
    }

    boolean has(Tier tier) {
        return spaces.stream().anyMatch(space -> space.getTier() == tier);
    }

    boolean hasRoomFor(long bytes, Tier tier) {
        return spaces.stream()
                .anyMatch(space ->
                        space.getTier() == tier && space.getMostFreeBytes() >= ServerDescriptor.MIN_FREE_BYTES + bytes);
    }

    /** Null if that is not known. */
    @Nullable
    Tier of(long chunk) {
        if (spaces.size() == 1) {
            return spaces.get(0).getTier();
        }
        for (Map.Entry<Tier, Roaring64NavigableMap> onTier : copies.entrySet()) {
            if (onTier.getValue().contains(chunk)) {
                return onTier.getKey();
            }
        }
        return null;
    }

    /** A copy whose place is not known yet is taken to be where the server was told to put it, if it has such disks. */
    boolean isOff(long chunk, Tier wanted) {
        Tier actual = of(chunk);
        return actual == null ? !has(wanted) : actual != wanted;
    }

    void note(long chunk, Tier tier) {
        if (spaces.size() > 1) {
            forget(chunk);
            copies.computeIfAbsent(tier, none -> new Roaring64NavigableMap()).addLong(chunk);
        }
    }

    void forget(long chunk) {
        copies.values().forEach(onTier -> onTier.removeLong(chunk));
    }
}
