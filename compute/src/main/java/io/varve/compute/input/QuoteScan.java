package io.varve.compute.input;

import io.varve.client.api.VarveFs;
import io.varve.compute.wire.Codec;
import io.varve.compute.wire.Split;
import java.io.IOException;
import java.io.InputStream;

/**
 * A task that scans one split of a CSV file, to compute the quoting state at its end from that at its start; see {@link
 * RecordScanner}.
 */
public final class QuoteScan {
    private static final int TAIL_BYTES = 64 << 10;
    private static final int BUFFER_BYTES = 256 << 10;

    private QuoteScan() {}

    public static int transitionOf(VarveFs fs, Split split) throws IOException {
        try (InputFile file = new InputFile(fs, split)) {
            return transitionOf(file, split);
        }
    }

    static int transitionOf(SplitReader.Source source, Split split) throws IOException {
        long end = split.getOffset() + split.getLength();
        // Try the tail first: a few quoted fields there usually fix the final state, whatever came before them.
        if (split.getCodec() == Codec.PLAIN && split.getLength() > 2 * TAIL_BYTES) {
            RecordScanner tail = scan(split, new StoredBytes(source, split, end - TAIL_BYTES, end), false);
            if (tail.hasConverged()) {
                return tail.transition();
            }
        }
        Range range = Range.of(source, split, Range.storedBytes(source, split));
        return scan(split, range.own(), split.getOffset() == 0).transition();
    }

    private static RecordScanner scan(Split split, InputStream text, boolean atFileStart) throws IOException {
        RecordScanner scanner = RecordScanner.inAnyState(split.getSeparators(), atFileStart);
        byte[] buffer = new byte[BUFFER_BYTES];
        for (int count = text.read(buffer); count >= 0; count = text.read(buffer)) {
            scanner.pass(buffer, 0, count);
        }
        return scanner;
    }
}
