package io.varve.protocol.chunk;

import io.netty.buffer.ByteBuf;
import io.varve.protocol.wire.Piece;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;

/** A frame carries a CRC32C for each block of its bytes. Indexes into buffers are absolute. */
public final class Checksums {
    public static final int BLOCK_BYTES = 4096;
    /** The most that one frame or one append holds, and that one read asks for. */
    public static final int MAX_FRAME_BYTES = 1 << 20;

    /** Each takes two buffers of a gathering write, and Linux writes 1,024 in one call. */
    public static final int MAX_FRAMES_PER_APPEND = 512;

    private static final long SCRAMBLE = 0x9e3779b97f4a7c15L;

    private Checksums() {}

    /**
     * Converts a checksum to or from its stored form, which is valid only at this offset of this chunk, so that a
     * misplaced block is detected.
     */
    public static int mask(int checksum, long chunk, long blockOffset) {
        return checksum ^ (int) (((chunk * SCRAMBLE + blockOffset) * SCRAMBLE) >>> Integer.SIZE);
    }

    public static int blocks(int length) {
        return (length + BLOCK_BYTES - 1) / BLOCK_BYTES;
    }

    public static List<Integer> of(ByteBuf bytes, int index, int length) {
        List<Integer> sums = new ArrayList<>(blocks(length));
        CRC32C crc = new CRC32C();
        int room = BLOCK_BYTES;
        for (ByteBuffer part : bytes.nioBuffers(index, length)) {
            int end = part.limit();
            while (part.position() < end) {
                int step = Math.min(room, end - part.position());
                crc.update(part.limit(part.position() + step));
                room -= step;
                if (room == 0) {
                    sums.add((int) crc.getValue());
                    crc.reset();
                    room = BLOCK_BYTES;
                }
            }
        }
        if (room < BLOCK_BYTES) {
            sums.add((int) crc.getValue());
        }
        return sums;
    }

    /** Whether the pieces of a read's reply follow on from each other, hold the range, and pass their checksums. */
    public static boolean cover(List<Piece> pieces, ByteBuf bytes, long offset, int length) {
        if (pieces.isEmpty() || pieces.get(0).getOffset() > offset) {
            return false;
        }
        long start = pieces.get(0).getOffset();
        int index = 0;
        for (Piece piece : pieces) {
            if (piece.getOffset() != start + index || !match(piece, bytes, index)) {
                return false;
            }
            index += piece.getLength();
        }
        return start + index >= offset + length;
    }

    /** Whether the buffer holds the whole piece at this index, unchanged. */
    public static boolean match(Piece piece, ByteBuf bytes, int index) {
        return piece.getLength() > 0
                && piece.getLength() <= bytes.writerIndex() - index
                && of(bytes, index, piece.getLength()).equals(piece.getChecksumsList());
    }
}
