package io.varve.hadoop.job;

import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;

/** Hadoop's counters among Varve's, where they are called {@code GROUP:NAME}. */
public final class CounterNames {
    private CounterNames() {}

    public static Map<String, Long> flatten(Counters counters) {
        Map<String, Long> flat = new HashMap<>();
        for (Counters.Group group : counters) {
            // A JVM remembers every file system that an earlier task used.
            boolean keepZeros = !group.getName().equals(FileSystemCounter.class.getName());
            String prefix = group.getName().replace("%", "%25").replace(":", "%3A") + ":";
            for (Counters.Counter counter : group) {
                if (keepZeros || counter.getValue() != 0) {
                    flat.put(prefix + counter.getName(), counter.getValue());
                }
            }
        }
        return flat;
    }

    /** Leaves out Varve's own. */
    public static org.apache.hadoop.mapreduce.Counters restore(Map<String, Long> flat) {
        org.apache.hadoop.mapreduce.Counters counters = new org.apache.hadoop.mapreduce.Counters();
        flat.forEach((name, value) -> {
            int colon = name.indexOf(':');
            if (colon >= 0) {
                String group = name.substring(0, colon).replace("%3A", ":").replace("%25", "%");
                counters.findCounter(group, name.substring(colon + 1)).setValue(value);
            }
        });
        return counters;
    }
}
