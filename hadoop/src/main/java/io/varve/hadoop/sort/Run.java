package io.varve.hadoop.sort;

import java.io.IOException;

/** Sorted records in a range of something: for each, the lengths of its key and its value, and then their bytes. */
public record Run(Source source, long offset, long length, int largestRecord) {
    static final int HEADER_BYTES = 2 * Integer.BYTES;
    /** The most that is read at once. */
    static final int PIECE_BYTES = 256 << 10;

    /** What it takes to read it. */
    long memoryBytes() {
        return Math.max(largestRecord, Math.min(PIECE_BYTES, length));
    }

    public interface Source {
        void readFully(long offset, byte[] target, int at, int length) throws IOException;
    }
}
