package io.varve.hadoop.submit;

import com.google.common.base.Suppliers;
import io.varve.compute.wire.AttemptLog;
import io.varve.compute.wire.JobRecord;
import io.varve.compute.wire.TaskSummary;
import io.varve.hadoop.job.CounterNames;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.mapred.TIPStatus;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.ID;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskID;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskType;

/** A job's record in Hadoop's terms: its tasks, the ends of their attempts, and why some failed. */
final class TaskReports {
    private final JobID job;
    private final JobRecord record;
    private final List<AttemptLog> failures;
    private final Supplier<List<TaskCompletionEvent>> events = Suppliers.memoize(this::allEvents);

    TaskReports(JobRecord record) {
        this.record = record;
        job = JobIds.inHadoop(record.getStatus().getId());
        failures = record.getLogsList().stream().filter(AttemptLog::hasTask).toList();
    }

    TaskReport[] of(TaskType type) {
        List<TaskSummary> tasks = summaries(type);
        return IntStream.range(0, tasks.size())
                .mapToObj(index -> report(new TaskID(job, type, index), tasks.get(index)))
                .toArray(TaskReport[]::new);
    }

    /** The failures come first, since a driver that is waiting for the job reads only the first few events. */
    TaskCompletionEvent[] events(int from, int most) {
        List<TaskCompletionEvent> all = events.get();
        return all.subList(Math.min(from, all.size()), all.size()).stream()
                .limit(most)
                .toArray(TaskCompletionEvent[]::new);
    }

    String[] diagnostics(TaskAttemptID attempt) {
        return texts(failures.stream().filter(log -> same(attemptOf(log), attempt)));
    }

    private List<TaskSummary> summaries(TaskType type) {
        return switch (type) {
            case MAP -> record.getTasks().getMapsList();
            case REDUCE -> record.getTasks().getReducesList();
            default -> List.of();
        };
    }

    private TaskReport report(TaskID id, TaskSummary task) {
        TIPStatus status = switch (task.getState()) {
            case WAITING, UNRECOGNIZED -> TIPStatus.PENDING;
            case RUNNING -> TIPStatus.RUNNING;
            case SUCCEEDED -> TIPStatus.COMPLETE;
            case FAILED -> TIPStatus.FAILED;
            case STOPPED -> TIPStatus.KILLED;
        };
        Map<String, Long> counters = new HashMap<>();
        task.getCountersMap()
                .forEach((name, value) -> counters.put(record.getTasks().getCounterNames(name), value));
        String[] diagnostics =
                texts(failures.stream().filter(log -> same(attemptOf(log).getTaskID(), id)));
        return new Report(id, task, status, diagnostics, CounterNames.restore(counters));
    }

    private List<TaskCompletionEvent> allEvents() {
        List<TaskCompletionEvent> all = new ArrayList<>();
        failures.forEach(log -> all.add(event(all.size(), attemptOf(log), TaskCompletionEvent.Status.FAILED)));
        for (TaskType type : List.of(TaskType.MAP, TaskType.REDUCE)) {
            List<TaskSummary> tasks = summaries(type);
            for (int index = 0; index < tasks.size(); index++) {
                TaskSummary task = tasks.get(index);
                if (task.getState() == TaskSummary.State.SUCCEEDED) {
                    TaskAttemptID attempt = new TaskAttemptID(new TaskID(job, type, index), task.getAttempt());
                    all.add(event(all.size(), attempt, TaskCompletionEvent.Status.SUCCEEDED));
                }
            }
        }
        return all;
    }

    private static TaskCompletionEvent event(int number, TaskAttemptID attempt, TaskCompletionEvent.Status status) {
        return new TaskCompletionEvent(
                number, attempt, attempt.getTaskID().getId(), attempt.getTaskType() == TaskType.MAP, status, "");
    }

    private TaskAttemptID attemptOf(AttemptLog log) {
        TaskType type = log.getTask().getReduce() ? TaskType.REDUCE : TaskType.MAP;
        return new TaskAttemptID(new TaskID(job, type, log.getTask().getIndex()), log.getNumber());
    }

    /** An id of the old API never equals one of the new. */
    private static boolean same(ID one, ID other) {
        return one.toString().equals(other.toString());
    }

    /** In YARN's form, from which Pig rebuilds the exception. */
    private static String[] texts(Stream<AttemptLog> logs) {
        return logs.map(log -> log.getTrace().isEmpty() ? log.getOutcome() : "Error: " + log.getTrace())
                .toArray(String[]::new);
    }

    /** A subclass, because TaskReport's setters are protected. */
    private static final class Report extends TaskReport {
        Report(TaskID id, TaskSummary task, TIPStatus status, String[] diagnostics, Counters counters) {
            super(
                    org.apache.hadoop.mapred.TaskID.downgrade(id),
                    task.getProgress(),
                    switch (status) {
                        case PENDING -> "SCHEDULED";
                        case COMPLETE -> "SUCCEEDED";
                        default -> status.name();
                    },
                    diagnostics,
                    status,
                    task.getStartMillis(),
                    task.getEndMillis(),
                    counters);
            TaskAttemptID attempt = new TaskAttemptID(id, task.getAttempt());
            if (status == TIPStatus.COMPLETE) {
                setSuccessfulAttemptId(attempt);
            } else if (status == TIPStatus.RUNNING) {
                setRunningTaskAttemptIds(List.of(attempt));
            }
        }
    }
}
