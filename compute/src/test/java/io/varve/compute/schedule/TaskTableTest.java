package io.varve.compute.schedule;

import static io.varve.compute.wire.AttemptReport.State.FAILED;
import static io.varve.compute.wire.AttemptReport.State.HOPELESS;
import static io.varve.compute.wire.AttemptReport.State.SUCCEEDED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.varve.compute.schedule.FakeCluster.Started;
import io.varve.compute.wire.AttemptLog;
import io.varve.compute.wire.AttemptReport;
import io.varve.compute.wire.TaskSummaries;
import io.varve.compute.wire.TaskSummary;
import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TaskTableTest {
    private final FakeCluster cluster = new FakeCluster(1, "a1");

    @Test
    void eachTaskShowsItsLatestAttemptAndEachFailureItsTrace() {
        Job job = cluster.submit(1, 1, Collections.nCopies(2, "a1"));
        assertThat(states(job)).isEqualTo("RUNNING#0 WAITING#0 WAITING#0");

        cluster.succeed(cluster.running.get(0));
        end(FAILED, "first");
        cluster.pass(Duration.ofSeconds(10));
        assertThat(states(job)).isEqualTo("SUCCEEDED#0 RUNNING#1 WAITING#0");

        end(HOPELESS, "second");
        assertThat(states(job)).isEqualTo("SUCCEEDED#0 FAILED#1 STOPPED#0");
        TaskSummaries tasks = TaskTable.of(job);
        assertThat(tasks.getCounterNamesList()).containsExactly("runs");
        assertThat(tasks.getMaps(0).getCountersMap()).isEqualTo(Map.of(0, 1L));
        assertThat(job.record().getLogsList())
                .extracting(log -> log.getTask().getIndex(), AttemptLog::getNumber, AttemptLog::getTrace)
                .containsExactly(tuple(1, 0, "first"), tuple(1, 1, "second"));
    }

    @Test
    void aMapWhoseOutputIsLostWaitsAgain() {
        Job job = cluster.submit(1, 1, Collections.nCopies(2, "a1"));
        cluster.succeed(cluster.running.get(0));
        cluster.lose("a1");

        assertThat(states(job)).isEqualTo("WAITING#0 WAITING#0 WAITING#0");
    }

    @Test
    void aJobWithTooManyCountersHasNoneInItsTable() {
        int each = 500;
        Job job = cluster.submit(1, 0, Collections.nCopies(TaskTable.MAX_COUNTER_VALUES / each + 1, "a1"));
        while (!cluster.running.isEmpty()) {
            Started map = cluster.running.get(0);
            AttemptReport.Builder report = map.report(SUCCEEDED);
            for (int i = 0; i < each; i++) {
                report.putCounters("group:" + i, i);
            }
            cluster.finish(map, report);
        }

        assertThat(TaskTable.of(job).getMapsList())
                .isNotEmpty()
                .allMatch(map -> map.getState() == TaskSummary.State.SUCCEEDED && map.getCountersCount() == 0);
    }

    private void end(AttemptReport.State state, String trace) {
        Started attempt = cluster.running.get(0);
        cluster.finish(attempt, attempt.report(state).setTrace(trace));
    }

    private static String states(Job job) {
        TaskSummaries tasks = TaskTable.of(job);
        return Stream.concat(tasks.getMapsList().stream(), tasks.getReducesList().stream())
                .map(task -> task.getState() + "#" + task.getAttempt())
                .collect(Collectors.joining(" "));
    }
}
