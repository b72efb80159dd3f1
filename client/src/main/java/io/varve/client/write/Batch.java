package io.varve.client.write;

import com.google.common.collect.Iterables;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Extent;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Consecutive writes to one file that are committed together. Their bytes lie back to back in its frames. */
final class Batch {
    private static final int FULL_BYTES = 8 << 20;
    /** Leaves room for the extents that chunk boundaries add. */
    private static final int FULL_SEGMENTS = Limits.EXTENTS_PER_COMMIT / 2;

    final CompletableFuture<Void> sent = new CompletableFuture<>();
    /** Completes normally even if the batch is lost; the writer holds the failure. */
    final CompletableFuture<Void> done = new CompletableFuture<>();

    final long startedNanos = System.nanoTime();
    /** Made in advance, so that recording a loss takes no memory. */
    final FileWriter.Loss ifLost = new FileWriter.Loss();
    /** When waiting for an absent cluster ends. Progress of this batch or of an earlier one puts that off. */
    volatile long deadlineNanos;
    /** The order in which the client's batches were sent. */
    long sequence;
    /** The most of its bytes that any one attempt has had acknowledged. */
    int furthestAcknowledged;

    boolean committed;

    @Nullable
    Throwable failure;

    /** What its commit gives the file. */
    long mtimeNanos;

    private final List<ByteBuf> frames = new ArrayList<>();
    private final List<Segment> segments = new ArrayList<>();

    /** Brought up to date only for a reader, since most files are not read while they are written. */
    private final RangeSet<Long> written = TreeRangeSet.create();

    private int segmentsEntered;
    private int bytes;

    private record Segment(long fileOffset, int length) {}

    /** Where a run of the batch's bytes went. */
    record Placed(Pipeline pipeline, long chunkOffset, int length, CompletableFuture<?> acknowledged) {}

    Batch(long deadlineNanos) {
        this.deadlineNanos = deadlineNanos;
    }

    /** Takes all that remains in the source. A streaming file gets whole frames at once, so that none is regrown. */
    void add(long fileOffset, ByteBuffer source, boolean streaming) {
        int length = source.remaining();
        while (source.hasRemaining()) {
            if (frames.isEmpty() || frames.get(frames.size() - 1).maxWritableBytes() == 0) {
                int most = Checksums.MAX_FRAME_BYTES;
                frames.add(Transport.BUFFERS.directBuffer(
                        streaming || bytes > 0 ? most : Math.min(most, source.remaining()), most));
            }
            ByteBuf frame = frames.get(frames.size() - 1);
            int step = Math.min(source.remaining(), frame.maxWritableBytes());
            frame.writeBytes(source.slice(source.position(), step));
            source.position(source.position() + step);
        }
        Segment last = Iterables.getLast(segments, null);
        if (last != null && last.fileOffset() + last.length() == fileOffset) {
            segments.set(segments.size() - 1, new Segment(last.fileOffset(), last.length() + length));
        } else {
            segments.add(new Segment(fileOffset, length));
        }

        bytes += length;
    }

    boolean isFull() {
        return bytes >= FULL_BYTES || segments.size() >= FULL_SEGMENTS;
    }

    boolean overlaps(long offset, long end) {
        // The last that was entered may have grown since.
        for (Segment segment : segments.subList(Math.max(0, segmentsEntered - 1), segments.size())) {
            written.add(Range.closedOpen(segment.fileOffset(), segment.fileOffset() + segment.length()));
        }
        segmentsEntered = segments.size();
        return written.intersects(Range.closedOpen(offset, end));
    }

    int bytes() {
        return bytes;
    }

    List<ByteBuf> frames() {
        return frames;
    }

    /** Pairs the file's ranges with the places that their bytes went to. */
    List<Extent> extents(List<Placed> places) {
        List<Extent> extents = new ArrayList<>();
        int place = 0;
        int usedInPlace = 0;
        for (Segment segment : segments) {
            for (int done = 0; done < segment.length(); ) {
                Placed at = places.get(place);
                int step = Math.min(segment.length() - done, at.length() - usedInPlace);
                extents.add(Extent.newBuilder()
                        .setFileOffset(segment.fileOffset() + done)
                        .setLength(step)
                        .setChunk(at.pipeline().chunk())
                        .setChunkOffset(at.chunkOffset() + usedInPlace)
                        .build());
                done += step;
                usedInPlace += step;
                if (usedInPlace == at.length()) {
                    place++;
                    usedInPlace = 0;
                }
            }
        }
        return extents;
    }

    void release() {
        frames.forEach(ByteBuf::release);
        frames.clear();
    }
}
