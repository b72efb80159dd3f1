package io.varve.chunk.convert;

import io.netty.buffer.ByteBuf;
import io.varve.chunk.parts.Packer;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Part;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Makes the stored bytes of one part of data, a frame at a time. It is packed only if it is compressed or has gaps. */
final class DataPart implements AutoCloseable {
    private final LiveReader reader;
    private final long start;
    private final long end;
    private final long lastPosition;
    private final @Nullable Packer packer;
    /** Packed, and not yet given out. */
    private final ByteBuf packed = Transport.BUFFERS.directBuffer(0);

    private long position;

    /** For the live bytes at the positions [from, to). */
    DataPart(LiveReader reader, long from, long to, boolean compress) {
        this.reader = reader;
        position = from;
        lastPosition = to;
        start = reader.live.offsetOf(from);
        end = reader.live.offsetOf(to - 1) + 1;
        packer = compress || end - start > to - from ? new Packer(compress) : null;
    }

    boolean hasMore() {
        return position < lastPosition || packed.isReadable();
    }

    /** Appends a whole frame to the empty buffer, or else all that is left. */
    void next(ByteBuf frame) throws IOException {
        if (packer == null) {
            take(frame);
            return;
        }
        while (packed.readableBytes() < Checksums.MAX_FRAME_BYTES && position < lastPosition) {
            pack(packer);
        }
        frame.writeBytes(packed, Math.min(Checksums.MAX_FRAME_BYTES, packed.readableBytes()));
        packed.discardReadBytes();
    }

    void describe(Part.Builder part) {
        part.setStart(start).setEnd(end).setPacked(packer != null);
    }

    @Override
    public void close() {
        packed.release();
        if (packer != null) {
            packer.close();
        }
    }

    private void pack(Packer into) throws IOException {
        ByteBuf bytes = Transport.BUFFERS.directBuffer(nextLength());
        try {
            long at = position;
            take(bytes);
            while (bytes.isReadable()) {
                int length = Math.min(into.unitBytes(), bytes.readableBytes());
                into.add(reader.live.between(at, at + length), bytes.readSlice(length), packed);
                at += length;
            }
            if (position == lastPosition) {
                into.finish(packed);
            }
        } finally {
            bytes.release();
        }
    }

    private void take(ByteBuf out) throws FsException {
        int length = nextLength();
        if (length > 0) {
            reader.read(position, length, out);
            position += length;
        }
    }

    private int nextLength() {
        return (int) Math.min(Checksums.MAX_FRAME_BYTES, lastPosition - position);
    }
}
