package io.varve.compute.sort;

import com.google.common.io.ByteStreams;
import io.varve.compute.scratch.ScratchPath;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;

/**
 * Map output that a Hadoop task has sorted itself. The daemon does not parse it: each partition goes through the
 * shuffle as the value of one record.
 */
public final class OpaqueRun {
    private OpaqueRun() {}

    /** One partition, with random access. */
    public record Part(Segment segment, long start, long length) {
        public void copyTo(OutputStream out, long offset, int count) throws IOException {
            new BlockInput(segment, start + offset).copyTo(out, count);
        }
    }

    /** Reads the partitions one after another from the stream, with the given lengths. */
    public static RunFile write(ScratchPath file, List<Long> lengths, InputStream partitions) throws IOException {
        try (RunWriter out = new RunWriter(new RunFile(file, lengths.size()))) {
            for (int partition = 0; partition < lengths.size(); partition++) {
                long length = lengths.get(partition);
                if (length > 0) {
                    out.beginRecord(partition, 0, length);
                    if (ByteStreams.limit(partitions, length).transferTo(out) != length) {
                        throw new EOFException("The map's output ended early.");
                    }
                }
            }
            return out.finish();
        }
    }

    /** The segment must not be empty. */
    public static Part open(Segment segment) throws IOException {
        BlockInput in = new BlockInput(segment, 0);
        in.readVarint();
        long length = in.readVarint();
        return new Part(segment, in.position(), length);
    }
}
