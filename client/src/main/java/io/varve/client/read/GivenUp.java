package io.varve.client.read;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.chunk.Ranges;
import java.time.Duration;

/**
 * The ranges of an open file for which a read has just waited in vain. The kernel repeats a read that has failed, page by
 * page, and each repeat would otherwise wait as long again.
 */
final class GivenUp {
    private static final long MEMORY_NANOS = Duration.ofSeconds(5).toNanos();

    private final RangeSet<Long> ranges = TreeRangeSet.create();
    private long latestNanos;

    synchronized void add(long from, long to) {
        expire();
        ranges.addAll(Ranges.between(from, to));
        latestNanos = System.nanoTime();
    }

    synchronized boolean contains(long offset) {
        expire();
        return ranges.contains(offset);
    }

    private void expire() {
        if (System.nanoTime() - latestNanos > MEMORY_NANOS) {
            ranges.clear();
        }
    }
}
