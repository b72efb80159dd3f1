package io.varve.compute.sort;

import com.google.common.base.Preconditions;
import com.google.common.collect.Lists;
import com.google.common.io.Closer;
import io.varve.compute.scratch.ScratchFile;
import io.varve.compute.scratch.ScratchFolder;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;

/** Sorts any amount of records in bounded memory, stably, by partition and then by the unsigned bytes of their keys. */
public final class Sorter {
    private final ScratchFolder scratch;
    private final int partitions;
    private final int fanIn;
    private final SortBuffer buffer;
    private final List<RunFile> spills = new ArrayList<>();
    private long files;
    private long records;

    /** The caller deletes the scratch folder. */
    public Sorter(ScratchFolder scratch, int partitions, int budgetBytes, int fanIn) {
        this.scratch = scratch;
        this.partitions = partitions;
        this.fanIn = fanIn;
        buffer = new SortBuffer(budgetBytes);
    }

    /** The key is followed by the value. */
    public void add(int partition, byte[] bytes, int offset, int keyBytes, int recordBytes) throws IOException {
        if (!buffer.add(partition, bytes, offset, keyBytes, recordBytes)) {
            spill();
            if (!buffer.add(partition, bytes, offset, keyBytes, recordBytes)) {
                addLarge(partition, keyBytes, recordBytes, new ByteArrayInputStream(bytes, offset, recordBytes));
                return;
            }
        }
        records++;
    }

    /** Adds a record that may not fit in memory, reading the whole stream into a spill file of its own. */
    public void addLarge(int partition, long keyBytes, long recordBytes, InputStream record) throws IOException {
        spill();
        try (RunWriter out = newRun()) {
            out.beginRecord(partition, keyBytes, recordBytes - keyBytes);
            Preconditions.checkState(record.transferTo(out) == recordBytes, "The record has another length");
            spills.add(out.finish());
        }
        records++;
    }

    public long records() {
        return records;
    }

    public int spills() {
        return spills.size();
    }

    /** Returns one file, in the scratch folder, with every record. */
    public RunFile finish() throws IOException {
        spill();
        List<RunFile> runs = spills;
        while (runs.size() > 1) {
            List<RunFile> fewer = new ArrayList<>();
            for (List<RunFile> group : Lists.partition(runs, fanIn)) {
                fewer.add(group.size() == 1 ? group.get(0) : merge(group));
            }
            runs = fewer;
        }
        return runs.isEmpty() ? merge(runs) : runs.get(0);
    }

    private void spill() throws IOException {
        if (!buffer.isEmpty()) {
            try (RunWriter out = newRun()) {
                buffer.drainTo(out);
                spills.add(out.finish());
            }
        }
    }

    private RunFile merge(List<RunFile> runs) throws IOException {
        try (Closer opened = Closer.create();
                RunWriter out = newRun()) {
            List<ScratchFile> channels = new ArrayList<>();
            for (RunFile run : runs) {
                channels.add(opened.register(run.open()));
                Files.delete(run.path());
            }
            for (int partition = 0; partition < partitions; partition++) {
                List<Segment> segments = new ArrayList<>();
                for (int i = 0; i < runs.size(); i++) {
                    segments.add(runs.get(i).segment(channels.get(i), partition));
                }
                Merger.mergeInto(out, partition, segments);
            }
            return out.finish();
        }
    }

    private RunWriter newRun() throws IOException {
        return new RunWriter(new RunFile(scratch.resolve("run-" + files++), partitions));
    }
}
