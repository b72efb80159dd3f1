package io.varve.hadoop.job;

import java.io.IOException;
import java.util.Arrays;
import java.util.Set;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobContextImpl;
import org.apache.hadoop.mapred.TaskAttemptContextImpl;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.ReflectionUtils;
import org.jspecify.annotations.Nullable;

/** Calls a job's OutputCommitter, of either API, for the steps that YARN's application master would run. */
public final class Committer {
    private static final Set<Class<?>> FOR_FILES =
            Set.of(FileOutputCommitter.class, org.apache.hadoop.mapred.FileOutputCommitter.class);

    private final JobConf conf;
    private final TaskAttemptContext task;
    private final JobContext job;
    private final OutputCommitter committer;

    public Committer(JobConf conf, TaskAttemptID attempt, Progressable progress) throws IOException {
        this.conf = conf;
        task = new TaskAttemptContextImpl(conf, attempt);
        job = new Context(conf, attempt, progress);
        try {
            boolean newApi = conf.getNumReduceTasks() == 0 ? conf.getUseNewMapper() : conf.getUseNewReducer();
            committer = newApi
                    ? ReflectionUtils.newInstance(task.getOutputFormatClass(), conf)
                            .getOutputCommitter(task)
                    : conf.getOutputCommitter();
        } catch (ClassNotFoundException | InterruptedException e) {
            throw new IOException(e);
        }
    }

    public void setUpJob() throws IOException {
        committer.setupJob(job);
    }

    public void abortTask() throws IOException {
        committer.abortTask(task);
    }

    public void commitJob() throws IOException {
        committer.commitJob(job);
    }

    /**
     * Whether commitJob can be repeated. FileOutputCommitter's can, even where it reports otherwise, unless a subclass
     * has added steps.
     */
    public boolean canCommitAgain() throws IOException {
        Class<?> type = committer.getClass();
        while (type != null && !FOR_FILES.contains(type) && !addsToCommit(type)) {
            type = type.getSuperclass();
        }
        return (type != null && FOR_FILES.contains(type)) || committer.isCommitJobRepeatable(job);
    }

    /**
     * FileOutputCommitter just renames whatever is still pending, so a repeat only needs its last steps undone:
     * _SUCCESS and the deletion of the pending folder.
     */
    public void prepareToCommitAgain() throws IOException {
        Path output = output();
        if (output != null && FOR_FILES.stream().anyMatch(type -> type.isInstance(committer))) {
            FileSystem fs = output.getFileSystem(conf);
            fs.delete(new Path(output, FileOutputCommitter.SUCCEEDED_FILE_NAME), false);
            fs.mkdirs(FileOutputCommitter.getJobAttemptPath(job, output));
        }
    }

    /** Also removes an empty output folder that the job created, which would make a rerun fail. */
    public void abortJob(JobStatus.State state, boolean madeOutput) throws IOException {
        committer.abortJob(job, state);
        Path output = output();
        if (madeOutput && output != null && output.getFileSystem(conf).exists(output)) {
            FileSystem fs = output.getFileSystem(conf);
            if (!fs.listStatusIterator(output).hasNext()) {
                fs.delete(output, false);
            }
        }
    }

    public @Nullable Path output() {
        return FileOutputFormat.getOutputPath(job);
    }

    private static boolean addsToCommit(Class<?> type) {
        return Arrays.stream(type.getDeclaredMethods())
                .anyMatch(method -> method.getName().matches("commitJob|commitJobInternal|cleanupJob"));
    }

    /** Old-API committers call getProgressible(), and new-API ones test whether the context is itself Progressable. */
    private static final class Context extends JobContextImpl implements Progressable {
        Context(JobConf conf, TaskAttemptID attempt, Progressable progress) {
            super(conf, attempt.getJobID(), progress);
        }

        @Override
        public void progress() {
            getProgressible().progress();
        }
    }
}
