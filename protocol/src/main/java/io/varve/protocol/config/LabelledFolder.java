package io.varve.protocol.config;

import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.wire.Tier;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One item of the setting {@code data}: a path, which may follow a tier in brackets, as in HDFS. */
public record LabelledFolder(Tier tier, String path) {
    private static final Pattern LABELLED = Pattern.compile("\\[([^\\]/]*)] *(.*)");

    /** As it is written in the setting. */
    @Override
    public String toString() {
        return tier == Tier.DISK ? path : "[" + Tiers.label(tier) + "]" + path;
    }

    /** Throws IllegalArgumentException with what was expected. */
    public static LabelledFolder parse(String text) {
        Matcher match = LABELLED.matcher(text);
        if (!match.matches()) {
            return new LabelledFolder(Tier.DISK, text);
        }
        Optional<Tier> tier = Tiers.labelled(match.group(1).strip());
        if (tier.isEmpty() || match.group(2).isEmpty()) {
            throw new IllegalArgumentException("folders, each of which may follow [ssd], [disk] or [archive]");
        }
        return new LabelledFolder(tier.get(), match.group(2));
    }
}
