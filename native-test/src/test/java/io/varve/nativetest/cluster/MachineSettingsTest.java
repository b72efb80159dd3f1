package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Settings that real machines have, each made in namespaces of the test's own. */
class MachineSettingsTest {
    private static final String DEBIAN_HOSTS = """
            ip link set lo up; ip link add eth0 type veth peer name eth1; ip link set eth0 up; ip link set eth1 up
            ip address add 10.9.0.1/24 dev eth0
            printf '127.0.0.1 localhost\\n127.0.1.1 box1\\n' > hosts; mount --bind hosts /etc/hosts
            export VARVE_CONF=$PWD/box1/varve.conf
            """;
    private static final String NOEXEC_TMP = """
            mkdir tmp; mount -t tmpfs -o noexec none tmp; export JAVA_TOOL_OPTIONS=-Djava.io.tmpdir=$PWD/tmp
            """;

    @TempDir
    Path folder;

    @Test
    void aNameThatLeadsToLoopbackIsNotListenedOnAndDoctorFindsOneThatIs() {
        Result result = inNamespaces("--net", DEBIAN_HOSTS + """
                varve init --name box1 --address box1 --roles meta --conf $VARVE_CONF | grep instead
                grep ^listen $VARVE_CONF
                sed -i s/10.9.0.1/box1/ $VARVE_CONF; { varve doctor 2>&1 || true; } | grep -c '^FAULT.*box1 is 127.0.1.1 here'
                ip address add 10.8.0.1/24 dev eth1
                varve init --name box1 --address box1 --conf $PWD/other/varve.conf
                """);

        assertThat(result.lines())
                .containsExactly(
                        "box1 is 127.0.1.1 here, which no other host can reach, so this host's address is 10.9.0.1 instead.",
                        "listen = 10.9.0.1:7000",
                        "1");
        assertThat(result.sentence()).contains("box1 is 127.0.1.1 here", "10.8.0.1", "/etc/hosts");
        assertThat(folder.resolve("other")).doesNotExist();
    }

    @Test
    void commandsWorkWithANoexecTemporaryFolderAndSayWhyWhenNoFolderWill() {
        LocalCluster cluster = LocalCluster.shared();
        Result result = inNamespaces("", "export VARVE_CONF=" + cluster.conf() + "\n" + NOEXEC_TMP + """
                varve fs -test -d / 2>/dev/null && echo works
                unset JAVA_TOOL_OPTIONS TMPDIR XDG_RUNTIME_DIR
                for each in /tmp /var/tmp /dev/shm "$(getent passwd $UID | cut -d: -f6)"; do
                  mount --rbind $each $each; mount -o remount,bind,noexec $each
                done
                sh "$LAUNCHER" status
                """);

        assertThat(result.text()).isEqualTo("works\n");
        assertThat(result.sentence()).contains("noexec", "Set TMPDIR");
    }

    @Test
    @Tag("long")
    void aWholeClusterRunsWithANoexecTemporaryFolder() {
        Result result = inNamespaces("--net", NOEXEC_TMP + """
                ip link set lo up; trap 'varve cluster down c >/dev/null' EXIT
                varve cluster up c --meta-servers 3 >/dev/null; export VARVE_CONF=$PWD/c/varve.conf
                echo words > c/mnt/in
                for codec in Snappy Lz4; do
                  varve job stream -D mapreduce.output.fileoutputformat.compress=true \\
                    -D mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.${codec}Codec \\
                    -input /in -output /$codec -mapper cat >&2
                  varve fs -text "/$codec/part*" | tr -d '\\t'
                done
                printf '\\x28\\xb5\\x2f\\xfd\\x20\\x05\\x29\\x00\\x00zstd\\n' > c/mnt/in.zst
                varve fs -text /in.zst; varve map cat /in.zst
                ! grep -l 'UnsatisfiedLink\\|noexec' c/log/*
                """);

        assertThat(result.ok().lines()).containsExactly("words", "words", "zstd", "zstd");
    }

    private Result inNamespaces(String more, String script) {
        return Shell.in(folder)
                .with("SCRIPT", script)
                .with("LAUNCHER", Project.launcher())
                .within(Duration.ofMinutes(5))
                .run("unshare --mount " + more + " bash -euo pipefail -c \"$SCRIPT\"");
    }
}
