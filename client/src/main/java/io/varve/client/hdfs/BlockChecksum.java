package io.varve.client.hdfs;

import com.google.common.hash.HashCode;
import com.google.common.hash.HashFunction;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import com.google.common.math.LongMath;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/**
 * HDFS's default checksum of a file: the MD5 of its blocks' MD5s, each of which covers the CRC32Cs of the block's
 * 512-byte pieces. It depends on the block size unless the file fits in one block. It is the only kind that Hadoop's
 * WebHDFS client can parse.
 */
public final class BlockChecksum {
    public static final int BYTES_PER_CRC = 512;

    @SuppressWarnings("deprecation") // HDFS's format dictates it.
    private static final HashFunction MD5 = Hashing.md5();

    private static final int MD5_BYTES = 16;
    private static final int LEAST_BUFFER_BYTES = 32;

    private final long blockSize;
    private final CRC32C piece = new CRC32C();
    private final Hasher file = MD5.newHasher();
    private Hasher block = MD5.newHasher();
    private long blocks;
    private long inBlock;

    /** The fields of Hadoop's MD5MD5CRC32FileChecksum. */
    public record Result(int bytesPerCrc, long crcsPerBlock, HashCode md5) {
        /** HDFS calls the sum of an empty file CRC32, whichever kind is configured. */
        public boolean isOfEmptyFile() {
            return bytesPerCrc == 0;
        }
    }

    public BlockChecksum(long blockSize) {
        this.blockSize = blockSize;
    }

    public void update(ByteBuffer bytes) {
        for (int end = bytes.limit(); bytes.limit(end).hasRemaining(); ) {
            long room = Math.min(BYTES_PER_CRC - inBlock % BYTES_PER_CRC, blockSize - inBlock);
            int taken = (int) Math.min(room, bytes.remaining());
            piece.update(bytes.limit(bytes.position() + taken));
            inBlock += taken;
            if (inBlock == blockSize) {
                endBlock();
            } else if (taken == room) {
                endPiece();
            }
        }
    }

    public Result finish() {
        if (inBlock > 0) {
            if (inBlock % BYTES_PER_CRC != 0) {
                endPiece();
            }
            addBlock();
        }
        // HDFS digests the whole buffer that it gathered the blocks' sums in, which grows by doubling.
        long used = blocks * MD5_BYTES;
        for (long at = used; at < LongMath.ceilingPowerOfTwo(Math.max(LEAST_BUFFER_BYTES, used)); at += Long.BYTES) {
            file.putLong(0);
        }
        return new Result(
                blocks == 0 ? 0 : BYTES_PER_CRC,
                blocks > 1 ? (blockSize + BYTES_PER_CRC - 1) / BYTES_PER_CRC : 0,
                file.hash());
    }

    private void endBlock() {
        endPiece();
        addBlock();
    }

    private void endPiece() {
        // The hasher takes numbers as little-endian, and HDFS stores them as big-endian.
        block.putInt(Integer.reverseBytes((int) piece.getValue()));
        piece.reset();
    }

    private void addBlock() {
        file.putBytes(block.hash().asBytes());
        block = MD5.newHasher();
        blocks++;
        inBlock = 0;
    }
}
