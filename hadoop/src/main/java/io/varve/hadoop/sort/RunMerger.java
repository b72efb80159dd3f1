package io.varve.hadoop.sort;

import io.varve.compute.sort.CursorHeap;
import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.Progressable;
import org.jspecify.annotations.Nullable;

/** Merges runs. Equal keys keep the order of their runs, so a job's output is the same every time. */
public final class RunMerger implements RawKeyValueIterator {
    private final KeyOrder order;
    private final Progressable reporter;
    private final @Nullable SpillFile file;
    private final DataInputBuffer key = new DataInputBuffer();
    private final DataInputBuffer value = new DataInputBuffer();
    private final Progress progress = new Progress();
    private final CursorHeap<Cursor> heap;
    private final long totalBytes;
    private long readBytes;

    private boolean begun;
    /**
     * A failed step leaves the heap out of order, so the merge must keep failing even if the reducer catches the
     * exception.
     */
    private @Nullable Throwable failedStep;

    private RunMerger(List<Run> runs, KeyOrder order, Progressable reporter, @Nullable SpillFile file)
            throws IOException {
        this.order = order;
        this.reporter = reporter;
        this.file = file;
        totalBytes = runs.stream().mapToLong(Run::length).sum();
        heap = new CursorHeap<>(IntStream.range(0, runs.size())
                .mapToObj(rank -> new Cursor(runs.get(rank), rank))
                .toList());
    }

    /** If the runs' buffers do not all fit in memory, groups of runs are first merged into a temporary file. */
    public static RunMerger of(List<Run> runs, RawComparator<?> comparator, long memoryBytes, Progressable reporter)
            throws IOException {
        KeyOrder order = new KeyOrder(comparator);
        List<List<Run>> groups = groups(runs, memoryBytes);
        SpillFile file = null;
        while (groups.size() > 1) {
            SpillFile pass = new SpillFile();
            List<Run> fewer = new ArrayList<>();
            for (List<Run> group : groups) {
                pass.addAll(new RunMerger(group, order, reporter, null));
                fewer.add(pass.endRun());
            }
            if (file != null) {
                file.close();
            }
            file = pass;
            groups = groups(fewer, memoryBytes);
        }
        return new RunMerger(groups.get(0), order, reporter, file);
    }

    /**
     * Divides the runs into consecutive groups that fit in memory, but takes at least two runs before starting another
     * group.
     */
    static List<List<Run>> groups(List<Run> runs, long memoryBytes) {
        List<List<Run>> groups = new ArrayList<>();
        int start = 0;
        long needed = 0;
        for (int i = 0; i < runs.size(); i++) {
            needed += runs.get(i).memoryBytes();
            if (needed > memoryBytes && i - start >= 2) {
                groups.add(runs.subList(start, i));
                start = i;
                needed = runs.get(i).memoryBytes();
            }
        }
        groups.add(runs.subList(start, runs.size()));
        return groups;
    }

    @Override
    public boolean next() throws IOException {
        if (failedStep != null) {
            throw new IOException("The merge has failed: " + failedStep, failedStep);
        } else if (begun && !heap.isEmpty()) {
            try {
                heap.step();
            } catch (Throwable e) {
                failedStep = e;
                throw e;
            }
        }
        begun = true;
        return !heap.isEmpty();
    }

    @Override
    public DataInputBuffer getKey() {
        Cursor top = heap.top();
        key.reset(top.buffer, top.keyStart, top.keyLength);
        return key;
    }

    @Override
    public DataInputBuffer getValue() {
        Cursor top = heap.top();
        value.reset(top.buffer, top.keyStart + top.keyLength, top.valueLength);
        return value;
    }

    @Override
    public Progress getProgress() {
        return progress;
    }

    @Override
    public void close() throws IOException {
        if (file != null) {
            file.close();
        }
    }

    private final class Cursor implements CursorHeap.Cursor<Cursor> {
        private final Run run;
        private final int rank;
        private byte[] buffer;
        private long fetched;
        private int at;
        private int end;
        private int keyStart;
        private int keyLength;
        private int valueLength;
        private long prefix;

        Cursor(Run run, int rank) {
            this.run = run;
            this.rank = rank;
            buffer = new byte[(int) Math.min(Run.PIECE_BYTES, run.length())];
        }

        @Override
        public boolean advance() throws IOException {
            if (at == end && fetched == run.length()) {
                return false;
            }
            require(Run.HEADER_BYTES);
            keyLength = Bytes.intAt(buffer, at);
            valueLength = Bytes.intAt(buffer, at + Integer.BYTES);
            require(Run.HEADER_BYTES + keyLength + valueLength);
            keyStart = at + Run.HEADER_BYTES;
            at = keyStart + keyLength + valueLength;
            prefix = (order.word(buffer, keyStart, keyLength, 0) << Integer.SIZE)
                    | order.word(buffer, keyStart, keyLength, 1);
            return true;
        }

        @Override
        public boolean isBefore(Cursor other) {
            if (prefix != other.prefix) {
                return Long.compareUnsigned(prefix, other.prefix) < 0;
            }
            int result = order.compare(buffer, keyStart, keyLength, other.buffer, other.keyStart, other.keyLength);
            return result == 0 ? rank < other.rank : result < 0;
        }

        private void require(int bytes) throws IOException {
            if (bytes <= end - at) {
                return;
            }
            // The buffer grows past PIECE_BYTES only for a larger record, and shrinks again afterwards.
            int room = Math.max(bytes, Math.min(buffer.length, Run.PIECE_BYTES));
            byte[] next = room == buffer.length ? buffer : new byte[room];
            System.arraycopy(buffer, at, next, 0, end - at);
            buffer = next;
            end -= at;
            at = 0;
            while (end < bytes) {
                int count = (int) Math.min(Math.min(Run.PIECE_BYTES, room - end), run.length() - fetched);
                if (count == 0) {
                    throw new EOFException("A run of sorted records ends within a record.");
                }
                run.source().readFully(run.offset() + fetched, buffer, end, count);
                fetched += count;
                end += count;
                readBytes += count;
            }
            progress.set((float) readBytes / totalBytes);
            reporter.progress();
        }
    }
}
