package io.varve.hadoop.task;

import io.varve.compute.job.Counters;
import io.varve.compute.job.NonRetryableException;
import io.varve.compute.wire.HadoopJob;
import io.varve.compute.wire.TaskProgress;
import io.varve.hadoop.job.Committer;
import io.varve.hadoop.job.OutputFolder;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.JobStatus;

/** Commits or aborts a job. It takes effect once, however often it is run. The caller holds the job's lock. */
final class JobCommit {
    private final CommitMarkers markers;
    private final HadoopJob job;
    private final OutputFolder output;
    private final Committer committer;

    JobCommit(CommitMarkers markers, HadoopJob job, OutputFolder output, JobConf conf, TaskAttemptID standIn)
            throws IOException {
        this.markers = markers;
        this.job = job;
        this.output = output;
        committer = new Committer(conf, standIn, JobCommit::progress);
    }

    void run() throws IOException {
        if (markers.has(CommitMarkers.COMMITTED)) {
            DaemonPipe.progress(TaskProgress.newBuilder().putCounters(Counters.FOUND_COMMITTED, 1));
        } else if (job.getEnding() == HadoopJob.Ending.COMMIT) {
            commit();
        } else {
            abort();
        }
    }

    /** If the commit fails in all its attempts, the scheduler orders an abort. */
    private void commit() throws IOException {
        boolean again = markers.has(CommitMarkers.ENDING);
        output.requireAsSetUp(job, !again);
        if (again) {
            if (markers.has(CommitMarkers.ABORTED) || !committer.canCommitAgain()) {
                throw new NonRetryableException("It was cut short, and the job's OutputCommitter cannot repeat it.");
            }
            committer.prepareToCommitAgain();
        }
        markers.add(CommitMarkers.ENDING);
        try {
            committer.commitJob();
        } catch (Throwable e) {
            if (committer.canCommitAgain()) {
                requireNothingRemoved(again);
                throw e;
            }
            e.printStackTrace();
            throw new NonRetryableException(e.toString());
        }
        markers.add(CommitMarkers.COMMITTED);
    }

    /**
     * Fails the job for good if its output was removed, since a retry could not tell deleted parts from those already
     * moved.
     */
    private void requireNothingRemoved(boolean again) throws IOException {
        try {
            output.requireAsSetUp(job, !again);
        } catch (NonRetryableException removed) {
            markers.add(CommitMarkers.ABORTED);
            throw removed;
        }
    }

    private void abort() throws IOException {
        // Mark it first, so that no later attempt commits a partly deleted output.
        markers.add(CommitMarkers.ABORTED);
        markers.add(CommitMarkers.ENDING);
        // Leave a replaced output folder alone, since it may be another job's.
        if (output.isAsSetUp(job) || !output.exists()) {
            committer.abortJob(
                    job.getEnding() == HadoopJob.Ending.ABORT_KILLED ? JobStatus.State.KILLED : JobStatus.State.FAILED,
                    job.getMadeOutput());
        }
    }

    private static void progress() {
        try {
            DaemonPipe.progress(TaskProgress.newBuilder());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
