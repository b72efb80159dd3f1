package io.varve.meta.upkeep;

import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Tier;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A form is the way in which bytes are stored, or asked to be, at one moment. It is a {@link Policy} with no waiting, which
 * names a number of copies unless it is coded.
 */
final class Forms {
    /** Rises with the losses borne. Of forms that bear as many, the one that is quicker to read comes last. */
    static final Comparator<Policy> SAFETY = Comparator.<Policy>comparingInt(form -> Policies.lossesBorne(form, 0))
            .thenComparingInt(form -> -form.getDataParts())
            .thenComparingInt(form -> -form.getCompressionValue())
            .thenComparingInt(form -> -Tiers.ALL.indexOf(form.getTier()));

    /** So that a survey holds one object for each form, however many chunks have it. */
    private final Map<Key, Policy> known = new HashMap<>();

    private record Key(int copies, int dataParts, int parityParts, Policy.Compression compression, Tier tier) {}

    Policy plain(int copies, Tier tier) {
        return of(Policies.NONE, copies, tier);
    }

    /** The policy's coding and compression, with these copies where there is no coding. */
    Policy of(Policy policy, int copies, Tier tier) {
        return known.computeIfAbsent(
                new Key(
                        Policies.isCoded(policy) ? 0 : copies,
                        policy.getDataParts(),
                        policy.getParityParts(),
                        policy.getCompression(),
                        tier),
                key -> Policy.newBuilder()
                        .setCopies(key.copies())
                        .setDataParts(key.dataParts())
                        .setParityParts(key.parityParts())
                        .setCompression(key.compression())
                        .setTier(key.tier())
                        .build());
    }

    static Policy safer(@Nullable Policy first, Policy second) {
        return first == null || SAFETY.compare(first, second) < 0 ? second : first;
    }

    /** The bytes on the disks for each byte of data, before compression. */
    static double overhead(Policy form) {
        return overhead(form, form.getCopies());
    }

    static double overhead(Policy policy, int copies) {
        return Policies.isCoded(policy) ? 1 + (double) policy.getParityParts() / policy.getDataParts() : copies;
    }
}
