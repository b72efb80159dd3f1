package io.varve.chunk.format;

import io.varve.protocol.chunk.Checksums;

/**
 * A record in a chunk file: data with its checksums, or word that a range has been reclaimed.
 *
 * @param offset in the chunk
 * @param size the length, negated if the range has been reclaimed
 * @param position of its header in the file
 * @param encrypted each block then holds its own checksum, and none come before the data
 */
record Frame(long offset, int size, long position, boolean encrypted) {
    boolean isGone() {
        return size < 0;
    }

    int length() {
        return Math.abs(size);
    }

    long end() {
        return offset + length();
    }

    long checksumPosition() {
        return position + FileKey.FRAME_HEADER_BYTES;
    }

    long dataPosition() {
        return checksumPosition() + (isGone() || encrypted ? 0 : (long) Checksums.blocks(size) * Integer.BYTES);
    }

    long endPosition() {
        return dataPosition() + (isGone() ? 0 : storedBytes(size));
    }

    /** The whole blocks that hold this frame's part of the range [from, to). */
    Blocks blocks(long from, long to) {
        int first = (int) (Math.max(0, from - offset) / Checksums.BLOCK_BYTES);
        int skipped = first * Checksums.BLOCK_BYTES;
        int reach = Checksums.blocks((int) (Math.min(to, end()) - offset)) * Checksums.BLOCK_BYTES;
        int end = Math.min(size, reach);
        return new Blocks(
                offset + skipped,
                end - skipped,
                checksumPosition() + (long) first * Integer.BYTES,
                dataPosition() + storedBytes(skipped),
                dataPosition() + storedBytes(end));
    }

    /** What so many bytes from the start of the data take in the file. */
    private long storedBytes(int length) {
        return length + (encrypted ? (long) Checksums.blocks(length) * BlockCipher.OVERHEAD_BYTES : 0);
    }

    record Blocks(long offset, int length, long checksumPosition, long dataPosition, long endPosition) {}
}
