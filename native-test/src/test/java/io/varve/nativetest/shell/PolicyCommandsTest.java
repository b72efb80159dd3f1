package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class PolicyCommandsTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String name = cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(cluster.mnt().resolve(name));

    @Test
    void aPolicyShowsAtOnceInAllBelowItsDirectory() {
        assertThat(
                        shell.ok(
                                "mkdir -p d/e; varve policy set d --copies 2 --erasure 2+1 --after 36h; echo x > d/e/f; varve policy show d/e/f"))
                .startsWith("policy: --copies 2 --erasure 2+1 --after 36h\nset on: /" + name
                        + "/d\nbytes: 2 B, stored in 4 B\n");
        assertThat(Fs.of(cluster).ok("-ls -e /" + name + "/d/e")).containsPattern("  2 \\w+ \\w+ RS-2-1 +2 ");
    }

    @Test
    void insideAQuotaDfShowsTheQuota() {
        assertThat(shell.ok("""
                mkdir -p q/d
                varve quota set q --bytes 30M --names 10
                head -c 1M /dev/zero > q/f
                df -B1M --output=size,used,avail,itotal,iused q/d | tail -1 | xargs""")).isEqualTo("30 3 27 10 3\n");
    }

    @Test
    @Tag("long")
    void badInputGetsOneSentenceAndChangesNothing() {
        Map<String, String> causes = Map.of(
                "--erasure 4+2", "needs 6 hosts with chunk servers, and the cluster has 3",
                "--erasure 1+1", "not 1+1",
                "--erasure 4,2", "must be K+M",
                "--copies 4", "4 copies need as many chunk servers",
                "--copies 0", "from 1 to 9",
                "--tier tape", "must be ssd, disk or archive",
                "--tier SSD", "No disk is labelled ssd",
                "--compress gzip", "must be zstd",
                "--compress zstd --after soon", "--after must be",
                "--copies 2 --after 1d", "needs something to delay");
        causes.forEach((options, cause) -> assertThat(
                        shell.run("varve policy set . " + options).sentence())
                .contains(cause));
        assertThat(shell.run("varve policy set .").sentence()).startsWith("Give at least one");
        assertThat(shell.ok("varve policy show .")).startsWith("policy: none\n");
        assertThat(shell.run("mkdir d; varve policy set . --copies 2; varve policy clear d")
                        .sentence())
                .contains("clear the one on /" + name);
    }
}
