package io.varve.chunk.format;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.protocol.chunk.Ranges;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Where a file's frames are, in rising order. A range that no frame covers has been lost to damage. */
final class FrameIndex {
    private static final int ENTRY_BYTES = 2 * Long.BYTES + Integer.BYTES;

    private long[] offsets = new long[8];
    private long[] positions = new long[8];
    private int[] sizes = new int[8];
    private int count;
    private final boolean encrypted;

    FrameIndex(FileKey key) {
        encrypted = key.isEncrypted();
    }

    synchronized void add(Frame frame) {
        if (count == sizes.length) {
            int capacity = count + count / 2;
            offsets = Arrays.copyOf(offsets, capacity);
            positions = Arrays.copyOf(positions, capacity);
            sizes = Arrays.copyOf(sizes, capacity);
        }
        offsets[count] = frame.offset();
        positions[count] = frame.position();
        sizes[count++] = frame.size();
    }

    synchronized int count() {
        return count;
    }

    synchronized int memoryBytes() {
        return sizes.length * ENTRY_BYTES;
    }

    synchronized Frame get(int number) {
        return new Frame(offsets[number], sizes[number], positions[number], encrypted);
    }

    synchronized long end() {
        return count == 0 ? 0 : get(count - 1).end();
    }

    synchronized long endPosition() {
        return count == 0 ? FileKey.FILE_HEADER_BYTES : get(count - 1).endPosition();
    }

    /** Up to so many frames, of which a quarter lie before the offset if there are enough. */
    synchronized List<Frame> around(long offset, int most) {
        int near = Math.abs(Arrays.binarySearch(offsets, 0, count, offset));
        int first = Math.max(0, Math.min(near - most / 4, count - most));
        return IntStream.range(first, Math.min(count, first + most))
                .mapToObj(this::get)
                .toList();
    }

    /** The parts of the range [from, to) that lie in no frame. */
    synchronized RangeSet<Long> gaps(long from, long to) {
        RangeSet<Long> gaps = TreeRangeSet.create(Ranges.between(from, to));
        int found = Arrays.binarySearch(offsets, 0, count, from);
        for (int number = found >= 0 ? found : Math.max(0, -found - 2);
                number < count && offsets[number] < to;
                number++) {
            gaps.remove(Range.closedOpen(offsets[number], get(number).end()));
        }
        return gaps;
    }

    /** The frames that hold the range [from, to), or null if part of it is in none. */
    synchronized @Nullable List<Frame> covering(long from, long to) {
        List<Frame> frames = new ArrayList<>();
        int found = Arrays.binarySearch(offsets, 0, count, from);
        long at = from;
        for (int number = found >= 0 ? found : -found - 2; at < to; number++) {
            if (number < 0 || number == count) {
                return null;
            }
            Frame frame = get(number);
            if (frame.offset() > at || frame.end() <= at) {
                return null;
            }
            frames.add(frame);
            at = frame.end();
        }
        return frames;
    }
}
