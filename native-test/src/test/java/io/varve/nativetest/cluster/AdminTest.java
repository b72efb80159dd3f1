package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class AdminTest {
    @Test
    void anAdminFindsWhoHoldsALockAndEvictsThem() {
        try (LocalCluster cluster = LocalCluster.start("--meta-servers 3 --chunk-servers 1")) {
            Shell shell = cluster.shell().with("OTHER", cluster.mount("").path());
            try (Shell.Running holder =
                    shell.start("exec 3> \"$OTHER\"/$'held\\nfile'; flock 3; echo old >&3; echo locked; sleep 1000")) {
                Await.until("it has the lock", () -> !holder.soFar().lines().isEmpty());
                String listing = shell.ok("varve admin clients");
                assertThat(listing).contains("mount", "\"/held\\nfile\"");

                shell.ok("""
                        varve admin evict "$(varve admin clients | awk '$2 == "locks" && /held/ { print $1 }')"
                        flock -n "$MNT"/held* true; echo new > "$MNT"/after""");

                assertThat(shell.ok("cat \"$OTHER\"/after")).isEqualTo("new\n");
                assertThat(shell.run("varve admin evict nobody").sentence()).contains("lists no client");
            }
        }
    }

    @Test
    void quotasAreListedAndTheirErrorsNameTheDirectory() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 1")) {
            Shell shell = cluster.shell();
            shell.ok("""
                    mkdir -p $MNT/team/deep $MNT/few $MNT/gone; head -c 3M /dev/zero > large
                    varve quota set /team --bytes 1M; varve quota set /few --names 1
                    varve quota set /gone --names 5; rmdir $MNT/gone""");

            assertThat(shell.run("varve quota list | tr -s ' '").lines())
                    .containsExactly("NAMES QUOTA BYTES QUOTA DIRECTORY", "1 1 0 B - /few", "2 - 0 B 1.0 MiB /team");
            assertThat(shell.run("varve fs -mkdir /few/one").stderr()).contains("\"/few\" has used up its quota");
            assertThat(shell.run("varve fs -put large /team/deep").stderr())
                    .contains("\"/team\" has used up its quota");
        }
    }

    @Test
    void theStatusNamesDaemonsWhoseFileHasChangedAndLeavesOutARetiredServer() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 4")) {
            Shell shell = cluster.shell();
            shell.ok(
                    "sed -i '/^\\[chunk-2\\]/a scrub-period = 1d' $DIR/varve.conf; sed -i '1i repair-grace = 30000ms' $DIR/varve.conf");
            Await.until("it is noticed", () -> cluster.status().getChangedSettingsCount() > 0);
            assertThat(shell.run("varve status | grep restart").lines())
                    .containsExactly("chunk-2 on node-2 has to be restarted to follow its file's scrub-period.");

            cluster.process("chunk-2").stop();
            cluster.process("chunk-2").start();
            shell.ok("varve admin decommission chunk-4");
            cluster.process("chunk-4").stop();

            Await.until("it has gone", () -> cluster.status().getChunkServersCount() == 3);
            assertThat(shell.ok("varve status")).doesNotContain("restart", "chunk-4");
        }
    }
}
