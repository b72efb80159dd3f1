package io.varve.hadoop.sort;

import io.varve.compute.jvm.Pipes;
import io.varve.compute.scratch.EncryptedScratchFile;
import io.varve.compute.scratch.ScratchFile;
import java.io.Closeable;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;

/** Runs, one after another, in a temporary file of the task. */
final class SpillFile implements Closeable {
    private final ScratchFile file;
    private final Bytes pending = new Bytes(2 * Run.PIECE_BYTES);
    private long written;
    private long runStart;
    private int recordStart;
    private int keyEnd;
    private int largestRecord;

    SpillFile() throws IOException {
        String encrypted = System.getenv(Pipes.SPILLS_VARIABLE);
        Path path = encrypted == null
                ? Files.createTempFile("spill", "")
                : Files.createTempFile(Path.of(encrypted), "spill", "");
        ScratchFile plain = new Uninterruptible(new RandomAccessFile(path.toFile(), "rw"));
        Files.delete(path);
        file = encrypted == null ? plain : new EncryptedScratchFile(plain, EncryptedScratchFile.newKey());
    }

    /** Takes a key after {@link #beginKey}, and a value after {@link #beginValue}. */
    DataOutputStream output() {
        return pending.asDataOutput();
    }

    void beginKey() {
        pending.size = recordStart;
        pending.skip(Run.HEADER_BYTES);
    }

    void beginValue() {
        keyEnd = pending.size;
    }

    void endRecord() throws IOException {
        pending.setInt(recordStart, keyEnd - recordStart - Run.HEADER_BYTES);
        pending.setInt(recordStart + Integer.BYTES, pending.size - keyEnd);
        largestRecord = Math.max(largestRecord, pending.size - recordStart);
        recordStart = pending.size;
        if (recordStart >= Run.PIECE_BYTES) {
            flush();
        }
    }

    /** Returns the number of records. */
    long addAll(RawKeyValueIterator records) throws IOException {
        long count = 0;
        for (; records.next(); count++) {
            beginKey();
            append(records.getKey());
            beginValue();
            append(records.getValue());
            endRecord();
        }
        return count;
    }

    /** Ends the current run, and returns it. */
    Run endRun() throws IOException {
        flush();
        Run run = new Run(this::read, runStart, written - runStart, largestRecord);
        largestRecord = 0;
        runStart = written;
        return run;
    }

    @Override
    public void close() throws IOException {
        file.close();
    }

    private void append(DataInputBuffer bytes) {
        pending.write(bytes.getData(), bytes.getPosition(), bytes.getLength() - bytes.getPosition());
    }

    private void flush() throws IOException {
        file.append(pending.array, 0, recordStart);
        written += recordStart;
        recordStart = 0;
    }

    private void read(long offset, byte[] target, int at, int length) throws IOException {
        file.read(offset, ByteBuffer.wrap(target, at, length));
    }

    /** Not a channel, which an interrupt by the job's code would close. It reads only into buffers on the heap. */
    private record Uninterruptible(RandomAccessFile file) implements ScratchFile {
        @Override
        public long size() throws IOException {
            return file.length();
        }

        @Override
        public void append(byte[] bytes, int offset, int length) throws IOException {
            file.seek(file.length());
            file.write(bytes, offset, length);
        }

        @Override
        public void read(long position, ByteBuffer target) throws IOException {
            file.seek(position);
            file.readFully(target.array(), target.arrayOffset() + target.position(), target.remaining());
            target.position(target.limit());
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }
}
