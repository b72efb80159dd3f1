package io.varve.compute.sort;

import io.varve.compute.job.ScratchSpace;
import io.varve.compute.scratch.ScratchFile;
import io.varve.compute.scratch.ScratchStreams;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** Writes a {@link RunFile}. A record is two varints, the lengths of its key and its value, and then their bytes. */
final class RunWriter extends OutputStream {
    private final RunFile run;
    private final ScratchFile file;
    private final OutputStream out;
    private final byte[] block = new byte[Segment.STORED_BLOCK_BYTES];
    private final long[] starts;
    private int filled;
    private int partition;
    private long written;
    private long checkedAt;

    RunWriter(RunFile run) throws IOException {
        this.run = run;
        starts = new long[run.partitions() + 1];
        file = run.file().create();
        out = new BufferedOutputStream(ScratchStreams.appendingTo(file));
    }

    /** Partitions come in order. The caller goes on to write the key and the value. */
    void beginRecord(int inPartition, long keyBytes, long valueBytes) throws IOException {
        advanceTo(inPartition);
        writeVarint(keyBytes);
        writeVarint(valueBytes);
    }

    RunFile finish() throws IOException {
        advanceTo(run.partitions());
        ByteBuffer entry = ByteBuffer.allocate(RunFile.INDEX_ENTRY_BYTES);
        for (int i = 0; i < run.partitions(); i++) {
            entry.clear().putLong(starts[i]).putLong(starts[i + 1] - starts[i]);
            out.write(entry.putInt(Segment.checksum(entry.array(), 2 * Long.BYTES))
                    .array());
        }
        out.flush();
        file.finish();
        return run;
    }

    @Override
    public void write(int value) throws IOException {
        block[filled++] = (byte) value;
        if (filled == Segment.BLOCK_BYTES) {
            endBlock();
        }
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        for (int done = 0; done < length; ) {
            int count = Math.min(length - done, Segment.BLOCK_BYTES - filled);
            System.arraycopy(bytes, offset + done, block, filled, count);
            filled += count;
            done += count;
            if (filled == Segment.BLOCK_BYTES) {
                endBlock();
            }
        }
    }

    @Override
    public void close() throws IOException {
        file.close();
    }

    private void advanceTo(int wanted) throws IOException {
        while (partition < wanted) {
            endBlock();
            starts[++partition] = written;
        }
    }

    private void writeVarint(long value) throws IOException {
        long rest = value;
        for (; rest >= 0x80; rest >>>= 7) {
            write((int) rest | 0x80);
        }
        write((int) rest);
    }

    private void endBlock() throws IOException {
        if (filled > 0) {
            ByteBuffer.wrap(block).putInt(filled, Segment.checksum(block, filled));
            out.write(block, 0, filled + Integer.BYTES);
            written += filled + Integer.BYTES;
            filled = 0;
        }
        if (written - checkedAt >= ScratchSpace.CHECK_EVERY_BYTES) {
            checkedAt = written;
            ScratchSpace.require(run.path());
        }
    }
}
