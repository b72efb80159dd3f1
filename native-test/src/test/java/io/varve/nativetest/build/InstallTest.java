package io.varve.nativetest.build;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What {@code make install} leaves. The package, and all that needs systemd, are for {@code make test-systemd}. */
class InstallTest {
    private static LocalCluster cluster;
    private static Shell shell;

    @BeforeAll
    static void install() {
        cluster = LocalCluster.shared();
        shell = cluster.shell()
                .with("TOP", Project.root())
                .with("OPT", cluster.scratch().resolve("staged/opt/v"));
        shell.ok("mkdir -p $OPT/lib/varve/data; echo mine >$OPT/lib/varve/data/file");
        shell.ok("umask 077; PREFIX=/opt/v DESTDIR=$SCRATCH/staged \"$TOP\"/scripts/install");
    }

    @Test
    void allOfItIsUnderThePrefixAndTheUnitsPointThere() {
        assertThat(shell.ok("find staged ! -type d ! -path 'staged/opt/v/*'; find $OPT ! -type l ! -perm -o=r"))
                .isEmpty();
        assertThat(shell.run("grep -h ^Exec $OPT/lib/systemd/system/*").lines())
                .isNotEmpty()
                .allMatch(line -> line.matches("Exec\\w+=/opt/v/.*"));
        assertThat(shell.ok("cat $OPT/share/man/man1/varve-admin.1")).contains("varve admin invite", "\\-\\-user USER");
        assertThat(shell.ok("""
                source $OPT/share/bash-completion/completions/varve
                set +e
                COMP_WORDS=(varve admin rev) COMP_CWORD=2 COMP_LINE='varve admin rev'
                _complete_varve; echo "${COMPREPLY[@]}"
                """)).isEqualTo("revoke\n");
    }

    @Test
    void whatItDidNotPutThereStays() {
        assertThat(shell.ok("cat $OPT/lib/varve/data/file")).isEqualTo("mine\n");
    }

    @Test
    void theInstalledCommandFindsItsJarsRelativeToItself() {
        assertThat(shell.ok("$OPT/bin/varve classpath")).startsWith(cluster.scratch() + "/staged/opt/v/lib/varve/");
    }

    @Test
    void theHadoopHomeWorksAndStaysOffThePath() {
        assertThat(shell.ok("ls $OPT/bin")).isEqualTo("varve\n");
        assertThat(shell.with("TEST", cluster.newDirectory()).ok("""
                home=$($OPT/bin/varve hadoop-home)
                [[ $home == $OPT/* && -z $(find -L $home -type l) ]]
                echo there > $MNT/$TEST/file
                $home/bin/hdfs dfs -cat hdfs:///$TEST/file
                """)).isEqualTo("there\n");
    }

    @Test
    void withoutSystemdTheHelperMountsByItself() {
        assertThat(shell.with("TEST", cluster.newDirectory()).ok("""
                echo there > $MNT/$TEST/file; mkdir helped
                unshare --mount bash -e -c '
                  mount -t tmpfs none /run
                  $OPT/lib/varve/bin/mount.varve "$VARVE_CONF#/$TEST" helped -o rw,nofail,_netdev
                  cat helped/file
                  umount helped'
                """)).isEqualTo("there\n");
    }

    @Test
    void aDaemonPutsAFullLogAside() {
        assertThat(shell.ok("""
                mkdir logged; truncate -s 16M full.log
                varve mount logged --log full.log
                umount logged
                stat -c %s full.log.1; grep -c 'is ready' full.log
                """)).isEqualTo((16 << 20) + "\n1\n");
    }
}
