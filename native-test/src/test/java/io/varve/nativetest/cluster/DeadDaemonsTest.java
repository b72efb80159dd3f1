package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class DeadDaemonsTest {
    @Test
    @Tag("long")
    void aDeadDaemonIsMissedAcrossRestartsUntilItIsBackOrForgotten() {
        try (LocalCluster cluster = LocalCluster.prepare()) {
            cluster.upWithWeb("");
            Shell shell = cluster.shell();
            assertThat(shell.ok("varve status --json")).contains("\"healthy\": true", "web-1", "compute-3");

            cluster.process("compute-2").kill();
            cluster.process("web-1").kill();
            Await.until("both are missed", () -> cluster.status().getProblemsCount() == 2);
            assertThat(shell.ok("varve status --json")).contains("\"healthy\": false");
            assertThat(shell.run("varve admin wait-healthy --limit 1s").sentence())
                    .contains("compute-2", "web-1");
            assertThat(shell.run("varve doctor").text()).contains("Compute daemon compute-2");
            shell.ok("varve admin wait-healthy --storage --limit 20s");

            cluster.down();
            shell.with("CONF", cluster.conf()).ok("sed -i '/^\\[compute-2\\]/,/^$/d' $CONF");
            cluster.up();
            Await.until(
                    "only the removed daemon is missed", () -> cluster.status().getProblemsCount() == 1);
            assertThat(cluster.status().getProblems(0)).contains("compute-2");
            assertThat(shell.run("varve admin forget compute-1").sentence()).contains("is running");
            shell.ok("varve admin forget compute-2; varve admin wait-healthy --limit 20s");
        }
    }
}
