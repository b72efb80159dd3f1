package io.varve.chunk.parts;

import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.ReadReply;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads a part's bytes as they are stored. */
@FunctionalInterface
interface StoredBytes {
    /** At most a frame's worth, verified, from index 0 of a buffer that the caller releases. */
    ByteBuf read(long offset, int length) throws FsException;

    /** Takes over the reply. Returns the bytes asked for, or null unless it has them all and they pass their checksums. */
    static @Nullable ByteBuf verified(Reply<ReadReply> reply, long offset, int length) {
        List<Piece> pieces = reply.header().getPiecesList();
        if (!Checksums.cover(pieces, reply.payload(), offset, length)) {
            reply.payload().release();
            return null;
        }
        ByteBuf bytes = reply.payload().slice((int) (offset - pieces.get(0).getOffset()), length);
        if (bytes.hasMemoryAddress()) {
            return bytes;
        }
        try {
            return Transport.BUFFERS.directBuffer(length).writeBytes(bytes);
        } finally {
            bytes.release();
        }
    }
}
