package io.varve.compute.sort;

import com.google.common.collect.Lists;
import com.google.common.io.Closer;
import io.varve.compute.scratch.ScratchFile;
import io.varve.compute.scratch.ScratchFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;

/** Merges segments by key. Equal keys keep the order of their segments, so a job's output is the same every time. */
public final class Merger {
    /** How many segments are read at once, each through at most 128 KiB. */
    public static final int FAN_IN = 64;

    /** Receives each record in turn, and must consume it with one of the cursor's copy methods. */
    public interface Sink {
        void accept(RecordCursor record) throws IOException;
    }

    private Merger() {}

    /** Merges any number of segments, through a file in the scratch folder for each pass but the last. */
    public static void merge(List<Segment> segments, int fanIn, ScratchFolder scratch, Sink sink) throws IOException {
        if (segments.size() <= fanIn) {
            drain(segments, sink);
            return;
        }
        // Merging a full group reduces the count by fanIn - 1. Merge only as many groups as are needed to get down to
        // fanIn.
        int groups = (segments.size() - 2) / (fanIn - 1);
        int merged = (int) Math.min(segments.size(), (long) groups * fanIn);
        List<List<Segment>> batches = Lists.partition(segments.subList(0, merged), fanIn);
        RunFile pass = new RunFile(scratch.resolveUnique("pass"), batches.size());
        try (RunWriter out = new RunWriter(pass);
                Closer opened = Closer.create()) {
            for (int i = 0; i < batches.size(); i++) {
                mergeInto(out, i, batches.get(i));
            }
            ScratchFile file = opened.register(out.finish().open());
            List<Segment> fewer = new ArrayList<>();
            for (int i = 0; i < batches.size(); i++) {
                fewer.add(pass.segment(file, i));
            }
            fewer.addAll(segments.subList(merged, segments.size()));
            merge(fewer, fanIn, scratch, sink);
        } finally {
            Files.deleteIfExists(pass.path());
        }
    }

    static void mergeInto(RunWriter out, int partition, List<Segment> segments) throws IOException {
        drain(segments, record -> {
            out.beginRecord(partition, record.keyBytes(), record.valueBytes());
            record.copyTo(out);
        });
    }

    private static void drain(List<Segment> segments, Sink sink) throws IOException {
        List<RecordCursor> cursors = new ArrayList<>();
        for (Segment segment : segments) {
            cursors.add(new RecordCursor(segment, cursors.size()));
        }
        for (CursorHeap<RecordCursor> heap = new CursorHeap<>(cursors); !heap.isEmpty(); heap.step()) {
            sink.accept(heap.top());
        }
    }
}
