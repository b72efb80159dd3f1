package io.varve.hadoop.task;

import io.varve.compute.task.HopelessTask;
import io.varve.compute.wire.HadoopJob;
import io.varve.compute.wire.TaskProgress;
import io.varve.hadoop.job.Committer;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.JobStatus;

/** Commits or aborts a job, once, however often it is asked to. The caller holds the job's lock. */
final class Ending {
    private final Ledger ledger;
    private final HadoopJob job;
    private final Committer committer;

    Ending(Ledger ledger, HadoopJob job, JobConf conf, TaskAttemptID standIn) throws IOException {
        this.ledger = ledger;
        this.job = job;
        committer = new Committer(conf, standIn, Ending::progress);
    }

    void run() throws IOException {
        if (ledger.has(Ledger.COMMITTED)) {
            return;
        }
        boolean first = ledger.add(Ledger.ENDING);
        if (job.getEnding() != HadoopJob.Ending.COMMIT) {
            abort(job.getEnding() == HadoopJob.Ending.ABORT_KILLED ? JobStatus.State.KILLED : JobStatus.State.FAILED);
            return;
        }
        try {
            if (!first && (ledger.has(Ledger.ABORTED) || !committer.prepareToCommitAgain())) {
                throw new HopelessTask("It was cut short, and the job's OutputCommitter cannot repeat it.");
            }
            committer.commitJob();
        } catch (IOException | RuntimeException | Error e) {
            try {
                abort(JobStatus.State.FAILED);
            } catch (IOException | RuntimeException also) {
                e.addSuppressed(also);
            }
            e.printStackTrace();
            throw e instanceof HopelessTask hopeless ? hopeless : new HopelessTask(e.toString());
        }
        ledger.add(Ledger.COMMITTED);
    }

    private void abort(JobStatus.State state) throws IOException {
        // First, so that nobody commits what is left.
        ledger.add(Ledger.ABORTED);
        committer.abortJob(state, job.getMadeOutput());
    }

    private static void progress() {
        try {
            Daemon.progress(TaskProgress.newBuilder());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
