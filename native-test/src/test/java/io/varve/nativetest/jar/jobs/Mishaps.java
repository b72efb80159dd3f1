package io.varve.nativetest.jar.jobs;

import java.io.IOException;
import java.util.Iterator;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.lib.MultithreadedMapRunner;

/** Arguments: IN OUT THREADS. Copies lines, and fails in the way that a line names. */
public final class Mishaps {
    private Mishaps() {}

    public static void main(String[] given) throws IOException {
        JobConf job = new JobConf(Mishaps.class);
        FileInputFormat.addInputPath(job, new Path(given[0]));
        FileOutputFormat.setOutputPath(job, new Path(given[1]));
        job.setMapperClass(Copy.class);
        if (!given[2].equals("1")) {
            job.setMapRunnerClass(MultithreadedMapRunner.class);
        }
        job.setCombinerClass(FailsOnce.class);
        job.setNumMapTasks(1);
        job.setMaxMapAttempts(1);
        job.setInt("mapreduce.task.io.sort.mb", 1);
        job.setInt("mapreduce.task.timeout", 20_000);
        JobClient.runJob(job);
    }

    public static final class Copy extends MapReduceBase implements Mapper<LongWritable, Text, LongWritable, Text> {
        @Override
        public void map(LongWritable offset, Text line, OutputCollector<LongWritable, Text> out, Reporter reporter) {
            try {
                switch (line.toString()) {
                    case "error" -> throw new AssertionError("in the mapper");
                    case "error in a thread" -> {
                        Thread helper = new Thread(() -> {
                            throw new AssertionError("in a thread");
                        });
                        helper.start();
                        helper.join();
                    }
                    case "throwable" -> {
                        new Thread(() -> LockSupport.parkNanos(Long.MAX_VALUE)).start();
                        Mishaps.<RuntimeException>throwUnchecked(new Throwable("neither exception nor error"));
                    }
                    default -> out.collect(offset, line);
                }
            } catch (IOException | InterruptedException e) {
                reporter.incrCounter("lines", "bad", 1);
            }
        }
    }

    public static final class FailsOnce extends MapReduceBase
            implements Reducer<LongWritable, Text, LongWritable, Text> {
        private static boolean failed;

        @Override
        public void reduce(
                LongWritable offset, Iterator<Text> lines, OutputCollector<LongWritable, Text> out, Reporter reporter)
                throws IOException {
            Text line = lines.next();
            if (line.toString().equals("failed spill") && !failed) {
                failed = true;
                throw new IOException("in the combiner");
            }
            out.collect(offset, line);
        }
    }

    @SuppressWarnings("unchecked") // As Scala and Kotlin can.
    private static <T extends Throwable> void throwUnchecked(Throwable thrown) throws T {
        throw (T) thrown;
    }
}
