package io.varve.compute.sort;

import io.varve.compute.job.JobFolder;
import io.varve.compute.scratch.ScratchPath;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** A command's output in its original order: one partition of checksummed blocks, not divided into records. */
public final class UnsortedRun {
    private UnsortedRun() {}

    public static RunFile write(ScratchPath file, JobFolder.Content content) throws IOException {
        try (RunWriter out = new RunWriter(new RunFile(file, 1))) {
            content.writeTo(out);
            return out.finish();
        }
    }

    public static void copy(Segment segment, OutputStream out) throws IOException {
        long blocks = (segment.length() + Segment.STORED_BLOCK_BYTES - 1) / Segment.STORED_BLOCK_BYTES;
        new BlockInput(segment, 0).copyTo(out, segment.length() - blocks * Integer.BYTES);
    }

    /** Copies the content from a stream of a segment's stored bytes, verifying each block before it is written. */
    public static void copy(InputStream stored, OutputStream out) throws IOException {
        byte[] block = new byte[Segment.STORED_BLOCK_BYTES];
        for (int count; (count = stored.readNBytes(block, 0, block.length)) > 0; ) {
            int content = count - Integer.BYTES;
            if (content <= 0 || ByteBuffer.wrap(block).getInt(content) != Segment.checksum(block, content)) {
                throw Segment.damaged();
            }
            out.write(block, 0, content);
        }
    }
}
