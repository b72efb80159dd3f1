package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import io.varve.protocol.meta.FeatureLevel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Replaces the processes of the last release, which {@code make test-upgrade} builds, under a mount that stays old. */
@Tag("upgrade")
class UpgradeTest {
    private static final Path OLD = Project.root().resolve("target/release/bin/varve");
    private static final Path NEW = Project.launcher();
    private static final Path EXAMPLES =
            Project.root().resolve("native-test/target/jobs/hadoop-mapreduce-examples.jar");
    private static final List<String> SERVERS = List.of(
            "chunk-1", "meta-1", "compute-1", "meta-2", "chunk-2", "compute-2", "chunk-3", "compute-3", "meta-3");
    /** Does the same to the mount and to a local folder, until told to stop. Any error ends it. */
    private static final String LOAD = """
            python3 - <<'END'
            import os, random, time
            random.seed(1)
            tops, step = [os.environ["MNT"] + "/load", "model"], 0
            for top in tops:
                os.mkdir(top)
            while not os.path.exists("stop"):
                step += 1
                name, other, kind = f"/{random.randrange(40)}", f"/{random.randrange(40)}", random.randrange(10)
                data, offset = random.randbytes(random.choice([10, 5000, 300000])), random.randrange(400000)
                for top in tops:
                    file = os.open(top + name, os.O_WRONLY | os.O_CREAT)
                    os.pwrite(file, data, offset)
                    if kind == 0:
                        os.ftruncate(file, offset // 2)
                    os.close(file)
                    if kind == 1:
                        os.rename(top + name, top + other)
                    elif kind == 2:
                        os.remove(top + name)
                    with open(top + "/log", "a") as log:
                        print(step, file=log)
                time.sleep(0.02)
            END""";

    private final LocalCluster cluster = LocalCluster.prepare();
    private final Shell shell = cluster.shell().within(Duration.ofMinutes(4));

    @AfterEach
    void stop() {
        cluster.close();
    }

    @Test
    @Timeout(value = 25, unit = TimeUnit.MINUTES)
    void aClusterUnderLoadGoesForwardBackAndForwardAndKeepsEveryByte() {
        run(OLD, "cluster up \"$DIR\" --meta-servers 3 --block-size 1M --no-web");
        cluster.addSetting("local-sockets = false");
        // The step that CHANGELOG.md gives.
        cluster.addSetting("system-tasks = true");
        cluster.down();
        run(OLD, "cluster up \"$DIR\" --no-web");
        try (Shell.Running load = shell.within(Duration.ofMinutes(1)).start(LOAD)) {
            replaceAll(NEW, SERVERS.subList(0, SERVERS.size() - 1));
            assertThat(shell.run("varve admin upgrade finish").stderr())
                    .containsPattern(
                            cluster.address("meta-3") + " runs an older release|leading meta server still runs");
            replaceAll(NEW, List.of("meta-3"));
            assertThat(shell.ok("varve status")).contains("An upgrade is not finished");
            assertThat(shell.run("varve admin maintenance node-1").stderr())
                    .contains("run 'varve admin upgrade finish'");
            // So that the old release must read the new one's checkpoint.
            shell.ok("varve snapshot create /load mixed; varve admin backup backup");

            replaceAll(OLD, SERVERS);
            replaceAll(NEW, SERVERS);
            cluster.process("chunk-3").stop();
            Await.until(
                    "the refusal names chunk-3",
                    () -> shell.run("varve admin upgrade finish").stderr().contains("chunk server chunk-3"));
            run(NEW, "cluster up \"$DIR\" --no-web");
            shell.ok("varve admin wait-healthy; varve admin upgrade finish");
            assertThat(shell.ok("varve admin upgrade status"))
                    .contains("level " + FeatureLevel.HIGHEST + ", the highest")
                    .containsPattern("client .* unknown +1");

            for (String server : List.of("meta-2", "chunk-2")) {
                cluster.process(server).stop();
                String role = server.replaceAll("-.*", "-server");
                assertThat(shell.with("OLD", OLD)
                                .run("timeout 20 \"$OLD\" " + role + " --name " + server)
                                .stderr())
                        .containsPattern(
                                "too old for this cluster|not a checkpoint that this version|from a newer version");
                replaceAll(NEW, List.of(server));
            }
            shell.ok("touch stop");
            load.await().ok();
        }

        try (ExtraMount fresh = cluster.mount("")) {
            shell.with("FRESH", fresh.path())
                    .ok("diff -r model \"$MNT/load\"; diff -r model \"$FRESH/load\"; varve fsck --verify");
        }
        assertThat(cluster.processes()).allMatch(TestProcess::isRunning);
        assertThat(cluster.status().getProblemsList()).isEmpty();
    }

    @Test
    void aJarJobFromAClientOfTheLastReleaseReadsZstdOnUpgradedDaemons() {
        run(OLD, "cluster up \"$DIR\" --no-web");
        cluster.down();
        cluster.addSetting("system-tasks = true");
        cluster.up();
        shell.ok("echo b a b | zstd > \"$MNT/words.zst\"");

        run(OLD, "job jar " + EXAMPLES + " wordcount /words.zst /counts");

        assertThat(shell.ok("cat \"$MNT\"/counts/part-*")).isEqualTo("a\t1\nb\t2\n");
    }

    /** One at a time, with a job from the same release after the last. */
    private void replaceAll(Path release, List<String> servers) {
        for (String server : servers) {
            cluster.process(server).stop();
            run(release, "cluster up \"$DIR\" --no-web");
            run(release, "admin wait-healthy");
        }
        if (servers.contains("compute-3")) {
            shell.ok("seq 1000 > \"$MNT/numbers\"");
            assertThat(run(release, "map 'wc -l' /numbers")).isEqualTo("1000\n");
        }
    }

    private String run(Path release, String arguments) {
        return shell.with("VARVE", release).ok("\"$VARVE\" " + arguments);
    }
}
