package io.varve.compute.schedule;

import static io.varve.compute.wire.AttemptReport.State.FAILED;
import static io.varve.compute.wire.AttemptReport.State.RUNNING;
import static io.varve.compute.wire.AttemptReport.State.SUCCEEDED;
import static org.assertj.core.api.Assertions.assertThat;

import io.varve.compute.input.RecordScanner;
import io.varve.compute.schedule.FakeCluster.Started;
import io.varve.compute.wire.JobPlan;
import io.varve.compute.wire.JobSpec;
import io.varve.compute.wire.Split;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A job on one CSV file of three splits. */
class ScansTest {
    /** Scan results that turn any state into one that differs from a record's start. */
    private static final int[] TRANSITIONS = {0xF0F, 0x0F0};

    private final FakeCluster cluster = new FakeCluster(1);

    @Test
    void scansRunSideBySideAndEachMapWaitsForThoseBeforeIt() {
        cluster.join(FakeCluster.describe("a1", 9).setPlanFormat(3), List.of());
        cluster.scheduler.submit(job());
        assertThat(cluster.now()).isEqualTo("m0@a1 s0@a1 s1@a1");

        finishScan(1);
        assertThat(cluster.now()).isEqualTo("m0@a1 s0@a1");

        finishScan(0);
        int first = RecordScanner.stateAfter(RecordScanner.RECORD_START, TRANSITIONS[0]);
        assertThat(running("m1").launch().getSplit().getQuoteState()).isEqualTo(first);
        assertThat(running("m2").launch().getSplit().getQuoteState())
                .isEqualTo(RecordScanner.stateAfter(first, TRANSITIONS[1]));
    }

    @Test
    void anAdoptedMapThatFailsWaitsForScansThatTheNewSchedulerLacks() {
        cluster.join(FakeCluster.describe("a1", 9).setPlanFormat(3), List.of());
        cluster.scheduler.submit(job());
        finishScan(0);
        Started adopted = running("m1");
        cluster.running.retainAll(List.of(adopted));

        cluster.replaceScheduler();
        cluster.scheduler.recover(job());
        cluster.join(
                FakeCluster.describe("a1", 9).setPlanFormat(3),
                List.of(adopted.report(RUNNING).build()));
        cluster.finish(adopted, adopted.report(FAILED));
        cluster.pass(Scheduler.SETTLING);
        assertThat(cluster.now()).isEqualTo("m0@a1 s0@a1 s1@a1");

        finishScan(0);
        assertThat(running("m1").launch().getSplit()).isEqualTo(adopted.launch().getSplit());
    }

    @Test
    void aSlowAdoptedMapGetsNoSecondAttemptBeforeItsScans() {
        cluster.join(FakeCluster.describe("a1", 9).setPlanFormat(3), List.of());
        cluster.scheduler.submit(job());
        finishScan(0);
        Started adopted = running("m1");
        cluster.running.retainAll(List.of(adopted));

        cluster.replaceScheduler();
        cluster.scheduler.recover(job());
        cluster.join(
                FakeCluster.describe("a1", 9).setPlanFormat(3),
                List.of(adopted.report(RUNNING).build()));
        cluster.pass(Scheduler.SETTLING);
        cluster.pass(Duration.ofSeconds(1));
        cluster.succeed(running("m0"));
        cluster.join(FakeCluster.describe("b1", 9).setPlanFormat(3), List.of());
        cluster.pass(Duration.ofMinutes(1));
        assertThat(cluster.now()).isEqualTo("m1@a1 s0@a1 s1@a1");

        finishScan(0);
        assertThat(cluster.now()).isEqualTo("m1@a1 m1@b1 s1@a1");
    }

    @Test
    void aDaemonOfAnEarlierFormatGetsOnlyJobsOfThatFormat() {
        cluster.join(FakeCluster.describe("old", 9).setPlanFormat(2), List.of());
        cluster.join(FakeCluster.describe("new", 1).setPlanFormat(3), List.of());
        cluster.scheduler.submit(job());
        assertThat(cluster.now()).isEqualTo("m0@new");

        cluster.submit(0, 0, List.of(""));
        assertThat(cluster.now()).isEqualTo("m0@new m0@old");
    }

    private void finishScan(int index) {
        Started scan = running("s" + index);
        cluster.finish(scan, scan.report(SUCCEEDED).setQuoteTransition(TRANSITIONS[index]));
    }

    private Started running(String task) {
        return cluster.running.stream()
                .filter(attempt -> attempt.toString().startsWith(task + "@"))
                .findAny()
                .orElseThrow();
    }

    private static Job job() {
        JobPlan.Builder plan =
                JobPlan.newBuilder().setFormat(3).setSpec(JobSpec.newBuilder().setId("csv"));
        for (int i = 0; i < 3; i++) {
            plan.addSplits(Split.newBuilder().setAfterScan(i));
        }
        return new Job(plan.addAllScans(plan.getSplitsList().subList(0, 2)).build());
    }
}
