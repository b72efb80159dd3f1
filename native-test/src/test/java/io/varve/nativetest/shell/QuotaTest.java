package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.io.ByteArrayInputStream;
import org.junit.jupiter.api.Test;

class QuotaTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String name = cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(cluster.mnt().resolve(name));

    @Test
    void aQuotaOfNamesRefusesTheNextOneHoweverItComes() {
        shell.ok("mkdir q; touch outside; varve quota set q --names 3; mkdir q/d; touch q/d/f");

        Result refused =
                shell.run("set +e; touch q/g; mkdir q/d/e; ln -s f q/l; ln outside q/h; mv outside q; : > q/i");

        assertThat(refused.stderr().lines()).hasSize(6).allMatch(line -> line.endsWith("Disk quota exceeded"));
        assertThat(shell.ok("mv q/d/f q/f; rm q/f; mv outside q; varve quota show q"))
                .startsWith("names: 3 of 3\n");
    }

    @Test
    void aWriteIntoAHolePastTheQuotaFailsItselfAndAnOverwriteBesideItWorks() {
        shell.ok("varve quota set . --bytes 3M; truncate -s 100M f");

        assertThat(shell.ok("""
                python3 - <<'END'
                import errno, os
                f = os.open("f", os.O_WRONLY)
                def write(offset, length):
                    try:
                        return os.pwrite(f, bytes(length), offset)
                    except OSError as error:
                        return errno.errorcode[error.errno]
                print([write(n << 22, 1 << 18) for n in range(5)], write(1 << 22, 1 << 18), write(1 << 18, 1))
                os.close(f)
                END""")).isEqualTo("[262144, 262144, 262144, 262144, 'EDQUOT'] 262144 EDQUOT\n");
    }

    @Test
    void whatAUsersSnapshotHoldsCountsUntilItIsDeletedAndWhatRootsHoldsDoesNot() {
        Shell user = shell.with("VARVE", Project.installInto(cluster.scratch().resolve(name)));
        String prelude =
                "as_user() { setpriv --reuid 5101 --regid 5101 --clear-groups \"$@\"; }; fill() { as_user sh -c 'head -c 1000000 /dev/zero > f'; }; ";
        user.ok(prelude
                + "chown 5101 .; varve quota set . --bytes 3M; fill; varve snapshot create . roots; rm f; fill");
        user.ok(prelude + "as_user \"$VARVE\" snapshot create . own; rm f");

        assertThat(user.run(prelude + "fill").stderr()).contains("Disk quota exceeded");
        assertThat(user.ok("varve quota show .")).contains("only users' snapshots hold 1 name and 2.9");
        user.ok(prelude + "as_user \"$VARVE\" snapshot delete . own; fill; varve snapshot delete . roots");
    }

    @Test
    void aQuotaOfBytesFailsTheWriteItselfSoThatAShellSeesIt() {
        shell.ok("varve quota set . --bytes 3M; head -c 1048570 /dev/zero > nearly");

        assertThat(shell.run("echo more than six bytes > f").stderr()).contains("Disk quota exceeded");
        assertThat(shell.run("echo more than six bytes >> nearly").stderr()).contains("Disk quota exceeded");
        assertThat(shell.run("cp nearly copy").stderr()).contains("Disk quota exceeded");
        assertThat(Fs.of(cluster)
                        .run("-put - /" + name + "/put", new ByteArrayInputStream(new byte[99]))
                        .stderr())
                .contains("used up its quota");
        shell.ok("test ! -e put; echo overwritten | dd of=nearly conv=notrunc status=none");
        shell.ok("rm nearly; echo more than six bytes > f");
        shell.ok("varve quota clear .; head -c 2000000 /dev/zero > large");
    }
}
