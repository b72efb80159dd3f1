package io.varve.compute.jvm;

import io.varve.compute.job.JobLimits;
import io.varve.compute.schedule.Job;
import io.varve.compute.schedule.Scheduler;
import io.varve.compute.wire.AttemptLog;
import io.varve.compute.wire.HadoopJob;
import io.varve.compute.wire.JobPlan;
import io.varve.compute.wire.JobRecord;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.JobStatus;
import io.varve.compute.wire.Split;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;

/**
 * Has Hadoop jobs committed or aborted once their tasks are over. That is the user's code, so it is scheduled as a job
 * of one task, which is retried and adopted like any other. Belongs to the scheduler's thread.
 */
public final class JobEndings {
    /** The counter by which an abort says that it has come too late. */
    public static final String FOUND_COMMITTED = "ending:found-committed";

    /** How long an abort is safe from those who keep asking for its job to be killed. */
    private static final Duration ABORT_GRACE = Duration.ofSeconds(30);

    private final Scheduler scheduler;
    private final Executor later;
    private final BiConsumer<JobSpec, JobRecord> onSettled;
    private final Map<String, UnderWay> byJob = new HashMap<>();

    private record UnderWay(JobSpec job, JobRecord outcome, Job ending, long startNanos) {
        boolean isCommit() {
            return outcome.getStatus().getState() == JobStatus.State.SUCCEEDED;
        }
    }

    /** The executor runs things on the scheduler's thread, once that is out of the scheduler. */
    public JobEndings(Scheduler scheduler, Executor later, BiConsumer<JobSpec, JobRecord> onSettled) {
        this.scheduler = scheduler;
        this.later = later;
        this.onSettled = onSettled;
    }

    public static boolean isOne(JobSpec job) {
        return job.getHadoop().getEnding() != HadoopJob.Ending.NONE;
    }

    /** The outcome is that of the job's tasks. */
    public void start(JobSpec job, JobRecord outcome) {
        scheduler.submit(endingOf(job, outcome));
    }

    /** Goes on with what an earlier scheduler started. */
    public void recover(JobSpec job, JobRecord outcome) {
        scheduler.recover(endingOf(job, outcome));
    }

    /** Turns the job's commit into an abort, or gives up an abort that has had its time. */
    public void kill(String id) {
        UnderWay under = byJob.get(id);
        if (under != null && (under.isCommit() || System.nanoTime() - under.startNanos() > ABORT_GRACE.toNanos())) {
            scheduler.kill(under.ending());
        }
    }

    public void ended(Job ending) {
        String id = ending.spec().getId();
        UnderWay under = Objects.requireNonNull(byJob.remove(id.substring(0, id.lastIndexOf('-'))));
        String name = under.isCommit() ? "the job's commit" : "the job's abort";
        JobRecord.Builder record = under.outcome().toBuilder();
        JobRecord ended = ending.record();
        for (AttemptLog log : ended.getLogsList()) {
            record.addLogs(log.toBuilder().setAttempt(name));
        }
        JobStatus result = ended.getStatus();
        JobStatus.Builder status = record.getStatusBuilder();
        if (result.containsCounters(FOUND_COMMITTED)) {
            status.setState(JobStatus.State.SUCCEEDED).clearFailure().clearFailureStderr();
        } else if (result.getState() != JobStatus.State.SUCCEEDED && under.isCommit()) {
            status.setState(result.getState())
                    .setFailure(result.getFailure().replaceFirst("^map 0( \\(.*?\\))?", name))
                    .setFailureStderr(result.getFailureStderr());
            later.execute(() -> start(under.job(), record.build()));
            return;
        } else if (result.getState() != JobStatus.State.SUCCEEDED) {
            status.setFailure(status.getFailure() + " (Its output could not be cleaned up.)");
        }
        onSettled.accept(under.job(), record.build());
    }

    private Job endingOf(JobSpec job, JobRecord outcome) {
        HadoopJob.Ending kind = switch (outcome.getStatus().getState()) {
            case SUCCEEDED -> HadoopJob.Ending.COMMIT;
            case KILLED -> HadoopJob.Ending.ABORT_KILLED;
            default -> HadoopJob.Ending.ABORT_FAILED;
        };
        // The job's own limits are meant for its maps and reduces.
        JobSpec.Builder spec = job.toBuilder().setReduces(0).clearMaxFailures().clearSilenceMillis();
        spec.getHadoopBuilder().setEnding(kind);
        if (kind == HadoopJob.Ending.COMMIT) {
            spec.setId(job.getId() + "-commit");
        } else {
            // The job may have failed because no JVM can start with its settings.
            spec.setId(job.getId() + "-abort")
                    .setMapMemoryBytes(Math.max(job.getMapMemoryBytes(), JobLimits.DEFAULT_MEMORY_BYTES))
                    .getHadoopBuilder()
                    .getMapJvmBuilder()
                    .clearOptions();
        }
        Job ending = new Job(JobPlan.newBuilder()
                .setSpec(spec)
                .addSplits(Split.getDefaultInstance())
                .build());
        byJob.put(job.getId(), new UnderWay(job, outcome, ending, System.nanoTime()));
        return ending;
    }
}
