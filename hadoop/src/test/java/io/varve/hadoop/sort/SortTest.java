package io.varve.hadoop.sort;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;

class SortTest {
    private static final int PARTITIONS = 3;

    private record Entry<K>(int partition, K key, BytesWritable value) {}

    @Property(tries = 40, seed = "1")
    void recordsComeOutInTheStableOrderOfTheirKeys(@ForAll long seed, @ForAll boolean chaining) throws IOException {
        Random random = new Random(seed);
        check(random, chaining, any -> new Text(alike(any)));
        check(random, chaining, any -> new BytesWritable(alike(any)));
        check(random, chaining, any -> new IntWritable(any.nextInt() >> any.nextInt(Integer.SIZE)));
        check(random, chaining, any -> new LongWritable(any.nextLong() >> any.nextInt(Long.SIZE)));
        check(random, chaining, any -> new DoubleWritable(any.nextInt(100) - 50));
    }

    @Example
    void runsOfLargeRecordsAreMergedAFewAtATime() {
        Run large = new Run((offset, target, at, length) -> {}, 0, 100 << 20, 5 << 20);

        assertThat(RunMerger.groups(Collections.nCopies(200, large), 50 << 20))
                .hasSize(20)
                .allMatch(group -> group.size() == 10);
    }

    @Example
    void aMergeThatHasFailedDoesNotGoOnWithoutARecord() throws IOException {
        AtomicBoolean failing = new AtomicBoolean();
        Text.Comparator comparator = new Text.Comparator() {
            @Override
            public int compare(byte[] one, int oneAt, int oneLength, byte[] other, int otherAt, int otherLength) {
                if (failing.getAndSet(false)) {
                    throw new IllegalStateException("once");
                }
                return 0;
            }
        };
        // Zeros are records with an empty key and value.
        Run run = new Run((offset, target, at, length) -> {}, 0, 3L * Run.HEADER_BYTES, Run.HEADER_BYTES);
        RunMerger merger = RunMerger.of(List.of(run, run), comparator, Long.MAX_VALUE, () -> {});
        assertThat(merger.next()).isTrue();

        failing.set(true);
        assertThatThrownBy(merger::next).hasMessage("once");
        assertThatThrownBy(merger::next).hasMessageContaining("once");
    }

    /** Keys that share long beginnings, end in zeros, and have lengths on both sides of a varint's first byte. */
    private static byte[] alike(Random random) {
        byte[] bytes = new byte[random.nextInt(10) == 0 ? 120 + random.nextInt(20) : random.nextInt(20)];
        for (int i = Math.max(0, bytes.length - 3); i < bytes.length; i++) {
            bytes[i] = (byte) (random.nextInt(3) - 1);
        }
        return bytes;
    }

    @SuppressWarnings("unchecked")
    private static <K extends WritableComparable<?>> void check(
            Random random, boolean chaining, Function<Random, K> keys) throws IOException {
        WritableComparator comparator =
                WritableComparator.get(keys.apply(random).getClass());
        RecordBuffer buffer = new RecordBuffer(new KeyOrder(comparator), 1 << (12 + random.nextInt(9)), chaining);
        DataOutputStream out = buffer.output();
        List<Entry<K>> given = new ArrayList<>();
        List<Entry<K>> sorted = new ArrayList<>();
        List<List<Run>> runs = List.of(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        try (SpillFile file = new SpillFile()) {
            for (int left = random.nextInt(3000); left >= 0; left--) {
                byte[] value = new byte[random.nextInt(2000) == 0 ? 3 * Run.PIECE_BYTES : random.nextInt(3)];
                random.nextBytes(value);
                Entry<K> entry = new Entry<>(random.nextInt(PARTITIONS), keys.apply(random), new BytesWritable(value));
                given.add(entry);
                buffer.beginKey();
                entry.key().write(out);
                buffer.beginValue();
                entry.value().write(out);
                buffer.endRecord(entry.partition());
                if (buffer.isFull() || left == 0) {
                    buffer.drain(
                            (partition, records) -> {
                                file.addAll(records);
                                runs.get(partition).add(file.endRun());
                            },
                            () -> {});
                }
            }
            for (int partition = 0; partition < PARTITIONS; partition++) {
                long memory = (long) Run.PIECE_BYTES * random.nextInt(20);
                RunMerger merger = RunMerger.of(runs.get(partition), comparator, memory, () -> {});
                while (merger.next()) {
                    Entry<K> entry = new Entry<>(partition, keys.apply(random), new BytesWritable());
                    entry.key().readFields(merger.getKey());
                    entry.value().readFields(merger.getValue());
                    sorted.add(entry);
                }
                merger.close();
            }
        }
        given.sort(Comparator.<Entry<K>>comparingInt(Entry::partition)
                .thenComparing(Entry::key, (one, other) -> ((Comparable<K>) one).compareTo(other)));
        assertThat(sorted).isEqualTo(given);
    }
}
