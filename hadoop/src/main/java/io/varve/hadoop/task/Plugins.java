package io.varve.hadoop.task;

import io.varve.hadoop.sort.MapSorter;
import io.varve.hadoop.sort.Run;
import io.varve.hadoop.sort.RunMerger;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.yarn.util.ResourceCalculatorProcessTree;

/** The plugins that connect Hadoop's MapTask and ReduceTask to Varve's sort and shuffle. */
@SuppressWarnings("NullAway.Init") // Hadoop instantiates each, and then calls init.
final class Plugins {
    private Plugins() {}

    static void install(JobConf conf) {
        conf.set(MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, Collector.class.getName());
        conf.set(MRConfig.SHUFFLE_CONSUMER_PLUGIN, Shuffle.class.getName());
        conf.set(MRConfig.RESOURCE_CALCULATOR_PROCESS_TREE, CpuTime.class.getName());
    }

    static final class Collector<K, V> implements MapOutputCollector<K, V> {
        private MapSorter<K, V> sorter;
        private boolean flushed;

        @Override
        public void init(MapOutputCollector.Context context) throws IOException, ClassNotFoundException {
            sorter = new MapSorter<>(context);
        }

        @Override
        public void collect(K key, V value, int partition) throws IOException {
            sorter.add(key, value, partition);
        }

        /** Hadoop calls this a second time after a failure. */
        @Override
        public void flush() throws IOException {
            if (!flushed) {
                flushed = true;
                DaemonPipe.handOver(sorter);
            }
        }

        @Override
        public void close() throws IOException {
            sorter.close();
        }
    }

    static final class Shuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
        private static final int HEAP_DIVISOR = 4;

        private ShuffleConsumerPlugin.Context<K, V> context;
        private RunMerger merger;

        @Override
        public void init(ShuffleConsumerPlugin.Context<K, V> given) {
            context = given;
        }

        @Override
        public RawKeyValueIterator run() throws IOException {
            List<Long> lengths = DaemonPipe.shuffle();
            List<Run> runs = new ArrayList<>();
            for (int i = 0; i < lengths.size(); i++) {
                int part = i;
                runs.addAll(MapSorter.runsOf(
                        (offset, target, at, length) -> DaemonPipe.read(part, offset, target, at, length),
                        lengths.get(i)));
                context.getReduceShuffleBytes().increment(lengths.get(i));
            }
            context.getShuffledMapsCounter().increment(context.getJobConf().getNumMapTasks());
            context.getCopyPhase().complete();
            merger = RunMerger.of(
                    runs,
                    context.getJobConf().getOutputKeyComparator(),
                    Runtime.getRuntime().maxMemory() / HEAP_DIVISOR,
                    context.getReporter());
            return merger;
        }

        @Override
        public void close() {
            try {
                merger.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** Measures only the JVM's CPU time. Hadoop's monitor reads all of /proc each second, and memory means little in a reused JVM. */
    public static final class CpuTime extends ResourceCalculatorProcessTree {
        public CpuTime(String root) {
            super(root);
        }

        @Override
        public void updateProcessTree() {}

        @Override
        public long getCumulativeCpuTime() {
            return ProcessHandle.current()
                    .info()
                    .totalCpuDuration()
                    .map(Duration::toMillis)
                    .orElse((long) UNAVAILABLE);
        }

        @Override
        public String getProcessTreeDump() {
            return "";
        }

        @Override
        public boolean checkPidPgrpidForMatch() {
            return true;
        }
    }
}
