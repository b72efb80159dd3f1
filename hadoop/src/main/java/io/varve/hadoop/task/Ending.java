package io.varve.hadoop.task;

import io.varve.compute.jvm.JobEndings;
import io.varve.compute.task.HopelessTask;
import io.varve.compute.wire.HadoopJob;
import io.varve.compute.wire.TaskProgress;
import io.varve.hadoop.job.Committer;
import io.varve.hadoop.job.OutputFolder;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.JobStatus;

/** Commits or aborts a job, once, however often it is asked to. The caller holds the job's lock. */
final class Ending {
    private final Ledger ledger;
    private final HadoopJob job;
    private final OutputFolder output;
    private final Committer committer;

    Ending(Ledger ledger, HadoopJob job, OutputFolder output, JobConf conf, TaskAttemptID standIn) throws IOException {
        this.ledger = ledger;
        this.job = job;
        this.output = output;
        committer = new Committer(conf, standIn, Ending::progress);
    }

    void run() throws IOException {
        if (ledger.has(Ledger.COMMITTED)) {
            Daemon.progress(TaskProgress.newBuilder().putCounters(JobEndings.FOUND_COMMITTED, 1));
        } else if (job.getEnding() == HadoopJob.Ending.COMMIT) {
            commit();
        } else {
            abort();
        }
    }

    /** If it fails for good, the scheduler orders an abort. */
    private void commit() throws IOException {
        boolean again = ledger.has(Ledger.ENDING);
        output.requireAsSetUp(job, !again);
        if (again) {
            if (ledger.has(Ledger.ABORTED) || !committer.canCommitAgain()) {
                throw new HopelessTask("It was cut short, and the job's OutputCommitter cannot repeat it.");
            }
            committer.prepareToCommitAgain();
        }
        ledger.add(Ledger.ENDING);
        try {
            committer.commitJob();
        } catch (Throwable e) {
            if (committer.canCommitAgain()) {
                requireNothingRemoved(again);
                throw e;
            }
            e.printStackTrace();
            throw new HopelessTask(e.toString());
        }
        ledger.add(Ledger.COMMITTED);
    }

    /** Another try could not tell parts that were deleted from parts that this one has moved. */
    private void requireNothingRemoved(boolean again) throws IOException {
        try {
            output.requireAsSetUp(job, !again);
        } catch (HopelessTask removed) {
            ledger.add(Ledger.ABORTED);
            throw removed;
        }
    }

    private void abort() throws IOException {
        // First, so that nobody commits what is left.
        ledger.add(Ledger.ABORTED);
        ledger.add(Ledger.ENDING);
        // A folder that has taken the output's place may be another job's.
        if (output.isAsSetUp(job) || !output.exists()) {
            committer.abortJob(
                    job.getEnding() == HadoopJob.Ending.ABORT_KILLED ? JobStatus.State.KILLED : JobStatus.State.FAILED,
                    job.getMadeOutput());
        }
    }

    private static void progress() {
        try {
            Daemon.progress(TaskProgress.newBuilder());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
