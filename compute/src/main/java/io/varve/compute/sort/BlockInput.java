package io.varve.compute.sort;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Reads a segment's content, and checks each block before any of it is used. */
final class BlockInput {
    private final Segment segment;
    private final byte[] block;
    private long nextBlock;
    private int at;
    private int end;

    /** The position is an offset in the content, not counting checksums. */
    BlockInput(Segment segment, long position) throws IOException {
        this.segment = segment;
        block = new byte[(int) Math.min(Segment.STORED_BLOCK_BYTES, segment.length())];
        nextBlock = position / Segment.BLOCK_BYTES;
        if (!atEnd()) {
            load();
            at = (int) (position % Segment.BLOCK_BYTES);
        }
    }

    boolean atEnd() {
        return at == end && nextBlock * Segment.STORED_BLOCK_BYTES >= segment.length();
    }

    long position() {
        return (nextBlock - 1) * Segment.BLOCK_BYTES + at;
    }

    long readVarint() throws IOException {
        long value = 0;
        for (int shift = 0; ; shift += 7) {
            available(1);
            byte next = block[at++];
            value |= (next & 0x7FL) << shift;
            if (next >= 0) {
                return value;
            }
        }
    }

    void readFully(byte[] target, int length) throws IOException {
        for (int done = 0; done < length; ) {
            int count = available(length - done);
            System.arraycopy(block, at, target, done, count);
            at += count;
            done += count;
        }
    }

    void copyTo(OutputStream out, long length) throws IOException {
        for (long left = length; left > 0; ) {
            int count = available(left);
            out.write(block, at, count);
            at += count;
            left -= count;
        }
    }

    /** Compares the next bytes of two inputs, unsigned. */
    int compare(BlockInput other, long length) throws IOException {
        for (long left = length; left > 0; ) {
            int count = other.available(available(left));
            int order = Arrays.compareUnsigned(block, at, at + count, other.block, other.at, other.at + count);
            if (order != 0) {
                return order;
            }
            at += count;
            other.at += count;
            left -= count;
        }
        return 0;
    }

    void verifyRest() throws IOException {
        for (at = end; !atEnd(); at = end) {
            load();
        }
    }

    private int available(long wanted) throws IOException {
        if (at == end) {
            load();
        }
        return (int) Math.min(wanted, end - at);
    }

    private void load() throws IOException {
        long start = nextBlock++ * Segment.STORED_BLOCK_BYTES;
        long stored = Math.min(block.length, segment.length() - start);
        if (stored <= Integer.BYTES) {
            throw Segment.damaged();
        }
        ByteBuffer bytes = ByteBuffer.wrap(block, 0, (int) stored);
        segment.read(start, bytes);
        at = 0;
        end = (int) stored - Integer.BYTES;
        if (bytes.getInt(end) != Segment.checksum(block, end)) {
            throw Segment.damaged();
        }
    }
}
