package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class TrashTest {
    private static final String STORED = "Stored this daemon's trash-keep";

    private final LocalCluster cluster = LocalCluster.shared();
    private final Fs fs = Fs.of(cluster);
    private final String directory = "/" + cluster.newDirectory();
    private final Shell shell = cluster.shell().with("D", directory);

    @Test
    void whatIsRemovedCanBeHadBackAndReplacesNothing() {
        String trash = "/user/root/.Trash/Current" + directory;
        shell.ok("echo first > $MNT$D/f");
        assertThat(fs.run("-rm " + directory + "/f").ok().stderr()).contains("to trash at: " + trash + "/f\n");
        shell.ok("mkdir $MNT$D/f; echo second > $MNT$D/f/g");
        fs.ok("-rm " + directory + "/f/g");

        assertThat(fs.ok("-cat " + trash + "/f " + trash + "/f*/g")).isEqualTo("first\nsecond\n");
        fs.ok("-mv " + trash + "/f " + directory + "/back");
        assertThat(shell.ok("cat $MNT$D/back; stat -c %a $MNT/user/root/.Trash"))
                .isEqualTo("first\n700\n");
        assertThat(fs.ok("-rm -r " + trash)).isEqualTo("Deleted " + trash + "\n");
        assertThat(fs.run("-rm -r /user").stderr()).contains("contains the trash");
    }

    @Test
    void aUserWithoutAHomeRemovesIntoTheClustersTrashAndWithOneIntoTheirOwn() {
        Fs user = fs.as(5101);
        shell.ok("cd $MNT$D; mkdir -p t/roots; touch t/mine t/roots/f; echo mine | tee f > g; chown 5101 . t t/mine");

        assertThat(user.run("-rm " + directory + "/g").ok().stderr()).contains("varve trash restore");
        Result refused = user.run("-rm -r " + directory + "/t");

        assertThat(refused.stderr()).hasLineCount(1).contains("t/roots/f", "nothing was removed");
        assertThat(shell.ok("varve trash restore $D/g >&2; cd $MNT$D; test -e t/mine; cat g"))
                .isEqualTo("mine\n");
        assertThat(user.run("-ls").stderr()).hasLineCount(1).contains("no home directory");
        fs.ok("-mkdir -p /user/5101");
        fs.ok("-chown 5101 /user/5101");
        user.ok("-rm " + directory + "/f");
        user.ok("-expunge");
        assertThat(user.ok("-cat .Trash/[0-9]*" + directory + "/f")).isEqualTo("mine\n");
        user.ok("-expunge -immediate");
        assertThat(user.ok("-ls .Trash")).isEmpty();
    }

    @Test
    @Tag("long")
    void theLongestTrashKeepOfAnyDaemonHoldsUntilThatDaemonIsForgotten() {
        try (LocalCluster mixed = LocalCluster.start("--chunk-servers 1")) {
            Shell there = mixed.shell().cd(mixed.mnt());
            there.ok("""
                    sed -i -e '1i trash-keep = 1s' -e '/^.compute-1.$/a trash-keep = 30d' "$VARVE_CONF"
                    mkdir -p user/root/.Trash/250101000000
                    """);
            TestProcess compute = mixed.process("compute-1");
            compute.restart();
            Await.until("it has stored its setting", () -> compute.log().contains(STORED));
            compute.stop();

            TestProcess meta = mixed.process("meta-1");
            meta.restart();
            Await.until("it leads, with the shorter setting", () -> meta.log().contains(STORED));
            assertThat(there.ok("sleep 2; ls user/root/.Trash")).isEqualTo("250101000000\n");

            there.ok("varve admin forget compute-1");
            Await.until(
                    "the checkpoint has gone",
                    () -> there.ok("ls user/root/.Trash").isEmpty());
        }
    }

    @Test
    void withNoComputeDaemonTheTrashEmptiesItselfOfAllThatItsOwnerCouldDeleteAndNoMore() {
        try (LocalCluster hasty = LocalCluster.start("--chunk-servers 1")) {
            hasty.addSetting("trash-keep = 1s");
            hasty.process("compute-1").stop();
            Shell there = hasty.shell().cd(hasty.mnt());
            there.ok("""
                    mkdir -p user/5102 user/5103/.Trash/Current d/{outside,tree/{readonly,roots}}
                    touch d/outside/f d/tree/{readonly,roots}/f; ln -s /d/outside d/tree/link
                    chown -Rh 5102 d user/5102; chown -R 0 d/tree/roots; chmod 555 d/tree/readonly
                    # The owner of a home can rename another's directory in it to .Trash.
                    chown 5103 user/5103
                    """);
            Fs.of(hasty).as(5102).ok("-rm -r /d/tree");

            hasty.process("meta-1").stop();
            hasty.process("meta-1").start();

            Await.until(
                    "only root's file is left",
                    () -> there.ok("find user ! -type d").matches("user/5102/\\.Trash/\\d{12}/d/tree/roots/f\n"));
            there.ok("test -f d/outside/f; test -d user/5103/.Trash/Current");
        }
    }
}
