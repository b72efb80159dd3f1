package io.varve.compute.schedule;

import io.varve.compute.wire.AttemptSpan.Outcome;
import io.varve.compute.wire.JobStatus;
import io.varve.compute.wire.TaskSummaries;
import io.varve.compute.wire.TaskSummary;
import java.util.LinkedHashMap;
import java.util.Map;

/** Summarises each of a job's tasks. */
final class TaskTable {
    /** If the tasks have more counters in all than this, none are given, so that the job's record stays small. */
    static final int MAX_COUNTER_VALUES = 50_000;

    private final Map<String, Integer> counterNames = new LinkedHashMap<>();
    private final boolean withCounters;
    private final boolean jobOver;

    private TaskTable(Job job) {
        jobOver = job.summary().getState() != JobStatus.State.RUNNING;
        withCounters = job.phases()
                        .flatMap(phase -> phase.tasks.stream())
                        .mapToLong(task -> task.latestCounters().size())
                        .sum()
                <= MAX_COUNTER_VALUES;
    }

    static TaskSummaries of(Job job) {
        TaskTable table = new TaskTable(job);
        TaskSummaries.Builder all = TaskSummaries.newBuilder();
        job.maps.tasks.forEach(task -> all.addMaps(table.summary(task)));
        job.reduces.tasks.forEach(task -> all.addReduces(table.summary(task)));
        return all.addAllCounterNames(table.counterNames.keySet()).build();
    }

    private TaskSummary.Builder summary(Task task) {
        TaskSummary.Builder summary = TaskSummary.newBuilder();
        if (withCounters) {
            task.latestCounters()
                    .forEach((name, value) ->
                            summary.putCounters(counterNames.computeIfAbsent(name, any -> counterNames.size()), value));
        }
        if (!task.running.isEmpty()) {
            Attempt attempt = task.running.get(0);
            return summary.setState(TaskSummary.State.RUNNING)
                    .setAttempt(attempt.number)
                    .setStartMillis(attempt.startMillis)
                    .setProgress((float) attempt.latest.getProgress());
        }
        summary.setState(jobOver ? TaskSummary.State.STOPPED : TaskSummary.State.WAITING);
        Task.Ended ended = task.ended;
        if (ended != null) {
            summary.setAttempt(ended.attempt())
                    .setStartMillis(ended.startMillis())
                    .setEndMillis(ended.endMillis());
            // A map whose output was lost is waiting again, unless the job no longer needs it.
            if (ended.outcome() == Outcome.SUCCEEDED && (task.isDone() || jobOver)) {
                summary.setState(TaskSummary.State.SUCCEEDED).setProgress(1);
            } else if (ended.outcome() == Outcome.FAILED && jobOver) {
                summary.setState(TaskSummary.State.FAILED);
            }
        }
        return summary;
    }
}
