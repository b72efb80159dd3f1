package io.varve.protocol.chunk;

import com.google.common.collect.ImmutableRangeSet;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Sets of byte offsets, and their form in messages. */
public final class Ranges {
    private Ranges() {}

    /** The offsets [from, to). */
    public static ImmutableRangeSet<Long> between(long from, long to) {
        return from < to ? ImmutableRangeSet.of(Range.closedOpen(from, to)) : ImmutableRangeSet.of();
    }

    public static ImmutableRangeSet<Long> fromWire(List<io.varve.protocol.wire.Range> ranges) {
        RangeSet<Long> set = TreeRangeSet.create();
        ranges.forEach(range -> set.addAll(between(range.getOffset(), range.getOffset() + range.getLength())));
        return ImmutableRangeSet.copyOf(set);
    }

    public static List<io.varve.protocol.wire.Range> toWire(RangeSet<Long> set) {
        return set.asRanges().stream()
                .map(range -> io.varve.protocol.wire.Range.newBuilder()
                        .setOffset(range.lowerEndpoint())
                        .setLength(range.upperEndpoint() - range.lowerEndpoint())
                        .build())
                .toList();
    }

    /** The offsets that are in at least so many of the sets, which is one or more. */
    public static ImmutableRangeSet<Long> inAtLeast(int count, List<? extends RangeSet<Long>> sets) {
        List<ImmutableRangeSet<Long>> inMoreThan = new ArrayList<>(Collections.nCopies(count, ImmutableRangeSet.of()));
        for (RangeSet<Long> set : sets) {
            for (int i = count - 1; i >= 0 && !set.isEmpty(); i--) {
                inMoreThan.set(
                        i,
                        inMoreThan
                                .get(i)
                                .union(i == 0 ? set : inMoreThan.get(i - 1).intersection(set)));
            }
        }
        return inMoreThan.get(count - 1);
    }

    public static long bytes(RangeSet<Long> set) {
        return set.asRanges().stream()
                .mapToLong(range -> range.upperEndpoint() - range.lowerEndpoint())
                .sum();
    }
}
