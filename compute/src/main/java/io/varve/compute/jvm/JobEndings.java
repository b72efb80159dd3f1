package io.varve.compute.jvm;

import io.varve.compute.schedule.Job;
import io.varve.compute.schedule.Scheduler;
import io.varve.compute.wire.AttemptLog;
import io.varve.compute.wire.HadoopJob;
import io.varve.compute.wire.JobPlan;
import io.varve.compute.wire.JobRecord;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.JobStatus;
import io.varve.compute.wire.Split;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;

/**
 * Has Hadoop jobs committed or aborted once their tasks are over. That is the user's code, so it is scheduled as a job
 * of one task, which is retried and adopted like any other. Belongs to the scheduler's thread.
 */
public final class JobEndings {
    private static final String SUFFIX = "-end";

    private final Scheduler scheduler;
    private final BiConsumer<JobSpec, JobRecord> onSettled;
    private final Map<String, Map.Entry<JobSpec, JobRecord>> underWay = new HashMap<>();

    public JobEndings(Scheduler scheduler, BiConsumer<JobSpec, JobRecord> onSettled) {
        this.scheduler = scheduler;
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

    public void ended(Job ending) {
        Map.Entry<JobSpec, JobRecord> job =
                Objects.requireNonNull(underWay.remove(ending.spec().getId()));
        JobRecord result = ending.record();
        JobRecord.Builder record = job.getValue().toBuilder();
        boolean commit = record.getStatus().getState() == JobStatus.State.SUCCEEDED;
        String name = commit ? "the job's commit" : "the job's abort";
        for (AttemptLog log : result.getLogsList()) {
            record.addLogs(log.toBuilder().setAttempt(name));
        }
        if (commit && result.getStatus().getState() != JobStatus.State.SUCCEEDED) {
            record.getStatusBuilder()
                    .setState(JobStatus.State.FAILED)
                    .setFailure(result.getStatus().getFailure().replaceFirst("^map 0( \\(.*?\\))?", name))
                    .setFailureStderr(result.getStatus().getFailureStderr());
        }
        onSettled.accept(job.getKey(), record.build());
    }

    private Job endingOf(JobSpec job, JobRecord outcome) {
        // The job's own limits are meant for its maps and reduces.
        JobSpec.Builder ending = job.toBuilder()
                .setId(job.getId() + SUFFIX)
                .setReduces(0)
                .clearMaxFailures()
                .clearSilenceMillis();
        ending.getHadoopBuilder()
                .setEnding(
                        switch (outcome.getStatus().getState()) {
                            case SUCCEEDED -> HadoopJob.Ending.COMMIT;
                            case KILLED -> HadoopJob.Ending.ABORT_KILLED;
                            default -> HadoopJob.Ending.ABORT_FAILED;
                        });
        underWay.put(ending.getId(), Map.entry(job, outcome));
        return new Job(JobPlan.newBuilder()
                .setSpec(ending)
                .addSplits(Split.getDefaultInstance())
                .build());
    }
}
