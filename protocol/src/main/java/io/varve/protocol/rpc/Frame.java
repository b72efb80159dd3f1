package io.varve.protocol.rpc;

import com.google.protobuf.MessageLite;
import io.netty.buffer.ByteBuf;
import io.netty.channel.FileRegion;
import io.netty.util.ReferenceCounted;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * One message on the wire: a version byte, a kind byte, a 64-bit call id, the 32-bit lengths of the header and the
 * payload, then those two. The header is a Protocol Buffers message; the payload is raw bytes.
 */
@SuppressWarnings("ArrayRecordComponent") // Frames are never compared.
record Frame(Kind kind, long id, byte[] header, ByteBuf payload) {
    static final byte VERSION = (byte) 0xA1;
    static final int PREFIX_BYTES = 18;
    /** Enough for the checksums of a 1 MiB read that was written a byte at a time. */
    static final int MAX_HEADER_BYTES = 32 << 20;

    static final int MAX_PAYLOAD_BYTES = 4 << 20;

    /** All that comes before the payload, whose parts are {@link ByteBuf}s or {@link FileRegion}s. */
    static byte[] head(Kind kind, long id, MessageLite header, List<? extends ReferenceCounted> payload) {
        byte[] headerBytes = header.toByteArray();
        long payloadBytes = 0;
        for (ReferenceCounted part : payload) {
            payloadBytes += part instanceof FileRegion region ? region.count() : ((ByteBuf) part).readableBytes();
        }
        return ByteBuffer.allocate(PREFIX_BYTES + headerBytes.length)
                .put(VERSION)
                .put((byte) kind.code)
                .putLong(id)
                .putInt(headerBytes.length)
                .putInt((int) payloadBytes)
                .put(headerBytes)
                .array();
    }

    enum Kind {
        CALL(0),
        REPLY(1),
        FAILURE(2),
        /** Says that the sender is alive and working on a call. Its id is minus that of a call still arriving, or zero. */
        BUSY(3);

        final int code;

        Kind(int code) {
            this.code = code;
        }
    }
}
