package io.varve.client.read;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.daemon.Environment;
import java.time.Duration;

/**
 * The ranges of an open file for which a read has just waited in vain. The kernel repeats a read that has failed, page by
 * page, and each repeat would otherwise wait as long again.
 */
final class UnreachableRanges {
    private static final long MEMORY_NANOS = Duration.ofSeconds(5).toNanos();

    private final Environment environment;
    private final RangeSet<Long> ranges = TreeRangeSet.create();
    private long latestNanos;

    UnreachableRanges(Environment environment) {
        this.environment = environment;
    }

    synchronized void add(long from, long to) {
        expire();
        ranges.addAll(Ranges.between(from, to));
        latestNanos = environment.nanoTime();
    }

    synchronized boolean contains(long offset) {
        expire();
        return ranges.contains(offset);
    }

    private void expire() {
        if (environment.nanoTime() - latestNanos > MEMORY_NANOS) {
            ranges.clear();
        }
    }
}
