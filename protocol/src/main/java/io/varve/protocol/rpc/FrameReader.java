package io.varve.protocol.rpc;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.CompositeByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Cuts received bytes into frames. A payload is made of slices of the receive buffers, so nothing large is copied. */
final class FrameReader {
    private static final Frame.Kind[] KINDS = Frame.Kind.values();

    private final Deque<ByteBuf> received = new ArrayDeque<>();
    private long receivedBytes;
    private Frame.@Nullable Kind kind;
    private long id;
    private int headerBytes;
    private int payloadBytes;

    void add(ByteBuf bytes) {
        received.add(bytes);
        receivedBytes += bytes.readableBytes();
    }

    /** The next whole frame, whose payload the caller releases. */
    @Nullable
    Frame next() throws FsException {
        if (kind == null && receivedBytes >= Frame.PREFIX_BYTES) {
            readPrefix(ByteBuffer.wrap(copyOut(Frame.PREFIX_BYTES)));
        }
        if (kind == null || receivedBytes < headerBytes + payloadBytes) {
            return null;
        }
        Frame frame = new Frame(kind, id, copyOut(headerBytes), take(payloadBytes));
        kind = null;
        return frame;
    }

    /** The id of the frame that has arrived in part, or zero if there is none of that kind. */
    long arriving(Frame.Kind wanted) {
        return kind == wanted ? id : 0;
    }

    void release() {
        received.forEach(ByteBuf::release);
        received.clear();
        receivedBytes = 0;
    }

    private void readPrefix(ByteBuffer prefix) throws FsException {
        byte version = prefix.get();
        int code = Byte.toUnsignedInt(prefix.get());
        id = prefix.getLong();
        long header = Integer.toUnsignedLong(prefix.getInt());
        long payload = Integer.toUnsignedLong(prefix.getInt());
        if (version != Frame.VERSION || code >= KINDS.length) {
            throw FsException.of(Code.MALFORMED, "The frame is malformed, or from another version of Varve.");
        }
        if (header > Frame.MAX_HEADER_BYTES || payload > Frame.MAX_PAYLOAD_BYTES) {
            throw FsException.of(
                    Code.MALFORMED,
                    "The frame is too large: it has %d bytes of header and %d of payload, and the limits are %d and %d.",
                    header,
                    payload,
                    Frame.MAX_HEADER_BYTES,
                    Frame.MAX_PAYLOAD_BYTES);
        }
        kind = KINDS[code];
        headerBytes = (int) header;
        payloadBytes = (int) payload;
    }

    private byte[] copyOut(int length) {
        byte[] copy = new byte[length];
        receivedBytes -= length;
        for (int done = 0; done < length; dropIfRead()) {
            ByteBuf first = received.getFirst();
            int step = Math.min(length - done, first.readableBytes());
            first.readBytes(copy, done, step);
            done += step;
        }
        return copy;
    }

    private void dropIfRead() {
        if (!received.getFirst().isReadable()) {
            received.removeFirst().release();
        }
    }

    private ByteBuf take(int length) {
        if (length == 0) {
            return Unpooled.EMPTY_BUFFER;
        }
        receivedBytes -= length;
        List<ByteBuf> parts = new ArrayList<>(2);
        for (int missing = length; missing > 0; ) {
            ByteBuf first = received.getFirst();
            int step = Math.min(missing, first.readableBytes());
            parts.add(first.readRetainedSlice(step));
            missing -= step;
            dropIfRead();
        }
        ByteBuf first = parts.get(0);
        return parts.size() == 1 ? first : new CompositeByteBuf(first.alloc(), true, Integer.MAX_VALUE, parts);
    }
}
