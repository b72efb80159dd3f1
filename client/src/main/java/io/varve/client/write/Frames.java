package io.varve.client.write;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.varve.protocol.chunk.Checksums;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** A batch's bytes, back to back in buffers of up to a frame each. Not thread-safe. */
final class Frames {
    private final ByteBufAllocator allocator;
    private final List<ByteBuf> buffers = new ArrayList<>();
    /** Of each full frame. The writing thread computes them, which spares the event loop that may send the frames. */
    private final List<List<Integer>> checksums = new ArrayList<>();

    Frames(ByteBufAllocator allocator) {
        this.allocator = allocator;
    }

    /** Takes all that remains in the source. A streaming file gets whole frames at once, so that none is regrown. */
    void add(ByteBuffer source, boolean streaming) {
        int most = Checksums.MAX_FRAME_BYTES;
        while (source.hasRemaining()) {
            if (buffers.size() == checksums.size()) {
                buffers.add(allocator.buffer(
                        streaming || !buffers.isEmpty() ? most : Math.min(most, source.remaining()), most));
            }
            ByteBuf frame = buffers.get(buffers.size() - 1);
            int step = Math.min(source.remaining(), frame.maxWritableBytes());
            frame.writeBytes(source.slice(source.position(), step));
            source.position(source.position() + step);
            if (frame.maxWritableBytes() == 0) {
                checksums.add(Checksums.of(frame, 0, most));
            }
        }
    }

    /** How many bytes there are from this position in the batch to the end of its frame. */
    int restOfFrame(int position) {
        return frameAt(position).writerIndex() - position % Checksums.MAX_FRAME_BYTES;
    }

    /** Of bytes within one frame. */
    ByteBuf retainedSlice(int position, int length) {
        return frameAt(position).retainedSlice(position % Checksums.MAX_FRAME_BYTES, length);
    }

    /** Of bytes within one frame. */
    List<Integer> checksums(int position, int length) {
        return length == Checksums.MAX_FRAME_BYTES
                ? checksums.get(position / Checksums.MAX_FRAME_BYTES)
                : Checksums.of(frameAt(position), position % Checksums.MAX_FRAME_BYTES, length);
    }

    void release() {
        buffers.forEach(ByteBuf::release);
        buffers.clear();
    }

    private ByteBuf frameAt(int position) {
        return buffers.get(position / Checksums.MAX_FRAME_BYTES);
    }
}
