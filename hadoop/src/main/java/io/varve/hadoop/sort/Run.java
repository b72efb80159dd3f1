package io.varve.hadoop.sort;

import java.io.IOException;

/**
 * A sorted run in a range of a spill file or a map's output. Each record is the lengths of its key and value, and then
 * their bytes.
 */
public record Run(Source source, long offset, long length, int largestRecord) {
    static final int HEADER_BYTES = 2 * Integer.BYTES;
    /** The most that is read at once. */
    static final int PIECE_BYTES = 256 << 10;

    /** The buffer size needed to read this run. */
    long memoryBytes() {
        return Math.max(largestRecord, Math.min(PIECE_BYTES, length));
    }

    public interface Source {
        void readFully(long offset, byte[] target, int at, int length) throws IOException;
    }
}
