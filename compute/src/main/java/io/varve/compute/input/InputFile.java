package io.varve.compute.input;

import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.compute.wire.Split;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.temporal.ChronoUnit;

/** Reads a split's file from the cluster, and adds the file's path to any error. */
final class InputFile implements SplitReader.Source {
    private final Split piece;
    private final VarveFile file;

    InputFile(VarveFs fs, Split piece) throws FsException {
        this.piece = piece;
        try {
            file = fs.open(piece.getFile(), Access.READ);
        } catch (FsException e) {
            throw named(piece, e);
        }
        file.stopReadAheadAt(piece.getOffset() + piece.getLength());
    }

    @Override
    public int read(long offset, ByteBuffer target) throws FsException {
        try {
            return file.read(offset, target, ChronoUnit.FOREVER.getDuration());
        } catch (FsException e) {
            throw named(piece, e);
        }
    }

    @Override
    public long localBytes() {
        return file.localBytesRead();
    }

    @Override
    public void close() throws IOException {
        file.close();
    }

    private static FsException named(Split piece, FsException e) {
        return e.code() == Code.EINTR
                ? e
                : FsException.of(e.code(), "%s: %s", piece.getPath().toStringUtf8(), e.getMessage());
    }
}
