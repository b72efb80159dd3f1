package io.varve.client.hdfs;

import io.varve.client.api.VarveFile;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import java.util.zip.CRC32C;

/** HDFS's two checksums of a file's first bytes. Chunks keep other sums than HDFS's blocks, so both read the file. */
public final class Checksums {
    private static final int STEP_BYTES = 1 << 20;

    private Checksums() {}

    public interface Progress {
        /** Called after each MiB. Throwing abandons the sum. */
        void reached(long offset) throws IOException;
    }

    /** HDFS's composite CRC equals the CRC32C of the whole content, whatever the block layout. */
    public static int composite(VarveFile file, long length) throws IOException {
        CRC32C crc = new CRC32C();
        read(file, length, crc::update, offset -> {});
        return (int) crc.getValue();
    }

    public static BlockChecksum.Result byBlocks(VarveFile file, long length, long blockSize, Progress progress)
            throws IOException {
        BlockChecksum sum = new BlockChecksum(blockSize);
        read(file, length, sum::update, progress);
        return sum.finish();
    }

    private static void read(VarveFile file, long length, Consumer<ByteBuffer> sum, Progress progress)
            throws IOException {
        long end = Math.min(length, file.statAtOpen().size());
        file.stopReadAheadAt(end);
        ByteBuffer step = ByteBuffer.allocate((int) Math.min(STEP_BYTES, end));
        for (long at = 0; at < end; ) {
            int read = file.read(at, step.clear().limit((int) Math.min(STEP_BYTES, end - at)));
            if (read == 0) {
                break;
            }
            sum.accept(step.flip());
            at += read;
            progress.reached(at);
        }
    }
}
