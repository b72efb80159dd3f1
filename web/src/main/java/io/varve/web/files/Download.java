package io.varve.web.files;

import com.google.protobuf.ByteString;
import io.netty.buffer.ByteBuf;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.RequestTarget;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import java.io.IOException;

/** Sends a file as an attachment, so that a browser never renders or runs it. */
public final class Download {
    private static final int PIECE_BYTES = 256 << 10;

    private Download() {}

    /**
     * The range is clipped to the file's end. After a failure midway, the response is shorter than its Content-Length.
     */
    public static void send(Exchange exchange, UserFiles user, ClusterPath path, long offset, long length)
            throws IOException {
        try (VarveFile file = user.files().open(path, Access.READ)) {
            long size = file.statAtOpen().size();
            if (offset > size) {
                throw FsException.of(Code.ERANGE, "%s has %d bytes, so there is no offset %d.", path, size, offset);
            }
            long end = offset + Math.min(length, size - offset);
            file.stopReadAheadAt(end);
            // Read before sending the headers, so that an unreadable file gets an error response.
            ByteBuf first = read(file, path, offset, end);
            long at = offset + first.readableBytes();
            exchange.with(
                            "Content-Disposition",
                            "attachment; filename*=UTF-8''"
                                    + RequestTarget.encode(
                                            ByteString.copyFromUtf8(path.name().toStringUtf8())))
                    .begin("application/octet-stream", end - offset);
            exchange.stream(first);
            while (at < end) {
                ByteBuf piece = read(file, path, at, end);
                at += piece.readableBytes();
                exchange.stream(piece);
            }
            exchange.end();
        }
    }

    private static ByteBuf read(VarveFile file, ClusterPath path, long offset, long end) throws FsException {
        int length = (int) Math.min(PIECE_BYTES, end - offset);
        ByteBuf piece = Transport.BUFFERS.directBuffer(length);
        try {
            if (length > 0 && file.read(offset, piece.nioBuffer(0, length), VarveFile.STREAM_LAG) < length) {
                throw FsException.of(Code.EIO, "%s was cut short while it was being read.", path);
            }
            return piece.writerIndex(length).retain();
        } finally {
            piece.release();
        }
    }
}
