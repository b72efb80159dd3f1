package io.varve.hadoop.sort;

import java.io.Closeable;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;

/** Runs, one after another, in a temporary file of the task. */
final class SpillFile implements Closeable {
    private final RandomAccessFile file;
    private final Bytes pending = new Bytes(2 * Run.PIECE_BYTES);
    private long written;
    private long runStart;
    private int recordStart;
    private int keyEnd;
    private int largestRecord;

    SpillFile() throws IOException {
        Path path = Files.createTempFile("spill", "");
        // Not a channel, which an interrupt by the job's code would close.
        file = new RandomAccessFile(path.toFile(), "rw");
        Files.delete(path);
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
        file.seek(written);
        file.write(pending.array, 0, recordStart);
        written += recordStart;
        recordStart = 0;
    }

    private void read(long offset, byte[] target, int at, int length) throws IOException {
        file.seek(offset);
        file.readFully(target, at, length);
    }
}
