package io.varve.client.read;

import io.varve.client.session.MetaSession;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Reads an open file's committed bytes, ahead of need while it is read in order. */
public final class FileReader implements AutoCloseable {
    private static final int FRAME = Checksums.MAX_FRAME_BYTES;
    private static final long MAX_AHEAD_BYTES = 8L * FRAME;
    /** The kernel's own read-ahead is several requests of up to a frame each, which arrive in any order. */
    private static final long ORDER_TOLERANCE_BYTES = 4L * FRAME;

    private static final long STREAK_BEFORE_READING_AHEAD = 128 << 10;
    /** Fresh extents mend a reclaimed range, an old token or a moved copy; a second try allows for a race. */
    private static final int TRIES_WITH_FRESH_EXTENTS = 3;

    private static final int NARROWING = 16;

    private final ChunkReader chunks;
    private final Duration patience;
    private final AtomicLong localBytes = new AtomicLong();
    private final ReentrantLock planning = new ReentrantLock();
    private final LayoutCache layouts;
    private final GivenUp givenUp = new GivenUp();
    private final NavigableMap<Long, RangeFetch> ahead = new TreeMap<>();
    private long expectedOffset;
    private long streakBytes;
    private volatile long readAheadEnd = Long.MAX_VALUE;

    public FileReader(MetaSession session, ChunkReader chunks, Caller caller, Handle handle) {
        this.chunks = chunks;
        patience = session.patience();
        layouts = new LayoutCache(session, caller, handle);
    }

    /** Fills the target, short only at the file's end, from a version no older than the attributes. */
    public int read(Attributes file, long offset, ByteBuffer target) throws FsException {
        long end = offset + Math.min(target.remaining(), Math.max(0, file.getSize() - offset));
        Recovery recovery = null;
        long at = offset;
        while (at < end) {
            long startedNanos = System.nanoTime();
            RangeFetch fetch =
                    recovery == null ? plan(file, at, end) : planAlone(file, at, Math.min(end, at + recovery.window));
            long upTo = Math.min(end, fetch.end);
            try {
                if (upTo <= at) {
                    break;
                }
                fetch.copyTo(target, at, upTo);
                at = upTo;
                if (recovery != null) {
                    recovery.progressed();
                }
            } catch (FsException e) {
                if (e.code() == Code.EINTR) {
                    throw e;
                }
                recovery = recovery != null ? recovery : new Recovery(startedNanos, end);
                recovery.prepareRetry(e, at, (int) (upTo - at), fetch.touchesLost);
            } finally {
                fetch.release();
            }
        }
        return (int) (at - offset);
    }

    /** How many bytes have come from servers on this host. */
    public long localBytes() {
        return localBytes.get();
    }

    public void stopReadAheadAt(long offset) {
        readAheadEnd = offset;
    }

    /** Forgets the extents and what was read ahead. */
    @Override
    public void close() {
        planning.lock();
        try {
            layouts.clear();
            dropAhead(ahead);
            chunks.readAhead.forget(this);
        } finally {
            planning.unlock();
        }
    }

    /** Gives up what was read ahead, unless a read is being planned. Never waits. */
    void shedReadAhead() {
        if (planning.tryLock()) {
            try {
                dropAhead(ahead);
                chunks.readAhead.forget(this);
            } finally {
                planning.unlock();
            }
        }
    }

    /** What was read ahead is left aside, since it may fail for bytes that are not wanted. */
    private RangeFetch planAlone(Attributes file, long offset, long end) throws FsException {
        lockPlanning();
        try {
            return start(file, offset, end, false);
        } finally {
            planning.unlock();
        }
    }

