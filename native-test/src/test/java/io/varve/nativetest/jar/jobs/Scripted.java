package io.varve.nativetest.jar.jobs;

import io.varve.meta.namespace.Context;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Arguments: IN OUT. Each line of input tells a map what to do, and the map emits what it saw. The committer logs each
 * of its steps to the local file {@code -Dsteps}, and pauses in a step for as long as the file STEPS.STEP exists.
 * With {@code -Dreport=true} the driver prints what Hadoop's client tells it of the tasks. {@code -Das} names a user
 * for {@code doAs}.
 */
public final class Scripted {
    private Scripted() {}

    public static void main(String[] given) throws Exception {
        GenericOptionsParser line = new GenericOptionsParser(new Configuration(), given);
        String other = line.getConfiguration().get("as");
        UserGroupInformation self = UserGroupInformation.getCurrentUser();
        PrivilegedExceptionAction<Boolean> run = () -> run(line);
        System.exit((other == null ? self : UserGroupInformation.createProxyUser(other, self)).doAs(run) ? 0 : 1);
    }

    private static boolean run(GenericOptionsParser line) throws Exception {
        Job job = Job.getInstance(line.getConfiguration(), "scripted");
        job.setJarByClass(Scripted.class);
        FileInputFormat.addInputPath(job, new Path(line.getRemainingArgs()[0]));
        FileOutputFormat.setOutputPath(job, new Path(line.getRemainingArgs()[1]));
        job.setMapperClass(Obeying.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(Text.class);
        job.setOutputFormatClass(job.getConfiguration().get("steps") == null ? TextOutputFormat.class : Noting.class);
        boolean succeeded = job.waitForCompletion(false);
        if (job.getConfiguration().getBoolean("report", false)) {
            report(job);
        }
        return succeeded;
    }

    private static void report(Job job) throws IOException, InterruptedException {
        for (TaskType type : List.of(TaskType.MAP, TaskType.REDUCE)) {
            for (TaskReport task : job.getTaskReports(type)) {
                System.out.printf(
                        "%s %s timed=%b read=%d failures=%d%n",
                        type,
                        task.getCurrentStatus(),
                        task.getStartTime() >= job.getStartTime() && task.getFinishTime() > task.getStartTime(),
                        task.getTaskCounters()
                                .findCounter(TaskCounter.MAP_INPUT_RECORDS)
                                .getValue(),
                        task.getDiagnostics().length);
            }
        }
        // These events have the old API's ids, as Hive's do.
        for (TaskCompletionEvent event : job.getTaskCompletionEvents(0)) {
            System.out.println(
                    event.getTaskAttemptId().toString().replaceFirst(".*_0001_", "") + " " + event.getStatus());
            for (String text : job.getTaskDiagnostics(event.getTaskAttemptId())) {
                text.lines().limit(2).forEach(System.out::println);
            }
        }
        System.out.println("written="
                + job.getCounters()
                        .findCounter("FileSystemCounters", "HDFS_BYTES_WRITTEN")
                        .getValue());
    }

    private static void waitWhile(String file) throws InterruptedException {
        while (Files.exists(java.nio.file.Path.of(file))) {
            Thread.sleep(50);
        }
    }

    public static final class Obeying extends Mapper<LongWritable, Text, Text, Text> {
        private static int tasksSeen;

        @Override
        protected void setup(Context context) {
            tasksSeen++;
        }

        @Override
        protected void map(LongWritable offset, Text line, Context context) throws IOException, InterruptedException {
            String[] words = line.toString().split(" ", 2);
            String argument = words[words.length - 1];
            String seen = switch (words[0]) {
                case "statics" -> Integer.toString(tasksSeen);
                case "jvm" -> System.getProperty("user.dir");
                case "shell" -> shell(argument);
                case "attempt" -> Integer.toString(context.getTaskAttemptID().getId());
                case "default-fs" ->
                    FileSystem.getDefaultUri(new Configuration()).toString();
                case "owner" ->
                    FileSystem.get(new Configuration())
                            .getFileStatus(new Path(argument))
                            .getOwner();
                case "system-class" -> systemClass();
                case "source" -> sourceOf(argument);
                case "wait" -> {
                    waitWhile(argument);
                    yield "";
                }
                case "throw" -> {
                    System.out.println("about to fail");
                    throw new IllegalStateException(argument);
                }
                case "exit" -> {
                    System.exit(0);
                    yield "";
                }
                case "values" -> {
                    Text value = new Text(new byte[1 << 20]);
                    for (int i = 0; i < Integer.parseInt(argument); i++) {
                        context.write(new Text("one key"), value);
                    }
                    yield "";
                }
                default -> "";
            };
            context.write(new Text(words[0]), new Text(seen.isEmpty() ? argument : seen));
        }

        private static String shell(String command) throws IOException {
            Process process = new ProcessBuilder("bash", "-c", command).start();
            return new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8)
                    .strip()
                    .replace('\n', ' ');
        }

        /** The jar from which the job's own code gets that class. */
        private static String sourceOf(String name) throws IOException {
            try {
                return Class.forName(name)
                        .getProtectionDomain()
                        .getCodeSource()
                        .getLocation()
                        .getPath();
            } catch (ClassNotFoundException e) {
                throw new IOException(e);
            }
        }

        /** Some of Hadoop's own classes look for a job's classes in this way. */
        private static String systemClass() throws IOException {
            try {
                return Class.forName(OldApi.class.getName(), false, Job.class.getClassLoader())
                        .asSubclass(OldApi.class)
                        .getSimpleName();
            } catch (ClassNotFoundException e) {
                throw new IOException(e);
            }
        }
    }

    public static final class Noting extends TextOutputFormat<Text, Text> {
        @Override
        public synchronized OutputCommitter getOutputCommitter(TaskAttemptContext task) throws IOException {
            return new FileOutputCommitter(getOutputPath(task), task) {
                @Override
                public void setupJob(JobContext job) throws IOException {
                    super.setupJob(job);
                    note(job, "setupJob");
                }

                @Override
                public void commitTask(TaskAttemptContext attempt) throws IOException {
                    super.commitTask(attempt);
                    note(attempt, "commitTask");
                }

                @Override
                public boolean isCommitJobRepeatable(JobContext job) {
                    return job.getConfiguration().getBoolean("repeatable", false);
                }

                @Override
                public void commitJob(JobContext job) throws IOException {
                    if (job.getConfiguration().getBoolean("note.start", false)) {
                        note(job, "start");
                    }
                    super.commitJob(job);
                    note(job, "commitJob");
                }

                @Override
                public void abortJob(JobContext job, JobStatus.State state) throws IOException {
                    super.abortJob(job, state);
                    note(job, "abortJob-" + state);
                }
            };
        }

        private static void note(JobContext job, String step) throws IOException {
            String file = job.getConfiguration().get("steps");
            if (file != null) {
                Files.writeString(java.nio.file.Path.of(file + ".folder"), System.getProperty("user.dir"));
                Object uid = Files.getAttribute(java.nio.file.Path.of("/proc/self"), "unix:uid");
                Files.writeString(
                        java.nio.file.Path.of(file),
                        step + " " + uid + "\n",
                        StandardOpenOption.CREATE,
                        StandardOpenOption.APPEND);
                try {
                    waitWhile(file + "." + step);
                } catch (InterruptedException e) {
                    throw new IOException(e);
                }
            }
        }
    }
}
