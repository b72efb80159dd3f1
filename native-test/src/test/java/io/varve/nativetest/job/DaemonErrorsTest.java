package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class DaemonErrorsTest {
    @Test
    void anErrorInPlanningOrInATaskFailsThatJobAndNoOther() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 1")) {
            cluster.process("compute-1").stop();
            Shell shell = cluster.shell().within(Duration.ofSeconds(60));
            shell.ok("""
                    VARVE_JAVA_OPTS=-DZstdNativePath=/missing varve cluster up $DIR --no-web
                    seq 9999 | tee $MNT/plain | zstd > $MNT/in
                    """);

            assertThat(shell.run("varve map --split-size 1K cat /in").sentence())
                    .contains("UnsatisfiedLinkError");
            assertThat(shell.run("varve map cat /in").sentence()).contains("failed 4 times", "Error");
            assertThat(shell.ok("varve map 'wc -l' /plain")).isEqualTo("9999\n");
        }
    }
}
