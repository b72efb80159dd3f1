package io.varve.nativetest.web;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.io.Closer;
import com.google.common.net.HostAndPort;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.config.Setting;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** Health, metrics and the doctor. */
class MonitoringTest {
    private final WebCluster web = WebCluster.shared();
    private final Shell shell = web.shellInNewDirectory();

    @Test
    void everyDaemonTellsStrangersOnlyThatItIsWellAndMembersItsMetrics() throws IOException {
        shell.ok("""
                echo some > f
                openssl pkcs12 -in $DIR/keys/node.p12 -passin pass: -nomacver -nodes -out $SCRATCH/member.pem
                openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node:local \\
                  -keyout $SCRATCH/foreign.key -out $SCRATCH/foreign.pem
                """);
        Map<String, String> metrics = Map.of(
                "meta-1", "varve_meta_changes_count ",
                "chunk-1", "varve_chunk_appended_bytes_total ",
                "compute-1", "varve_compute_slots ",
                "web-1", "varve_cluster_chunks_at_risk 0.0");
        for (String daemon : metrics.keySet()) {
            Shell at = shell.with("AT", web.cluster.config().section(daemon).get(Setting.HTTP));
            String curl = "curl -s --cacert $DIR/keys/ca.pem https://$AT/metrics ";
            Await.until(daemon + " is well", () -> at.ok("curl -s $AT/health").equals("ok\n"));
            assertThat(at.ok(curl + "--cert $SCRATCH/member.pem")).contains("varve_healthy 1.0", metrics.get(daemon));
            assertThat(at.ok("curl -s $AT/metrics; " + curl + "; " + curl
                            + "--cert $SCRATCH/foreign.pem --key $SCRATCH/foreign.key || true"))
                    .contains("Metrics are for members")
                    .doesNotContain("varve_");
        }
    }

    @Test
    void strangersCanNeitherHoardHeadersNorLockOthersOut() throws IOException {
        HostAndPort address =
                HostAndPort.fromString(web.cluster.config().section("chunk-1").get(Setting.HTTP));
        try (Closer silent = Closer.create()) {
            for (int i = 0; i < 50; i++) {
                silent.register(new Socket(address.getHost(), address.getPort()));
            }
            assertThat(shell.with("AT", address)
                            .ok("curl -sS $AT/health; curl -sS $(seq -f '-H h%g:x' 200) $AT/health"))
                    .isEqualTo("ok\nThe request's URL or its headers are too long.\n");
        }
    }

    @Test
    void theAlertRulesNameOnlyClusterMetricsThatExist() throws IOException {
        shell.ok("mkdir source; varve mirror $HERE/source --to $DIR/varve.conf $HERE/target --every 1h");
        String rules = Files.readString(Project.root().resolve("docs/alerts.yml"));
        // The web daemon keeps the cluster's status for a moment.
        Await.until(
                "the mirror shows",
                () -> web.send("GET /metrics", web.token).body().contains("_mirror_"));
        String served = web.send("GET /metrics", web.token).body();
        shell.ok("varve mirror stop $HERE/source; varve mirror promote $HERE/target");

        assertThat(Pattern.compile("varve_cluster_\\w+")
                        .matcher(rules)
                        .results()
                        .map(match -> match.group()))
                .isNotEmpty()
                .allMatch(name -> served.contains("# TYPE " + name + " gauge"));
    }

    @Test
    void theDoctorFindsNoFaultInASoundCluster() {
        assertThat(shell.ok("varve doctor"))
                .contains("FUSE", "limits", "disks", "certificates", "All 4 servers accept", "within 5 s of the leader")
                .doesNotContain("FAULT");
    }

    @Test
    void theDoctorNamesEachFaultAndItsMend() {
        Result result = shell.run("""
                cd $SCRATCH; mkdir sick; cp -r $DIR/varve.conf $DIR/keys sick
                chmod 644 sick/keys/node.p12
                printf '[chunk-9]\\nlisten = 127.0.0.1:1\\nhttp = 127.0.0.1:1\\ndata = /dev/shm\\n' >> sick/varve.conf
                ulimit -n 1000
                varve doctor --conf sick/varve.conf
                """);
        assertThat(result.sentence()).isEqualTo("Found 4 faults.");
        assertThat(result.text())
                .containsPattern("may open only 1000 files.\n +To mend it: raise nofile")
                .containsPattern("/dev/shm is tmpfs, which a reboot empties.\n +To mend it: stop the server")
                .containsPattern("Anyone on this machine may read the credential .*\n +To mend it: run 'chmod 600'")
                .contains("The http address of chunk-9, 127.0.0.1:1, takes no connection")
                .containsPattern("chunk-9: Cannot reach 127.0.0.1:1 .*\n +To mend it: start it");
    }
}