    private void lockPlanning() throws FsException {
        try {
            planning.lockInterruptibly();
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    /** Returns a fetch that starts at or before the offset, for the caller to release. */
    private RangeFetch plan(Attributes file, long offset, long end) throws FsException {
        lockPlanning();
        try {
            boolean inOrder = Math.abs(offset - expectedOffset) <= Math.min(ORDER_TOLERANCE_BYTES, streakBytes);
            if (!inOrder || (!ahead.isEmpty() && ahead.firstEntry().getValue().version < file.getVersion())) {
                dropAhead(ahead);
                streakBytes = 0;
            }
            dropAhead(ahead.headMap(offset - 2L * FRAME));
            Map.Entry<Long, RangeFetch> known = ahead.floorEntry(offset);
            RangeFetch fetch;
            if (known != null && offset < known.getValue().end) {
                fetch = known.getValue();
                fetch.retain();
            } else {
                fetch = start(file, offset, Math.min(end, offset + FRAME), false);
            }
            long upTo = Math.min(end, fetch.end);
            streakBytes += upTo - offset;
            expectedOffset = inOrder ? Math.max(expectedOffset, upTo) : upTo;
            if (inOrder && streakBytes >= STREAK_BEFORE_READING_AHEAD) {
                readAhead(file);
            }
            return fetch;
        } finally {
            planning.unlock();
        }
    }

    private void readAhead(Attributes file) {
        long end = readAheadEnd;
        long limit =
                Math.min(Math.min(file.getSize(), end), expectedOffset + Math.min(MAX_AHEAD_BYTES, 2 * streakBytes));
        long at =
                Math.max(expectedOffset, ahead.isEmpty() ? 0 : ahead.lastEntry().getValue().end);
        while (at < limit && chunks.readAhead.tryTake(this)) {
            RangeFetch fetch;
            try {
                fetch = start(file, at, Math.min(end, (at / FRAME + 1) * FRAME), true);
            } catch (FsException e) {
                // The read that needs these bytes will meet the failure itself.
                chunks.readAhead.giveBack();
                if (e.code() == Code.EINTR) {
                    Thread.currentThread().interrupt();
                }
                return;
            }
            if (fetch.end <= at) {
                fetch.release();
                return;
            }
            ahead.put(at, fetch);
            at = fetch.end;
        }
    }

    /** The fetch ends early where its stretch of the extent map does, or the file, which may have shrunk. */
    private RangeFetch start(Attributes file, long offset, long wantedEnd, boolean isAhead) throws FsException {
        LayoutCache.Stretch stretch = layouts.at(offset, file.getVersion());
        Layout layout = stretch.layout();
        long end = Math.min(wantedEnd, Math.min(stretch.size(), layout.getEnd()));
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
                end, stretch.version(), parts, touchesLost, isAhead ? chunks.readAhead::giveBack : () -> {});
    }

    private static void dropAhead(Map<Long, RangeFetch> fetches) {
        fetches.values().forEach(RangeFetch::release);
        fetches.clear();
    }

    /** How one read goes on once a fetch has failed. */
    private final class Recovery {
        /** The most that the next fetch asks for. */
        int window = FRAME;

        private final Backoff backoff = new Backoff(Duration.ofMillis(5), Duration.ofSeconds(1));
        private final long end;
        private long stuckSinceNanos;
        private boolean hasFreshExtents;
        private int failures;

        Recovery(long stuckSinceNanos, long end) {
            this.stuckSinceNanos = stuckSinceNanos;
            this.end = end;
        }

        void progressed() {
            window = Math.min(FRAME, 2 * window);
            stuckSinceNanos = System.nanoTime();
            failures = 0;
            backoff.reset();
        }

        /** Throws if no retry is worth making. */
        void prepareRetry(FsException failure, long at, int length, boolean touchesLost) throws FsException {
            if (hasFreshExtents && touchesLost) {
                throw named(failure, at);
            }
            if (failure.code() == Code.UNREACHABLE) {
                if (givenUp.contains(at)) {
                    throw named(failure, at);
                }
                if (hasFreshExtents && System.nanoTime() - stuckSinceNanos >= patience.toNanos()) {
                    givenUp.add(at, end);
                    throw named(failure, at);
                }
            } else if (failure.code() == Code.CHUNK_DAMAGED && hasFreshExtents && length > 1) {
                // The copies may be damaged in different places, each of which another copy has.
                window = Math.max(1, length / NARROWING);
                return;
            } else if (failures++ == TRIES_WITH_FRESH_EXTENTS) {
                throw named(failure, at);
            }
            layouts.learnPath();
            close();
            hasFreshExtents = true;
            backoff.pause();
        }

        private FsException named(FsException failure, long at) {
            return FsException.of(
                    failure.code(),
                    "Cannot read %s from byte %d: %s",
                    layouts.describeFile(),
                    at,
                    failure.getMessage());
        }
    }
}
