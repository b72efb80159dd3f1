package io.varve.nativetest.jar.jobs;

import java.io.IOException;
import java.nio.file.Files;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableComparable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.mapred.FileInputFormat;
import org.apache.hadoop.mapred.FileOutputFormat;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapReduceBase;
import org.apache.hadoop.mapred.Mapper;
import org.apache.hadoop.mapred.OutputCollector;
import org.apache.hadoop.mapred.Partitioner;
import org.apache.hadoop.mapred.Reducer;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Arguments: IN OUT. Counts words with the old mapred API, except those in the cached file {@code stop} and the cached
 * archive {@code more}. Words from "n" on go to the second part, keys are in descending order, and words with the same
 * initial are grouped.
 */
public final class OldApi {
    private OldApi() {}

    public static void main(String[] given) throws IOException {
        GenericOptionsParser line = new GenericOptionsParser(new Configuration(), given);
        JobConf job = new JobConf(line.getConfiguration(), OldApi.class);
        FileInputFormat.addInputPath(job, new Path(line.getRemainingArgs()[0]));
        FileOutputFormat.setOutputPath(job, new Path(line.getRemainingArgs()[1]));
        job.setMapperClass(Words.class);
        job.setCombinerClass(Sum.class);
        job.setPartitionerClass(Halves.class);
        job.setOutputKeyComparatorClass(Falling.class);
        job.setOutputValueGroupingComparator(ByInitial.class);
        job.setReducerClass(Sum.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(LongWritable.class);
        job.setNumReduceTasks(2);
        job.setNumMapTasks(1);
        System.out.println(JobClient.runJob(job)
                .getCounters()
                .findCounter("my:words", "stopped")
                .getValue());
    }

    public static final class Words extends MapReduceBase implements Mapper<LongWritable, Text, Text, LongWritable> {
        @Override
        public void map(LongWritable offset, Text line, OutputCollector<Text, LongWritable> out, Reporter reporter)
                throws IOException {
            String stop = Files.readString(java.nio.file.Path.of("stop"))
                    + Files.readString(java.nio.file.Path.of("more/inner/stop"));
            for (String word : line.toString().split(" ", -1)) {
                if (stop.lines().anyMatch(word::equals)) {
                    reporter.incrCounter("my:words", "stopped", 1);
                } else {
                    out.collect(new Text(word), new LongWritable(1));
                }
            }
        }
    }

    public static final class Sum extends MapReduceBase implements Reducer<Text, LongWritable, Text, LongWritable> {
        @Override
        public void reduce(
                Text word, Iterator<LongWritable> counts, OutputCollector<Text, LongWritable> out, Reporter reporter)
                throws IOException {
            long sum = 0;
            while (counts.hasNext()) {
                sum += counts.next().get();
            }
            out.collect(word, new LongWritable(sum));
        }
    }

    public static final class Halves extends MapReduceBase implements Partitioner<Text, LongWritable> {
        @Override
        public int getPartition(Text word, LongWritable count, int partitions) {
            return word.charAt(0) < 'n' ? 0 : 1;
        }
    }

    public static final class Falling extends Text.Comparator {
        @Override
        public int compare(byte[] one, int oneAt, int oneLength, byte[] other, int otherAt, int otherLength) {
            return super.compare(other, otherAt, otherLength, one, oneAt, oneLength);
        }
    }

    public static final class ByInitial extends WritableComparator {
        public ByInitial() {
            super(Text.class, true);
        }

        @Override
        @SuppressWarnings("rawtypes")
        public int compare(WritableComparable one, WritableComparable other) {
            return Integer.compare(((Text) one).charAt(0), ((Text) other).charAt(0));
        }
    }
}
