package io.varve.hadoop.job;

import com.google.common.collect.ImmutableBiMap;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;

/** Converts between Hadoop's counters and Varve's flat ones, which are named {@code GROUP:NAME}. */
public final class CounterNames {
    /**
     * Hadoop's built-in groups get short names, and their zero counters are dropped, since the scheduler keeps counters
     * for every task.
     */
    private static final ImmutableBiMap<String, String> SHORT = ImmutableBiMap.of(
            TaskCounter.class.getName(), "task",
            FileSystemCounter.class.getName(), "fs",
            FileInputFormatCounter.class.getName(), "input",
            FileOutputFormatCounter.class.getName(), "output");

    private static final String ESCAPE = "%";
    private static final String OF_VARVE = "fs:VARVE_";

    private CounterNames() {}

    public static Map<String, Long> flatten(Counters counters) {
        Map<String, Long> flat = new HashMap<>();
        for (Counters.Group group : counters) {
            String own = SHORT.get(group.getName());
            String prefix = own != null ? own : escaped(group.getName());
            for (Counters.Counter counter : group) {
                if (own == null || counter.getValue() != 0) {
                    flat.put(prefix + ":" + counter.getName(), counter.getValue());
                }
            }
        }
        return flat;
    }

    /**
     * Leaves out Varve's built-in counters, which have no group. What was counted for {@code varve://} is added to the
     * counters of HDFS as well, since Hive, Pig and Sqoop look only at those.
     */
    public static org.apache.hadoop.mapreduce.Counters restore(Map<String, Long> flat) {
        org.apache.hadoop.mapreduce.Counters counters = new org.apache.hadoop.mapreduce.Counters();
        flat.forEach((name, value) -> {
            int colon = name.indexOf(':');
            if (colon >= 0) {
                String group = name.substring(0, colon);
                counters.findCounter(SHORT.inverse().getOrDefault(group, unescaped(group)), name.substring(colon + 1))
                        .increment(value);
            }
            if (name.startsWith(OF_VARVE)) {
                counters.findCounter(FileSystemCounter.class.getName(), "HDFS_" + name.substring(OF_VARVE.length()))
                        .increment(value);
            }
        });
        return counters;
    }

    /** Escapes a user's group name. One that equals a short name gets a trailing %, to tell the two apart. */
    private static String escaped(String group) {
        return SHORT.containsValue(group)
                ? group + ESCAPE
                : group.replace(ESCAPE, "%25").replace(":", "%3A");
    }

    private static String unescaped(String group) {
        return group.replaceFirst(ESCAPE + "$", "").replace("%3A", ":").replace("%25", ESCAPE);
    }
}
