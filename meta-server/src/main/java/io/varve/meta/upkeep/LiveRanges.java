package io.varve.meta.upkeep;

import io.varve.protocol.wire.Range;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The ranges of one chunk that extents cover, exactly, in eight bytes for each range that touches no other. */
final class LiveRanges {
    /** Each holds a start in its high half and an end in its low, so they sort by their starts. */
    private long[] ranges = new long[2];

    private final boolean notesSharing;
    private int count;
    private boolean merged = true;
    /** What more than one extent covers. */
    private @Nullable LiveRanges shared;

    LiveRanges() {
        this(true);
    }

    private LiveRanges(boolean notesSharing) {
        this.notesSharing = notesSharing;
    }

    void add(long start, long end) {
        if (count == ranges.length) {
            merge();
            if (count > ranges.length / 2) {
                ranges = Arrays.copyOf(ranges, 2 * ranges.length);
            }
        }
        ranges[count++] = pack(start, end);
        merged = false;
    }

    int count() {
        merge();
        return count;
    }

    long bytes() {
        merge();
        return Arrays.stream(ranges, 0, count)
                .map(range -> end(range) - start(range))
                .sum();
    }

    boolean isShared(long start, long end) {
        merge();
        return shared != null && shared.intersects(start, end);
    }

    boolean hasShared() {
        merge();
        return shared != null;
    }

    /** Widened to whole grains, whose size is a power of two. */
    LiveRanges widenedTo(long grain) {
        merge();
        LiveRanges wide = new LiveRanges();
        long covered = 0;
        for (int i = 0; i < count; i++) {
            long end = (end(ranges[i]) + grain - 1) & -grain;
            if (end > covered) {
                wide.add(Math.max(covered, start(ranges[i]) & -grain), end);
                covered = end;
            }
        }
        return wide;
    }

    List<Range> toWire() {
        merge();
        return Arrays.stream(ranges, 0, count)
                .mapToObj(range -> Range.newBuilder()
                        .setOffset(start(range))
                        .setLength(end(range) - start(range))
                        .build())
                .toList();
    }

    private boolean intersects(long start, long end) {
        merge();
        // No range is empty, so the search finds nothing, and says where the first from the end on would lie.
        int before = -Arrays.binarySearch(ranges, 0, count, pack(end, 0)) - 2;
        return before >= 0 && end(ranges[before]) > start;
    }

    private void merge() {
        if (merged) {
            return;
        }
        merged = true;
        Arrays.sort(ranges, 0, count);
        int last = 0;
        for (int i = 1; i < count; i++) {
            long next = ranges[i];
            long reach = end(ranges[last]);
            if (start(next) > reach) {
                ranges[++last] = next;
                continue;
            }
            if (start(next) < reach && notesSharing) {
                shared = shared != null ? shared : new LiveRanges(false);
                shared.add(start(next), Math.min(reach, end(next)));
            }
            ranges[last] = pack(start(ranges[last]), Math.max(reach, end(next)));
        }
        count = last + 1;
    }

    private static long pack(long start, long end) {
        return start << Integer.SIZE | end;
    }

    private static long start(long range) {
        return range >>> Integer.SIZE;
    }

    private static long end(long range) {
        return range & 0xffff_ffffL;
    }
}
