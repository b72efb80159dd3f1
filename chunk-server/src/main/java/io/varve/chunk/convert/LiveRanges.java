package io.varve.chunk.convert;

import com.google.common.collect.Range;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A chunk's live ranges. A <i>position</i> counts the live bytes alone. */
final class LiveRanges {
    private final long[] offsets;
    /** One more than there are ranges. */
    private final long[] positions;

    LiveRanges(List<io.varve.protocol.wire.Range> live) throws FsException {
        offsets = new long[live.size()];
        positions = new long[live.size() + 1];
        long end = 0;
        for (int i = 0; i < live.size(); i++) {
            offsets[i] = live.get(i).getOffset();
            long length = live.get(i).getLength();
            if (offsets[i] < end || length <= 0 || length > Integer.MAX_VALUE - offsets[i]) {
                throw FsException.of(Code.EINVAL, "The live ranges are out of order or out of bounds.");
            }
            positions[i + 1] = positions[i] + length;
            end = offsets[i] + length;
        }
    }

    long bytes() {
        return positions[offsets.length];
    }

    long offsetOf(long position) {
        int range = rangeAt(position);
        return offsets[range] + position - positions[range];
    }

    /** The chunk's ranges that hold the positions [from, to). */
    List<Range<Long>> between(long from, long to) {
        List<Range<Long>> ranges = new ArrayList<>();
        for (int range = rangeAt(from); range < offsets.length && positions[range] < to; range++) {
            long shift = offsets[range] - positions[range];
            ranges.add(Range.closedOpen(
                    Math.max(from, positions[range]) + shift, Math.min(to, positions[range + 1]) + shift));
        }
        return ranges;
    }

    private int rangeAt(long position) {
        int found = Arrays.binarySearch(positions, position);
        return found >= 0 ? found : -found - 2;
    }
}
