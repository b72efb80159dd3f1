package io.varve.compute.stream;

import com.google.protobuf.ByteString;
import io.varve.compute.sort.ByteSearch;
import io.varve.compute.sort.RecordCursor;
import io.varve.compute.sort.Sorter;
import io.varve.compute.wire.KeyEnd;
import io.varve.compute.wire.Streaming;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.SequenceInputStream;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Turns a mapper's lines into records. The value keeps the separator, so key and value are the line that the reducer
 * gets. With a comparator, the record's key is a sort key and its value is the whole line.
 */
final class LineCollector implements LineStream.Sink {
    private static final int SCAN_BYTES = 64 << 10;

    private final Sorter sorter;
    private final int partitions;
    private final KeySeparator keyEnd;
    private final boolean changesLines;
    private final @Nullable KeyRanges order;
    private final @Nullable KeyRanges partitioner;
    private final byte[][] boundaries;
    private final LineBuffer record = new LineBuffer();

    LineCollector(Sorter sorter, int partitions, Streaming job, KeyEnd end) {
        this.sorter = sorter;
        this.partitions = partitions;
        keyEnd = new KeySeparator(end);
        changesLines = keyEnd.changesLines();
        order = job.hasOrder() ? new KeyRanges(job.getOrder()) : null;
        partitioner = job.hasPartition() ? new KeyRanges(job.getPartition()) : null;
        boundaries =
                job.getBoundariesList().stream().map(ByteString::toByteArray).toArray(byte[][]::new);
    }

    /** The inverse of collecting: writes a record as a line. */
    static void writeLine(Streaming job, RecordCursor record, OutputStream out) throws IOException {
        if (job.hasOrder()) {
            record.copyValueTo(out);
        } else {
            record.copyTo(out);
        }
        out.write('\n');
    }

    @Override
    public void line(byte[] bytes, int from, int to, LineStream.@Nullable Tail tail) throws IOException {
        int separator = keyEnd.find(bytes, from, to);
        if (separator < 0 && tail != null) {
            addLongKey(bytes, from, to, tail);
            return;
        }
        int end = separator < 0 ? to : separator;
        if (order == null && !changesLines) {
            add(partition(bytes, from, end), bytes, from, end - from, to - from, tail);
            return;
        }
        record.clear();
        if (order != null) {
            order.addSortKey(bytes, from, end, record);
        }
        int keyBytes = order != null ? record.size() : end - from;
        record.add(bytes, from, end);
        if (separator >= 0) {
            record.add(keyEnd.replacement, 0, keyEnd.replacement.length);
            record.add(bytes, separator + keyEnd.separator.length, to);
        }
        int partition = boundaries.length > 0 ? partition(record.bytes(), 0, keyBytes) : partition(bytes, from, end);
        add(partition, record.bytes(), 0, keyBytes, record.size(), tail);
    }

    private void add(int partition, byte[] bytes, int from, long keyBytes, int length, LineStream.@Nullable Tail tail)
            throws IOException {
        if (tail == null) {
            sorter.add(partition, bytes, from, (int) keyBytes, length);
            return;
        }
        try (InputStream whole = new SequenceInputStream(new ByteArrayInputStream(bytes, from, length), tail.open())) {
            sorter.addLarge(partition, keyBytes, length + tail.length(), whole);
        }
    }

    private void addLongKey(byte[] head, int from, int to, LineStream.Tail tail) throws IOException {
        if (!keyEnd.isFirstTab() || order != null || partitioner != null) {
            throw KeySeparator.keyTooLong();
        }
        int hash = hash(1, head, from, to);
        long keyBytes = (long) to - from;
        try (InputStream rest = tail.open()) {
            byte[] bytes = new byte[SCAN_BYTES];
            int tab = -1;
            for (int count = rest.read(bytes); count >= 0 && tab < 0; count = rest.read(bytes)) {
                tab = ByteSearch.indexOf(bytes, 0, count, (byte) '\t');
                hash = hash(hash, bytes, 0, tab < 0 ? count : tab);
                keyBytes += tab < 0 ? count : tab;
            }
        }
        add(boundaries.length > 0 ? partition(head, from, to) : spread(hash), head, from, keyBytes, to - from, tail);
    }

    private int partition(byte[] key, int from, int to) {
        if (partitions == 1) {
            return 0;
        } else if (boundaries.length == 0) {
            return spread(partitioner != null ? partitioner.hash(key, from, to) : hash(1, key, from, to));
        }
        int low = 0;
        for (int high = boundaries.length; low < high; ) {
            int middle = (low + high) >>> 1;
            if (Arrays.compareUnsigned(key, from, to, boundaries[middle], 0, boundaries[middle].length) < 0) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        return low;
    }

    private int spread(int hash) {
        return (hash & Integer.MAX_VALUE) % partitions;
    }

    /** The hash of Hadoop's Text, so that each key goes to the same partition as in Hadoop. */
    private static int hash(int soFar, byte[] bytes, int from, int to) {
        int hash = soFar;
        for (int at = from; at < to; at++) {
            hash = 31 * hash + bytes[at];
        }
        return hash;
    }
}
