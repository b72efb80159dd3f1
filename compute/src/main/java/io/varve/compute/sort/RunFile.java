package io.varve.compute.sort;

import io.varve.compute.scratch.ScratchFile;
import io.varve.compute.scratch.ScratchPath;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;

/**
 * A local file with one sorted segment for each partition, followed by an index. It is temporary, so its format may
 * change freely.
 */
public record RunFile(ScratchPath file, int partitions) {
    /** An offset, a length and their checksum. */
    static final int INDEX_ENTRY_BYTES = 2 * Long.BYTES + Integer.BYTES;

    public Path path() {
        return file.path();
    }

    public ScratchFile open() throws IOException {
        return file.open();
    }

    public Segment segment(ScratchFile opened, int partition) throws IOException {
        long position = opened.size() - (long) (partitions - partition) * INDEX_ENTRY_BYTES;
        if (position < 0) {
            throw Segment.damaged();
        }
        ByteBuffer entry = ByteBuffer.allocate(INDEX_ENTRY_BYTES);
        new Segment(opened, position, INDEX_ENTRY_BYTES).read(0, entry);
        if (entry.getInt(2 * Long.BYTES) != Segment.checksum(entry.array(), 2 * Long.BYTES)) {
            throw Segment.damaged();
        }
        return new Segment(opened, entry.getLong(0), entry.getLong(Long.BYTES));
    }
}
