package io.varve.hadoop.job;

import java.io.IOException;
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

/** A job's OutputCommitter, of either API, for the steps that Hadoop's tasks do not take themselves. */
public final class Committer {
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

    /** Returns whether that has made the output folder. */
    public boolean setUpJob() throws IOException {
        boolean existed = outputExists();
        committer.setupJob(job);
        return !existed && outputExists();
    }

    public void abortTask() throws IOException {
        committer.abortTask(task);
    }

    public void commitJob() throws IOException {
        committer.commitJob(job);
    }

    /** After a commit that was cut short. Returns false if this committer cannot go on from there. */
    public boolean prepareToCommitAgain() throws IOException {
        if (committer.isCommitJobRepeatable(job)) {
            return true;
        }
        Path output = output();
        if (output == null
                || !(committer instanceof FileOutputCommitter
                        || committer instanceof org.apache.hadoop.mapred.FileOutputCommitter)) {
            return false;
        }
        // It renames whatever is still pending, and trips only over what its last steps have done.
        FileSystem fs = output.getFileSystem(conf);
        fs.delete(new Path(output, FileOutputCommitter.SUCCEEDED_FILE_NAME), false);
        return fs.mkdirs(FileOutputCommitter.getJobAttemptPath(job, output));
    }

    /** An empty folder that the job made would only keep it from being run again. */
    public void abortJob(JobStatus.State state, boolean madeOutput) throws IOException {
        committer.abortJob(job, state);
        Path output = output();
        if (madeOutput && output != null && outputExists()) {
            FileSystem fs = output.getFileSystem(conf);
            if (!fs.listStatusIterator(output).hasNext()) {
                fs.delete(output, false);
            }
        }
    }

    public @Nullable Path output() {
        return FileOutputFormat.getOutputPath(job);
    }

    private boolean outputExists() throws IOException {
        Path output = output();
        return output != null && output.getFileSystem(conf).exists(output);
    }

    /** Committers of the old API ask it for a Progressable, and those of the new one see whether it is one. */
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
