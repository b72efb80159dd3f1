package io.varve.meta.upkeep;

import com.google.common.collect.RangeSet;
import io.varve.meta.namespace.ExtentMap;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.wire.Extent;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Finds what is worth defragmenting, given each file's extents in order. */
final class ScatteredRuns {
    private static final int MAX_FINDINGS = 4096;
    private static final long SMALL_EXTENT_BYTES = 256 << 10;
    private static final int MIN_SEAMS = 32;

    /** A run of small extents that would be far fewer if they were written again. */
    record Scattered(long inode, long start, long end) {}

    final List<Scattered> found = new ArrayList<>();
    boolean partial;

    private final long maxBytes;
    private final Map<Long, RangeSet<Long>> damage;
    private long inode;
    private boolean quiet;
    private long start;
    private long end;
    private long bytes;
    private int extents;
    /** Places where one extent ends and the next begins, which writing again would remove. */
    private int seams;

    ScatteredRuns(long maxBytes, Map<Long, RangeSet<Long>> damage) {
        this.damage = damage;
        this.maxBytes = Math.min(maxBytes, Defragmenter.MAX_MOVE_BYTES);
    }

    void beginFile(long id, boolean isQuiet) {
        inode = id;
        quiet = isQuiet;
    }

    void add(Extent extent) {
        boolean small = extent.getLength() < Math.min(SMALL_EXTENT_BYTES, maxBytes) && !isDamaged(damage, extent);
        if (!small || extents == Defragmenter.MAX_EXTENTS_PER_MOVE || bytes + extent.getLength() > maxBytes) {
            endRun();
        }
        if (small) {
            start = extents == 0 ? extent.getFileOffset() : start;
            seams += extents > 0 && extent.getFileOffset() == end ? 1 : 0;
            end = ExtentMap.end(extent);
            bytes += extent.getLength();
            extents++;
        }
    }

    /** Such an extent stays where it is, and those on either side of it are moved. */
    static boolean isDamaged(Map<Long, RangeSet<Long>> damage, Extent extent) {
        RangeSet<Long> bad = damage.get(extent.getChunk());
        long from = extent.getChunkOffset();
        return bad != null
                && bad.intersects(
                        Ranges.between(from, from + extent.getLength()).span());
    }

    void endRun() {
        if (seams >= MIN_SEAMS && seams >= extents / 2) {
            if (quiet && found.size() < MAX_FINDINGS) {
                found.add(new Scattered(inode, start, end));
            } else {
                partial = true;
            }
        }
        bytes = 0;
        extents = 0;
        seams = 0;
    }
}
