package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.fault.LoopDisk;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Files;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Jobs that exceed their memory or their disk, or whose scheduler loses its lock or its storage. */
@Tag("long")
class JobStrainTest {
    private static final String GATED_JOB = """
            echo word > $MNT/in
            varve job stream -input /in -output /out -mapper "touch $SCRATCH/started
                until [ -e $SCRATCH/gate ]; do sleep 0.1; done; cat"
            """;

    @Test
    void aShuffleTenTimesTheMemoryOfTasksAndDaemonFinishesEvenWhenOneKeyHoldsMostOfIt() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 1")) {
            cluster.process("compute-1").stop();
            Shell shell = cluster.shell().within(Duration.ofMinutes(10));
            shell.ok("""
                    VARVE_JAVA_OPTS=-Xmx64m varve cluster up $DIR
                    seq -f '%099.0f' 7000000 > $MNT/in
                    """);
            String job = "varve job stream -input /in -D mapreduce.map.memory.mb=64 -D mapreduce.reduce.memory.mb=64 ";

            String even = shell.ok(job + "-output /even -mapper rev -reducer 'tee >(sort -c) | wc -l'");
            shell.ok(job + """
                    -output /skewed -numReduceTasks 2 -mapper "sed 's/^.*[1-9]$/hot\\t&/'" -reducer 'cut -f1 | grep -c hot'
                    """);

            assertThat(shell.ok("cat $MNT/even/part-*")).isEqualTo("7000000\n");
            assertThat(shell.run("sort $MNT/skewed/part-*").lines()).containsExactly("0", "6300000");
            String shuffled =
                    shell.ok("varve job status " + StreamJobTest.idIn(even) + " | awk '/^shuffle.bytes/ {print $2}'");
            assertThat(Long.parseLong(shuffled.strip())).isGreaterThan(10L * (64 << 20));
        }
    }

    @Test
    void aTaskThatFillsItsDiskFailsAndLeavesRoomForTheNextJob() {
        try (LocalCluster cluster = LocalCluster.prepare()) {
            LoopDisk disk = LoopDisk.create(cluster, "compute-1", "100M");
            cluster.up("--chunk-servers 1");
            long used = disk.usedBytes();

            Result endless = cluster.shell().run("echo x > $MNT/in; varve map yes /in");

            assertThat(endless.sentence()).contains("The disk for tasks' files is down to");
            assertThat(disk.usedBytes()).isLessThan(used + (1 << 20));
            assertThat(cluster.shell().ok("varve map cat /in")).isEqualTo("x\n");
        }
    }

    @Test
    void aSchedulerUnsureOfItsLockResignsAndTheNextAdoptsMoreTasksThanOneCallHolds() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 1");
                Shell.Running job =
                        cluster.shell().within(Duration.ofMinutes(10)).start("""
                        seq 700 > $MNT/in
                        varve job stream -input /in -output /out -inputformat NLineInputFormat -reducer "touch $SCRATCH/started
                            until [ -e $SCRATCH/gate ]; do sleep 0.1; done; wc -l" \\
                            -mapper 'cat; printf "reporter:counter:g,%0480d,1\\n" {1..110} >&2'
                        """)) {
            Await.until(
                    "the reduce runs",
                    Duration.ofMinutes(5),
                    () -> Files.exists(cluster.scratch().resolve("started")));

            cluster.process("meta-1").freeze();
            Await.until("it resigns", () -> cluster.process("compute-1").log().contains("No longer scheduling"));
            cluster.process("meta-1").thaw();
            Await.until(
                    "it schedules again",
                    () -> cluster.shell().ok("varve job list").contains("running"));
            cluster.shell().ok("touch gate");

            String id = StreamJobTest.idIn(job.await().ok().text());
            assertThat(cluster.shell().ok("cat $MNT/out/part-00000")).isEqualTo("700\n");
            assertThat(cluster.shell().ok("varve job status " + id)).containsPattern("attempts.adopted +701\n");
        }
    }

    @Test
    void aJobWhosePlanCannotBeReadGoesOnWhenItsChunkServerIsBack() {
        try (LocalCluster cluster = LocalCluster.prepare()) {
            cluster.up("--chunk-servers 1");
            String id = cluster.shell().ok(GATED_JOB.strip() + " -background").strip();
            String doomed = cluster.shell()
                    .ok("varve job stream -input /in -output /never -mapper 'sleep 600' -background")
                    .strip();
            Await.until("the map runs", () -> Files.exists(cluster.scratch().resolve("started")));
            cluster.process("compute-1").stop();
            cluster.process("chunk-1").kill();
            cluster.addSetting("cluster-wait = 3s");

            cluster.process("compute-1").start();
            Await.until("it tries", () -> cluster.process("compute-1").log().contains(id + " cannot be recovered yet"));
            assertThat(cluster.shell().run("varve job status " + id).sentence())
                    .contains("The plan of " + id + " cannot be read");
            cluster.shell().ok("touch gate; varve job kill " + doomed);
            cluster.process("chunk-1").start();

            Await.until(
                    "it has succeeded",
                    () -> cluster.shell().ok("varve job status " + id).contains("succeeded"));
            assertThat(cluster.shell().ok("cat $MNT/out/part-00000")).isEqualTo("word\n");
            assertThat(cluster.shell().ok("varve job list")).doesNotContain(doomed);
        }
    }
}
