package io.varve.compute.input;

import io.varve.compute.codec.Bzip2Blocks;
import io.varve.compute.wire.Codec;
import io.varve.compute.wire.Split;
import java.io.IOException;
import java.io.InputStream;

/**
 * The text of one split of a file ({@code own}), and the text after it ({@code rest}), in which the split's last record
 * may end.
 */
record Range(InputStream own, InputStream rest) {
    static Range of(SplitReader.Source source, Split piece, StoredBytes stored) throws IOException {
        if (piece.getCodec() == Codec.PLAIN) {
            long end = piece.getOffset() + piece.getLength();
            return new Range(
                    stored, new StoredBytes(source, piece, end, piece.getExact() ? end : piece.getFileBytes()));
        }
        Bzip2Blocks blocks = DecodedBytes.decode(
                piece, Codec.BZIP2, () -> new Bzip2Blocks(stored, piece.getOffset() == 0, piece.getLength()));
        return new Range(
                new DecodedBytes(piece, Codec.BZIP2, stored, blocks::own),
                new DecodedBytes(piece, Codec.BZIP2, stored, blocks::rest));
    }

    /** For bzip2 the range runs to the end of the file, since the split's last block may extend past the split. */
    static StoredBytes storedBytes(SplitReader.Source source, Split piece) {
        long end = piece.getCodec() == Codec.PLAIN ? piece.getOffset() + piece.getLength() : piece.getFileBytes();
        return new StoredBytes(source, piece, piece.getOffset(), end);
    }
}
