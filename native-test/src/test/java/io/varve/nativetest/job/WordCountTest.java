package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import io.varve.client.api.VarveClient;
import io.varve.compute.api.JobClient;
import io.varve.compute.job.Counters;
import io.varve.compute.job.JobStore;
import io.varve.compute.wire.JobStatus;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** A word count over many chunks, on a cluster with more servers than copies: first idle, then losing daemons. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class WordCountTest {
    private static final int SERVERS = 5;
    private static final String COUNT = "varve job stream -input /text -numReduceTasks 3 -reducer 'uniq -c' ";

    private static LocalCluster cluster;
    private static VarveClient client;
    private static JobClient jobs;

    @BeforeAll
    static void storeText() throws IOException {
        cluster = LocalCluster.start("--chunk-servers " + SERVERS + " --block-size 128K");
        cluster.shell().ok("""
                for i in $(seq 12); do cat /usr/share/common-licenses/*; done > text
                cp text $MNT/text
                grep -oE '[A-Za-z]+' text | sort | uniq -c > expected
                """);
        client = cluster.connect();
        jobs = new JobClient(cluster.config(), client);
        Await.until("every daemon has joined", () -> metric(scheduler(), "compute.workers") == SERVERS);
    }

    @AfterAll
    static void stop() throws IOException {
        try {
            jobs.close();
            client.close();
        } finally {
            cluster.close();
        }
    }

    @Test
    @Order(1)
    void itEqualsSortAndUniqAndMapsReadLocally() {
        Result job = cluster.shell()
                .run(COUNT + "-output /idle -mapper \"grep -oE '[A-Za-z]+'\"")
                .ok();

        cluster.shell().ok("sort -b -k2 $MNT/idle/part-* | cmp - expected");
        Matcher report =
                Pattern.compile("(\\d+) map tasks \\((\\d+) data-local\\)").matcher(job.text());
        assertThat(report.find()).isTrue();
        int maps = Integer.parseInt(report.group(1));
        assertThat(maps).isGreaterThan(15);
        assertThat(Integer.parseInt(report.group(2)) / (double) maps).isGreaterThanOrEqualTo(0.9);
        assertThat(job.stderr()).isEmpty();
        assertThat(cluster.shell().ok("ls -A $MNT/idle")).isEqualTo("_SUCCESS\npart-00000\npart-00001\npart-00002\n");
    }

    @Test
    @Order(2)
    void killingAWorkerAChunkServerAndTheSchedulerLeavesTheOutputUnchanged() throws IOException {
        // The maps of the file's last fifth wait until a "gate" file exists, so the job is certain to be running at the
        // faults.
        try (Shell.Running map = startBlockedMap();
                Shell.Running job = cluster.shell().start(COUNT + """
                -output /harmed -cmdenv GATE=$SCRATCH/gate -cmdenv LATE=$(($(stat -c %s text) * 4 / 5)) -mapper '
                    until ((mapreduce_map_input_start < LATE)) || [ -e $GATE ]; do sleep 0.2; done
                    grep -oE "[A-Za-z]+"'
                """)) {
            Await.until("most maps are done", () -> {
                JobStatus status = Iterables.getLast(jobs.list());
                return status.getState() == JobStatus.State.RUNNING
                        && status.getReduces().getTasks() > 0
                        && status.getMaps().getDone() > status.getMaps().getTasks() / 2;
            });
            String scheduler = scheduler();
            String worker = computeDaemons()
                    .filter(name -> !name.equals(scheduler) && metric(name, "compute.map_outputs") > 0)
                    .findFirst()
                    .orElseThrow();
            String id = Iterables.getLast(jobs.list()).getId();

            cluster.process(worker).kill();
            cluster.process("chunk-1").kill();
            Await.until(
                    "the loss is noticed",
                    () -> jobs.status(id, Duration.ZERO).containsCounters(Counters.LOST_ATTEMPTS));
            cluster.process(scheduler).kill();
            assertThat(cluster.shell().run("ls $MNT").lines()).doesNotContain("harmed");
            cluster.shell().ok("touch gate");

            job.await().ok();
            map.await().ok();
            assertThat(jobs.status(id, Duration.ZERO).getCountersMap())
                    .containsKey(Counters.ADOPTED_ATTEMPTS)
                    .containsEntry(
                            Counters.INPUT_BYTES, Files.size(cluster.scratch().resolve("text")));
        }
        cluster.shell().ok("sort -b -k2 $MNT/harmed/part-* | cmp - expected");
        assertThat(cluster.shell().run("ls -A $MNT").lines()).noneMatch(name -> name.startsWith("."));
        assertThat(computeDaemons().filter(name -> cluster.process(name).isRunning()))
                .allMatch(name -> metric(name, "compute.map_outputs") == 0);
    }

    /**
     * Starts a {@code varve map} whose reader waits for the gate file, so that it has unprinted outputs on every
     * daemon.
     */
    private static Shell.Running startBlockedMap() {
        Shell.Running map =
                cluster.shell().start("varve map cat /text | { until [ -e gate ]; do sleep 0.2; done; cmp - text; }");
        Await.until("it has run ahead", () -> {
            JobStatus status = Iterables.getLast(jobs.list());
            return status.getOutput().isEmpty() && status.getMaps().getDone() > 2 * SERVERS;
        });
        return map;
    }

    private static Stream<String> computeDaemons() {
        return IntStream.rangeClosed(1, SERVERS).mapToObj(number -> "compute-" + number);
    }

    private static String scheduler() throws IOException {
        String address = new JobStore(client, cluster.config().get(Setting.CLUSTER_ID)).schedulerAddress();
        return computeDaemons()
                .filter(name -> cluster.address(name).equals(address))
                .findAny()
                .orElseThrow();
    }

    private static double metric(String daemon, String name) {
        try {
            return jobs.metrics(cluster.address(daemon)).getValuesOrThrow(name);
        } catch (FsException e) {
            throw new UncheckedIOException(e);
        }
    }
}
