package io.varve.protocol.chunk;

import com.google.common.base.Ascii;
import io.varve.protocol.wire.Tier;
import java.util.List;
import java.util.Optional;

/** The kinds of disk: their labels, and where data goes when its own kind is full. */
public final class Tiers {
    /** Fastest first. */
    public static final List<Tier> ALL = List.of(Tier.SSD, Tier.DISK, Tier.ARCHIVE);

    private Tiers() {}

    public static String label(Tier tier) {
        return Ascii.toLowerCase(tier.name());
    }

    public static Optional<Tier> labelled(String label) {
        return ALL.stream()
                .filter(tier -> Ascii.equalsIgnoreCase(tier.name(), label))
                .findFirst();
    }

    /** The tier itself, then the slower ones, then the faster. */
    public static List<Tier> spillOrder(Tier tier) {
        return switch (tier) {
            case SSD -> ALL;
            case DISK, UNRECOGNIZED -> List.of(Tier.DISK, Tier.ARCHIVE, Tier.SSD);
            case ARCHIVE -> List.of(Tier.ARCHIVE, Tier.DISK, Tier.SSD);
        };
    }
}
