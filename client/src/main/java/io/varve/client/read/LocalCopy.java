package io.varve.client.read;

import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.SharedCopy;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * A copy of a chunk on this machine, read without its server. A checksum holds only for its own chunk and offset, so
 * a file that has been replaced since the server described it fails like a damaged one.
 */
final class LocalCopy {
    private static final int BLOCK = Checksums.BLOCK_BYTES;
    private static final int SMALL_BYTES = 64 << 10;
    private static final long POLL_NANOS = 200_000;
    /** After so many in a row the disk counts as slow. */
    private static final int MAX_POLLS_IN_VAIN = 4;

    final Server server;
    final AtomicLong bytesRead = new AtomicLong();
    private final long chunk;
    private final CachedFile file;
    private final SharedCopy frames;
    private final long[] offsets;
    private final AtomicInteger pollsInVain = new AtomicInteger();

    LocalCopy(Server server, long chunk, CachedFile file, SharedCopy frames) {
        this.chunk = chunk;
        this.file = file;
        this.frames = frames;
        this.server = server;
        offsets = new long[frames.getOffsetsCount()];
        Arrays.setAll(offsets, frames::getOffsets);
    }

    /** Whether the byte at this offset is in memory. */
    boolean isCached(long offset) {
        int frame = frameAt(offset);
        ByteBuf probe = Transport.BUFFERS.directBuffer(1);
        try {
            return frame >= 0 && file.read(dataPosition(frame) + offset - offsets[frame], probe.nioBuffer(0, 1));
        } finally {
            probe.release();
        }
    }

    /** Verified bytes for the caller to release, or null if the server must be asked. */
    @Nullable
    ByteBuf read(long offset, int length) {
        int first = frameAt(offset);
        if (first < 0) {
            return null;
        }
        int lead = (int) (offset - offsets[first]) % BLOCK;
        // The checksums of one frame at a time go behind the whole blocks.
        int room = lead + length + BLOCK;
        ByteBuf bytes = Transport.BUFFERS.directBuffer(room + Checksums.blocks(room) * Integer.BYTES);
        ByteBuffer memory = bytes.nioBuffer(0, bytes.capacity());
        for (int done = 0; done < lead + length; ) {
            int step = readBlocks(offset - lead + done, lead + length - done, memory, done, room);
            if (step == 0) {
                bytes.release();
                return null;
            }
            done += step;
        }
        bytesRead.addAndGet(length);
        return bytes.slice(lead, length);
    }

    /** Reads whole blocks from the start of one, within its frame. Returns how many bytes, or zero. */
    private int readBlocks(long offset, int wanted, ByteBuffer memory, int index, int checksumIndex) {
        int frame = frameAt(offset);
        if (frame < 0) {
            return 0;
        }
        int skipped = (int) (offset - offsets[frame]);
        int length = Math.min(frames.getLengths(frame) - skipped, Checksums.blocks(wanted) * BLOCK);
        ByteBuffer data = memory.slice(index, length);
        ByteBuffer checksums = memory.slice(checksumIndex, Checksums.blocks(length) * Integer.BYTES);
        long checksumPosition = frames.getPositions(frame) + (long) (skipped / BLOCK) * Integer.BYTES;
        if (!fill(checksums, checksumPosition, data, dataPosition(frame) + skipped)) {
            return 0;
        }
        CRC32C crc = new CRC32C();
        for (int at = 0; at < length; at += BLOCK) {
            crc.reset();
            crc.update(data.limit(Math.min(length, at + BLOCK)));
            if ((int) crc.getValue() != Checksums.mask(checksums.getInt(), chunk, offset + at)) {
                return 0;
            }
        }
        return length;
    }

    /** A miss sets the kernel reading. A quick disk answers a small read sooner than the server could, so that is polled for. */
    @SuppressWarnings("ThreadPriorityCheck") // Only the speed depends on the yield.
    private boolean fill(ByteBuffer checksums, long checksumPosition, ByteBuffer data, long dataPosition) {
        boolean polls = data.remaining() <= SMALL_BYTES && pollsInVain.get() < MAX_POLLS_IN_VAIN;
        long start = System.nanoTime();
        for (int misses = 0; ; misses++) {
            boolean hasChecksums = file.read(checksumPosition, checksums);
            if ((hasChecksums || polls) && file.read(dataPosition, data) && hasChecksums) {
                if (misses > 0) {
                    pollsInVain.set(0);
                }
                return true;
            }
            if (!polls || System.nanoTime() - start > POLL_NANOS) {
                pollsInVain.addAndGet(polls ? 1 : 0);
                return false;
            }
            Thread.yield();
        }
    }

    private long dataPosition(int frame) {
        return frames.getPositions(frame) + (long) Checksums.blocks(frames.getLengths(frame)) * Integer.BYTES;
    }

    /** Negative if no frame holds the offset. */
    private int frameAt(long offset) {
        int found = Arrays.binarySearch(offsets, offset);
        int frame = found >= 0 ? found : -found - 2;
        return frame >= 0 && offset - offsets[frame] < frames.getLengths(frame) ? frame : -1;
    }
}
