package io.varve.meta.upkeep;

import io.varve.meta.state.Conversions;
import io.varve.meta.stored.Chunk;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Range;
import java.util.List;

/**
 * How a survey found that a sealed chunk should be stored.
 *
 * @param policy with a number of copies unless it is coded
 * @param live exactly the bytes that some extent covers, in rising order and merged
 */
public record WantedForm(long chunk, Policy policy, List<Range> live) {
    boolean isDue(Chunk stored, Policy form, ServerRegistry registry) {
        return Conversions.isDue(stored, form, liveBytes(), registry.damage.hasUnavailablePart(stored));
    }

    long liveBytes() {
        return live.stream().mapToLong(Range::getLength).sum();
    }
}
