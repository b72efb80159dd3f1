package io.varve.client.read;

import com.google.common.primitives.Longs;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Turns an open file's reads into fetches from chunk servers, and fetches ahead while the file is read in order. */
final class FetchPlanner {
    private static final int FRAME = Checksums.MAX_FRAME_BYTES;
    private static final long MAX_AHEAD_BYTES = 8L * FRAME;
    /** The kernel's own read-ahead is several requests of up to a frame each, which arrive in any order. */
    private static final long ORDER_TOLERANCE_BYTES = 4L * FRAME;

    private static final long STREAK_BEFORE_READING_AHEAD = 128 << 10;

    private final ChunkReader chunks;
    private final LayoutCache layouts;
    private final AtomicLong localBytes = new AtomicLong();
    /** Guards the three fields below. It is never held across a wait. */
    private final ReentrantLock lock = new ReentrantLock();

    private final NavigableMap<Long, RangeFetch> ahead = new TreeMap<>();
    private long expectedOffset;
    /** How much has been read in order. */
    private long streakBytes;

    private volatile long readAheadEnd = Long.MAX_VALUE;

    FetchPlanner(ChunkReader chunks, LayoutCache layouts) {
        this.chunks = chunks;
        this.layouts = layouts;
    }

    long localBytes() {
        return localBytes.get();
    }

    void stopReadAheadAt(long offset) {
        readAheadEnd = offset;
    }

    /** Returns a fetch that starts at or before the offset, for the caller to release. The layout must hold the offset. */
    RangeFetch fetch(Attributes file, LayoutCache.VersionedLayout layout, long offset, long end) {
        RangeFetch fetch;
        OptionalLong unlocated;
        lock.lock();
        try {
            boolean inOrder = Math.abs(offset - expectedOffset) <= Math.min(ORDER_TOLERANCE_BYTES, streakBytes);
            if (!inOrder
                    || (!ahead.isEmpty()
                            && ahead.values().stream().anyMatch(early -> early.version < file.getVersion()))) {
                release(ahead);
                streakBytes = 0;
            }
            release(ahead.headMap(offset - 2L * FRAME));
            Map.Entry<Long, RangeFetch> known = ahead.floorEntry(offset);
            if (known != null && offset < known.getValue().end) {
                fetch = known.getValue();
                fetch.retain();
            } else {
                fetch = fetchOnly(layout, offset, Math.min(end, offset + FRAME));
            }
            long upTo = Math.min(end, fetch.end);
            streakBytes += upTo - offset;
            expectedOffset = inOrder ? Math.max(expectedOffset, upTo) : upTo;
            unlocated = inOrder && streakBytes >= STREAK_BEFORE_READING_AHEAD ? readAhead(file) : OptionalLong.empty();
        } finally {
            lock.unlock();
        }
        unlocated.ifPresent(layouts::prefetch);
        return fetch;
    }

    /** As {@link #fetch}, but neither uses nor adds to what was read ahead. */
    RangeFetch fetchOnly(LayoutCache.VersionedLayout layout, long offset, long end) {
        return start(layout, offset, end, false);
    }

    void dropReadAhead() {
        lock.lock();
        try {
            release(ahead);
            chunks.readAhead.forget(this);
        } finally {
            lock.unlock();
        }
    }

    /** For another file's planner, which holds its own lock and so must not wait for this one. */
    void dropReadAheadUnlessBusy() {
        if (lock.tryLock()) {
            try {
                dropReadAhead();
            } finally {
                lock.unlock();
            }
        }
    }

    /** Returns the offset at which it had to stop because the extents are not known, if it did. */
    private OptionalLong readAhead(Attributes file) {
        long end = readAheadEnd;
        long limit = Longs.min(file.getSize(), end, expectedOffset + Math.min(MAX_AHEAD_BYTES, 2 * streakBytes));
        long at =
                Math.max(expectedOffset, ahead.isEmpty() ? 0 : ahead.lastEntry().getValue().end);
        while (at < limit) {
            LayoutCache.VersionedLayout layout = layouts.find(at, file.getVersion());
            if (layout == null) {
                return OptionalLong.of(at);
            }
            if (at >= layout.size() || !chunks.readAhead.tryTake(this)) {
                break;
            }
            RangeFetch fetch = start(layout, at, Math.min(end, (at / FRAME + 1) * FRAME), true);
            ahead.put(at, fetch);
            at = fetch.end;
        }
        return OptionalLong.empty();
    }

    /** The fetch ends early where the layout does, or the file, which may have shrunk. */
    private RangeFetch start(LayoutCache.VersionedLayout known, long offset, long wantedEnd, boolean isAhead) {
        Layout layout = known.layout();
        long end = Longs.min(wantedEnd, known.size(), layout.getEnd());
        List<RangeFetch.Part> parts = new ArrayList<>();
        boolean touchesLost = false;
        for (LocatedExtent extent : layout.getExtentsList()) {
            ChunkToken range = extent.getToken();
            long first = Math.max(offset, extent.getFileOffset());
            long last = Math.min(end, extent.getFileOffset() + range.getEnd() - range.getStart());
            if (first < last) {
                parts.add(chunks.read(layout, extent, first, (int) (last - first), isAhead, localBytes));
                touchesLost |= ChunkReader.touchesLost(
                        extent, range.getStart() + first - extent.getFileOffset(), (int) (last - first));
            }
        }
        return new RangeFetch(
                end, known.version(), parts, touchesLost, isAhead ? chunks.readAhead::giveBack : () -> {});
    }

    private static void release(Map<Long, RangeFetch> fetches) {
        fetches.values().forEach(RangeFetch::release);
        fetches.clear();
    }
}
