package io.varve.compute.schedule;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.compute.wire.JobPlan;
import io.varve.compute.wire.JobRecord;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.JobStatus;
import io.varve.compute.wire.Launch;
import io.varve.compute.wire.MapOutput;
import io.varve.compute.wire.Split;
import io.varve.compute.wire.TaskId;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The state of one job's tasks. It belongs to the scheduler's thread. */
public final class Job {
    private static final int RUNNING_LOGS = 64;

    final Phase maps;
    final Phase reduces;
    final Set<Worker> workersThatLostOutput = new HashSet<>();
    final AttemptLogs logs = new AttemptLogs();
    final Timeline timeline = new Timeline();
    /** When a worker that could run it was last seen. */
    long runnableNanos;

    long launches;
    boolean everRunnable;
    boolean recovered;

    private final JobSpec spec;
    private final JobStatus.Builder status;

    public Job(JobPlan plan) {
        spec = plan.getSpec().toBuilder().clearInputs().build();
        maps = new Phase(IntStream.range(0, plan.getSplitsCount())
                .mapToObj(index -> new Task(false, index, plan.getSplits(index)))
                .toList());
        reduces = new Phase(IntStream.range(0, spec.getReduces())
                .mapToObj(index -> new Task(true, index, Split.getDefaultInstance()))
                .toList());
        Iterables.concat(maps.tasks, reduces.tasks).forEach(task -> task.speculated = spec.getNoSpeculation());
        status = JobStatus.newBuilder()
                .setId(spec.getId())
                .setName(spec.getName())
                .setUid(uid())
                .setOutput(spec.getOutput())
                .setSubmittedMillis(plan.getSubmittedMillis());
    }

    public JobSpec spec() {
        return spec;
    }

    public int uid() {
        return spec.getOwner().getUid();
    }

    public int tasks() {
        return maps.tasks.size() + reduces.tasks.size();
    }

    /** Without the tasks' counters, which take long to add up. SUCCEEDED says only that every part is written. */
    public JobStatus summary() {
        return status.setMaps(maps.status()).setReduces(reduces.status()).build();
    }

    public JobRecord record() {
        Map<String, Long> counters = new HashMap<>(status.getCountersMap());
        for (Task task : Iterables.concat(maps.tasks, reduces.tasks)) {
            task.counters.forEach((name, value) -> counters.merge(name, value, Long::sum));
        }
        JobRecord.Builder record =
                logs.toRecord().setStatus(summary().toBuilder().putAllCounters(counters));
        running().stream()
                .filter(attempt -> !attempt.latest.getStderr().isEmpty())
                .limit(RUNNING_LOGS)
                .forEach(attempt -> record.addLogs(AttemptLogs.of(attempt, "Running.")));
        timeline.describe(record, running());
        return record.build();
    }

    Phase phaseOf(TaskId task) {
        return task.getReduce() ? reduces : maps;
    }

    /** Reduces start when every map's output is there, so they never hold the slots that the maps need. */
    Phase currentPhase() {
        return maps.isDone() ? reduces : maps;
    }

    boolean isComplete() {
        return reduces.tasks.isEmpty() ? maps.isDone() : reduces.isDone();
    }

    List<Attempt> running() {
        return Stream.concat(maps.running.stream(), reduces.running.stream()).toList();
    }

    int slotsHeld() {
        return maps.running.size() + reduces.running.size();
    }

    void count(String counter) {
        status.putCounters(counter, status.getCountersOrDefault(counter, 0) + 1);
    }

    void conclude(JobStatus.State state, String failure, ByteString stderr) {
        status.setState(state).setFailure(failure).setFailureStderr(stderr);
    }

    Launch launchOf(Attempt attempt) {
        Launch.Builder launch =
                Launch.newBuilder().setAttempt(attempt.id).setJob(spec).setTask(attempt.task.id);
        if (!attempt.task.id.getReduce()) {
            return launch.setSplit(attempt.task.split).build();
        }
        for (Task map : maps.tasks) {
            Attempt winner = Objects.requireNonNull(map.winner);
            launch.addMapOutputs(
                    MapOutput.newBuilder().setAddress(winner.worker.address()).setAttempt(winner.id));
        }
        return launch.build();
    }
}
