package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import org.junit.jupiter.api.Test;

/** What the shell reports agrees with what the servers do and hold. */
class AccessAndTotalsTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final Fs fs = Fs.of(cluster);
    private final String name = cluster.newDirectory();
    private final String top = "/" + name;
    private final Shell mount = cluster.shell().cd(cluster.mnt().resolve(name)).with("D", top);

    @Test
    void testAnswersAsAReadOrAWriteWould() {
        // With an empty mask Linux ignores the ACL, so a named user gets the "other" permissions.
        mount.ok("""
                echo x | tee unmasked denied granted
                setfacl -n -m u:4321:r,m::- unmasked; setfacl -m u:4321:- denied; setfacl -m u:4321:rw granted
                varve snapshot create $D s
                """);
        Fs user = fs.as(4321);

        assertThat(user.ok("-cat " + top + "/unmasked")).isEqualTo("x\n");
        assertThat(user.run("-test -r " + top + "/unmasked").exitCode()).isZero();
        assertThat(user.run("-test -r " + top + "/denied").exitCode()).isOne();
        assertThat(user.run("-test -w " + top + "/granted").exitCode()).isZero();
        assertThat(user.run("-test -r " + top + "/.snapshot").exitCode()).isZero();
        assertThat(fs.run("-test -w " + top + "/.snapshot/s/granted").exitCode())
                .isOne();
        mount.ok("varve snapshot delete $D s");
    }

    @Test
    void totalsPastEightExbibytesAreExact() {
        mount.ok("mkdir d; truncate -s 1E d/{1..9}");
        assertThat(fs.ok("-du -s " + top)).startsWith("10376293541461622784  0");

        mount.ok("truncate -s 1E d/{10..33}; mv d e");
        assertThat(fs.ok("-du -s " + top)).startsWith("38046409652025950208  0");
        assertThat(fs.ok("-du -s -h " + top)).startsWith("33 E  0");
        assertThat(mount.ok("varve quota show $D; varve fs -count $D")).contains("33.0 EiB", " " + Long.MAX_VALUE);

        assertThat(mount.ok("varve fsck $D")).contains("33.0 EiB");

        mount.ok("rm e/{2..33}; truncate -s 5 e/1");
        assertThat(fs.ok("-du -s " + top)).startsWith("5  0");
    }
}
