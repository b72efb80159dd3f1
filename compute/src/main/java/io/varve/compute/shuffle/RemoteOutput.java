package io.varve.compute.shuffle;

import com.google.protobuf.ByteString;
import io.varve.compute.wire.MapOutput;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.ConnectionPool;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The stored bytes of a printed task's output, fetched one piece ahead of the reader. */
public final class RemoteOutput extends InputStream {
    private final ConnectionPool connections;
    private final MapOutput output;
    private final ByteString stderr;
    private Piece piece;
    private long nextOffset;
    private @Nullable CompletableFuture<Piece> coming;

    public RemoteOutput(ConnectionPool connections, MapOutput output) throws FsException {
        this.connections = connections;
        this.output = output;
        piece = Waits.await(Piece.request(connections, output, 0, 0));
        stderr = piece.stderr();
        requestNext();
    }

    public ByteString stderr() {
        return stderr;
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
        if (!piece.bytes().hasRemaining()) {
            if (coming == null) {
                return -1;
            }
            piece = Waits.await(coming);
            requestNext();
        }
        int count = Math.min(length, piece.bytes().remaining());
        piece.bytes().get(bytes, offset, count);
        return count;
    }

    private void requestNext() {
        nextOffset += MapOutputs.PIECE_BYTES;
        coming = nextOffset < piece.segmentBytes() ? Piece.request(connections, output, 0, nextOffset) : null;
    }
}
