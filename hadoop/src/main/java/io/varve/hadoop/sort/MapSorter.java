package io.varve.hadoop.sort;

import java.io.Closeable;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.jspecify.annotations.Nullable;

/**
 * Sorts and combines a map's output. Each time the buffer fills, it is spilled as one sorted run for each partition.
 * Unlike in Hadoop, the map does not merge its spills: a partition is sent as its runs, each with a header, and the
 * reduce merges the runs of all maps at once.
 */
public final class MapSorter<K, V> implements Closeable {
    /** The header holds the run's length and the length of its largest record. */
    private static final int RUN_HEADER_BYTES = Long.BYTES + Integer.BYTES;

    private static final int MIB_SHIFT = 20;
    private static final int MAX_BUFFER_BYTES = 1 << 30;

    private final Class<?> keyClass;
    private final Class<?> valueClass;
    private final Task.TaskReporter reporter;
    private final Task.@Nullable CombinerRunner<K, V> combiner;
    private final RecordBuffer buffer;
    private final SpillFile spills = new SpillFile();
    private final List<List<Run>> runs;
    private final Serializers toBuffer;
    private final Serializers toSpill;
    private final Counters.Counter records;
    private final Counters.Counter bytes;
    private final Counters.Counter combined;
    private final Counters.Counter spilled;

    /**
     * A failed spill leaves the buffer partly written, so it must fail the task even if the mapper catches the
     * exception.
     */
    private @Nullable Throwable failedSpill;

    private final class Serializers {
        final Serializer<K> key;
        final Serializer<V> value;

        Serializers(JobConf conf, DataOutputStream out) throws IOException {
            SerializationFactory factory = new SerializationFactory(conf);
            key = open(factory, conf.getMapOutputKeyClass(), out);
            value = open(factory, conf.getMapOutputValueClass(), out);
        }
    }

    public MapSorter(MapOutputCollector.Context context) throws IOException, ClassNotFoundException {
        JobConf conf = context.getJobConf();
        keyClass = conf.getMapOutputKeyClass();
        valueClass = conf.getMapOutputValueClass();
        reporter = context.getReporter();
        records = reporter.getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
        bytes = reporter.getCounter(TaskCounter.MAP_OUTPUT_BYTES);
        combined = reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS);
        spilled = reporter.getCounter(TaskCounter.SPILLED_RECORDS);
        combiner = Task.CombinerRunner.create(
                conf,
                context.getMapTask().getTaskID(),
                reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS),
                reporter,
                null);
        long asked = Math.max(1L, conf.getInt(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB)) << MIB_SHIFT;
        long budget =
                Math.min(asked, Math.min(MAX_BUFFER_BYTES, Runtime.getRuntime().maxMemory() / 5));
        // Chain equal keys only if there is a combiner, which suggests that keys repeat.
        buffer = new RecordBuffer(new KeyOrder(conf.getOutputKeyComparator()), (int) budget, combiner != null);
        runs = Stream.<List<Run>>generate(ArrayList::new)
                .limit(conf.getNumReduceTasks())
                .toList();
        toBuffer = new Serializers(conf, buffer.output());
        toSpill = new Serializers(conf, spills.output());
    }

    public synchronized void add(K key, V value, int partition) throws IOException {
        reporter.progress();
        requireNoFailedSpill();
        requireTypes(key, value);
        if (partition < 0 || partition >= runs.size()) {
            throw new IOException("Illegal partition for " + key + " (" + partition + ")");
        }
        buffer.beginKey();
        toBuffer.key.serialize(key);
        buffer.beginValue();
        toBuffer.value.serialize(value);
        bytes.increment(buffer.endRecord(partition));
        records.increment(1);
        if (buffer.isFull()) {
            spillBuffer();
        }
    }

    /** Returns the length of each partition. */
    public synchronized List<Long> finish() throws IOException {
        requireNoFailedSpill();
        if (!buffer.isEmpty()) {
            spillBuffer();
        }
        List<Long> lengths = runs.stream()
                .map(partition -> partition.stream()
                        .mapToLong(run -> RUN_HEADER_BYTES + run.length())
                        .sum())
                .toList();
        lengths.forEach(reporter.getCounter(TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES)::increment);
        return lengths;
    }

    /** Writes the partitions in order. Call it after {@link #finish}. */
    public synchronized void writeTo(OutputStream out) throws IOException {
        byte[] piece = new byte[Run.PIECE_BYTES];
        for (List<Run> partition : runs) {
            for (Run run : partition) {
                out.write(ByteBuffer.allocate(RUN_HEADER_BYTES)
                        .putLong(run.length())
                        .putInt(run.largestRecord())
                        .array());
                for (long done = 0; done < run.length(); done += piece.length) {
                    int count = (int) Math.min(piece.length, run.length() - done);
                    run.source().readFully(run.offset() + done, piece, 0, count);
                    out.write(piece, 0, count);
                }
            }
        }
    }

    /** The runs in one partition as {@link #writeTo} wrote it. */
    public static List<Run> runsOf(Run.Source partition, long length) throws IOException {
        List<Run> found = new ArrayList<>();
        ByteBuffer header = ByteBuffer.allocate(RUN_HEADER_BYTES);
        for (long at = 0; at < length; at += RUN_HEADER_BYTES + header.getLong(0)) {
            partition.readFully(at, header.array(), 0, RUN_HEADER_BYTES);
            found.add(new Run(partition, at + RUN_HEADER_BYTES, header.getLong(0), header.getInt(Long.BYTES)));
        }
        return found;
    }

    @Override
    public void close() throws IOException {
        spills.close();
    }

    private void spillBuffer() throws IOException {
        try {
            buffer.drain(this::spill, reporter);
        } catch (Throwable e) {
            failedSpill = e;
            throw e;
        }
    }

    private void requireNoFailedSpill() throws IOException {
        if (failedSpill != null) {
            throw new IOException("An earlier spill failed: " + failedSpill, failedSpill);
        }
    }

    private void spill(int partition, RawKeyValueIterator sorted) throws IOException {
        if (combiner == null) {
            spilled.increment(spills.addAll(sorted));
        } else {
            try {
                combiner.combine(sorted, this::addCombined);
            } catch (InterruptedException | ClassNotFoundException e) {
                throw new IOException(e);
            }
        }
        runs.get(partition).add(spills.endRun());
        reporter.progress();
    }

    private void addCombined(K key, V value) throws IOException {
        reporter.progress();
        requireTypes(key, value);
        spills.beginKey();
        toSpill.key.serialize(key);
        spills.beginValue();
        toSpill.value.serialize(value);
        spills.endRecord();
        combined.increment(1);
        spilled.increment(1);
    }

    private void requireTypes(K key, V value) throws IOException {
        if (key.getClass() != keyClass || value.getClass() != valueClass) {
            throw new IOException("Type mismatch in map output: expected %s and %s, received %s and %s"
                    .formatted(
                            keyClass.getName(),
                            valueClass.getName(),
                            key.getClass().getName(),
                            value.getClass().getName()));
        }
    }

    @SuppressWarnings("unchecked") // Safe: requireTypes checks each record's classes.
    private static <T> Serializer<T> open(SerializationFactory factory, Class<?> type, DataOutputStream out)
            throws IOException {
        Serializer<T> serializer = factory.getSerializer((Class<T>) type);
        if (serializer == null) {
            throw new IOException("None of io.serializations can write " + type.getName() + ".");
        }
        serializer.open(out);
        return serializer;
    }
}
