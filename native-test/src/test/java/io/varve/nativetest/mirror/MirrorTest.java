package io.varve.nativetest.mirror;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What users do with mirrors, between two clusters. Each test has the directory $D in both. */
@Tag("long")
class MirrorTest {
    private static final String MIRROR = "varve mirror /$D --to $B_CONF /$D";
    private static final String BACK = "varve mirror --conf $B_CONF /$D --to $A_CONF /$D";
    private static final String PROMOTE = "varve mirror promote --conf $B_CONF /$D";
    private static final String VERIFY = "varve mirror verify /$D --to $B_CONF /$D";

    private static TwoSites sites;
    private String name;
    private Shell shell;

    @BeforeAll
    static void start() {
        sites = new TwoSites("");
    }

    @AfterAll
    static void stop() {
        sites.close();
    }

    @BeforeEach
    void makeSource() {
        name = sites.a.newDirectory();
        shell = sites.shell
                .with("D", name)
                .with("S", sites.a.mnt().resolve(name))
                .with("T", sites.b.mnt().resolve(name));
        shell.ok("mkdir $S/d; echo one > $S/d/f; head -c 3M /dev/urandom > $S/big");
    }

    @Test
    void theTargetIsReadOnlyUntilPromoted() {
        shell.ok(MIRROR);

        for (String change : List.of(
                "touch $T/new", "echo x >> $T/d/f", "rm $T/big", "mkdir $T/d/e", "chmod 700 $T", "mv $T/big $B/out")) {
            assertThat(shell.run(change).stderr()).as(change).contains("Read-only file system");
        }
        assertThat(shell.run("varve fs --conf $B_CONF -mkdir /$D/e").stderr()).contains("varve mirror promote");
        assertExact();

        shell.ok(PROMOTE + "; " + PROMOTE + "; echo x >> $T/d/f; rm $T/big");
        assertThat(shell.run(MIRROR).sentence()).contains("has been promoted");
        assertThat(shell.run(VERIFY).text()).contains("big\": missing in the target", "d/f\": size differs");
    }

    @Test
    void aDirectoryThatIsNotThisMirrorsIsRefusedEvenWithForce() {
        shell.ok("mkdir $T $A/$D-2; echo precious > $T/f");
        assertThat(shell.run(MIRROR + " --force").sentence()).contains("only an empty directory");

        shell.ok("rm $T/f; varve mirror /$D-2 --to $B_CONF /$D");
        assertThat(shell.run(MIRROR + " --force").sentence()).contains("target of another mirror");
        assertThat(shell.run("varve mirror /$D --to $A_CONF /$D/d/copy").sentence())
                .contains("into itself");
        shell.ok("test ! -e $S/d/copy -a ! -e $S/.snapshot");
    }

    @Test
    void renamesMoveNoDataAndAnOverwriteOnlyItsBytes() {
        shell.ok(MIRROR);
        assertThat(shell.ok(MIRROR)).contains("nothing had changed");

        assertThat(shell.ok("mv $S/big $S/d/; mv $S/d $S/e; " + MIRROR)).contains(" 0 B copied");
        assertThat(shell.ok("printf abc | dd of=$S/e/big bs=3 seek=99 conv=notrunc status=none; " + MIRROR))
                .contains(" 3 B copied");
        assertExact();
    }

    @Test
    void aReaderKeepsItsRoundAndAMountOfTheTargetFollowsTheRounds() {
        shell.ok(MIRROR);

        assertThat(shell.ok("cd $T; exec 3< d/f; echo two > $S/d/f; " + MIRROR + " > /dev/null; cat - d/f <&3"))
                .isEqualTo("one\ntwo\n");
    }

    @Test
    void theTargetAndItsSnapshotCanBeWalkedAtOnce() {
        shell.ok("mkdir -p $S/d/{1,2,3}/a/b/c/d/e/f; " + MIRROR);

        assertThat(shell.ok("cd $T/d/1; find $T/.snapshot > /dev/null; env pwd -P"))
                .endsWith("/" + name + "/d/1\n");
    }

    @Test
    void mirroringBackKeepsWhatWasNeverSentAndCopiesOnlyTheChanges() {
        shell.ok(
                "ln $S/d/f $A/$D-outside; " + MIRROR + "; echo unsent > $S/late; " + PROMOTE + "; echo more >> $T/d/f");

        assertThat(shell.ok(BACK)).contains("kept in its snapshot unmirrored-", " 5 B copied");

        assertExact();
        assertThat(shell.ok("cat $S/.snapshot/unmirrored-*/late $A/$D-outside")).isEqualTo("unsent\none\n");
        assertThat(shell.run(MIRROR + " --force").sentence()).contains("still the target");
        shell.ok("varve mirror promote /$D");
        assertThat(shell.run(BACK).sentence()).contains("has been promoted");
        assertThat(shell.ok("echo home > $S/home; " + MIRROR))
                .contains(" 5 B copied")
                .doesNotContain("kept");
        assertExact();
    }

    @Test
    void snapshotsBelowTheOldSourceNeverLeaveItStuck() {
        shell.ok(MIRROR + "; mkdir $S/late; varve snapshot create /$D/d s; varve snapshot create /$D/late s");
        shell.ok(PROMOTE + "; rm -r $T/d");

        assertThat(shell.run(BACK).sentence()).contains("\"late\" below it has snapshots");
        shell.ok("varve snapshot delete /$D/late s");
        assertThat(shell.run(BACK).stderr()).contains("/d", "has snapshots");

        shell.ok("varve snapshot delete /$D/d s; " + BACK);
        assertExact();
    }

    @Test
    void aMirrorWhoseSnapshotIsGoneNeedsForce() {
        shell.ok(
                MIRROR
                        + "; old=$(ls $S/.snapshot); varve snapshot delete /$D $old; rm $S/d/f; varve snapshot create /$D $old");
        assertThat(shell.run(MIRROR).sentence()).contains("no snapshot in common");

        shell.ok(MIRROR + " --force; test -s $T/.snapshot/unmirrored-*/d/f");
        assertExact();
    }

    @Test
    void aKilledRoundGoesOnWhereItWasAndShowsNothingMeanwhile() throws Exception {
        shell.ok("head -c 9M /dev/urandom > $S/big");
        try (VarveClient client = sites.b.connect();
                Shell.Running command = shell.start("exec " + MIRROR + " --bandwidth 2M")) {
            Await.until(
                    "a third has arrived",
                    () -> client.files()
                                    .fs()
                                    .summarize(client.files()
                                            .stat(ClusterPath.of(name))
                                            .handle())
                                    .getLength()
                            > 3 << 20);
            assertThat(command.isAlive()).isTrue();
        }
        assertThat(shell.ok("ls -A $T")).isEmpty();

        assertThat(shell.ok("echo new > $S/new; " + MIRROR)).containsPattern(" [1-6]\\.\\d MiB copied");
        assertExact();
    }

    @Test
    void aRoundThatCannotBeExactNamesThePathAndIsBegunAnewOnceThatIsMended() {
        String asUser = "setpriv --reuid 1234 --regid 1234 --clear-groups ";
        shell.ok("install -d -o 1234 -g 1234 $T; chown -R 1234:1234 $S; chown 0:0 $S/d/f");

        assertThat(shell.run(asUser + MIRROR).sentence()).contains("/d/f", "owner");
        assertThat(shell.ok("ls -A $T")).isEmpty();

        shell.ok("chown 1234:1234 $S/d/f; " + asUser + MIRROR);
        assertExact();
    }

    @Test
    void triesThatFailLeaveOneSnapshotBetweenThem() {
        String asUser = "setpriv --reuid 1234 --regid 1234 --clear-groups ";
        shell.ok("install -d -o 1234 -g 1234 $T; chown -R 1234:1234 $S; " + asUser + MIRROR);
        shell.ok("chown 0:0 $S/d; chmod 700 $S/d; echo two > $S/d/f");

        for (int i = 0; i < 3; i++) {
            assertThat(shell.run(asUser + MIRROR).stderr()).contains("Permission denied");
        }

        assertThat(shell.run("ls $S/.snapshot").lines()).hasSize(2);
    }

    @Test
    void aScheduleThatAnUnfinishedRoundHoldsUpSaysSoAndCatchesUp() throws Exception {
        try (VarveClient client = sites.b.connect();
                Shell.Running unused = shell.start("exec " + MIRROR + " --bandwidth 64K")) {
            Await.until(
                    "the round has begun",
                    () -> TwoSites.state(sites.b, client, name).hasPending());
        }
        shell.run("varve snapshot schedule --conf $B_CONF /$D --every 1s=1");
        Await.until(
                "the schedule is reported",
                () -> shell.run("varve snapshot schedule --conf $B_CONF 2>&1")
                        .text()
                        .contains("round is unfinished"));

        shell.ok(MIRROR);

        assertThat(shell.ok("ls $T/.snapshot")).contains("1s-");
    }

    @Test
    void roundsThatAreStartedAtOnceTakeTurns() {
        shell.ok(MIRROR);

        shell.ok("for n in 1 2 3; do (for i in 1 2; do echo $i > $S/$n; " + MIRROR
                + " --force; done) & jobs+=($!); done; for job in ${jobs[@]}; do wait $job; done");

        assertExact();
        assertThat(shell.ok("ls $T/.snapshot")).doesNotContain("unmirrored");
    }

    @Test
    void aLargeRoundIsSpreadAndOutlastsADaemon() {
        shell.ok("head -c 20M /dev/urandom > $S/big; for n in $(seq 14); do cp $S/big $S/d/$n; done");
        List<TestProcess> daemons = daemons();

        try (Shell.Running command = shell.start(MIRROR + " --bandwidth 60M")) {
            Await.until(
                    "each daemon has a share",
                    () -> daemons.stream().allMatch(each -> each.log().contains("of a round of \"/" + name + "\"")));
            daemons.get(1).restart();
            assertThat(command.await().ok().stderr()).contains("did not copy its share");
        }
        assertThat(shell.ok(VERIFY)).contains("the target is exact");
    }

    @Test
    void aStandingMirrorOutlastsEveryDaemonAndReportsItsLagAndFailures() {
        shell.ok(MIRROR + " --every 1s");
        assertExact();

        daemons().forEach(TestProcess::restart);
        shell.ok("echo two > $S/d/f");
        Await.until("the change has arrived", () -> shell.ok("cat $T/d/f").equals("two\n"));
        assertThat(shell.ok(VERIFY)).contains("the target is exact");
        assertThat(shell.ok("varve status")).containsPattern("/" + name + " +to .* 1s +\\d+s ");
        assertThat(shell.ok("varve mirror list --conf $B_CONF")).containsPattern("/" + name + " +from .*read-only");
        assertThat(shell.ok("setpriv --reuid 1234 --regid 1234 --clear-groups varve mirror list"))
                .doesNotContain(name);

        shell.ok("mv $T $T-moved");
        Await.until("the move shows", () -> shell.ok("varve status").contains("If the target has been moved"));
        shell.ok("mv $T-moved $T");

        shell.ok(PROMOTE + "; echo mine > $T/d/f");
        Await.until("the failure shows", () -> shell.ok("varve status").contains("has been promoted"));
        assertThat(shell.ok("cat $T/d/f")).isEqualTo("mine\n");
        assertThat(shell.ok("varve mirror stop /$D; varve status")).doesNotContain("has been promoted");
    }

    @Test
    void badInputIsNamedAndClaimsNothing() {
        assertThat(shell.run("varve mirror /$D").sentence()).contains("--to CONF DIR");
        assertThat(shell.run(MIRROR + " --every 0").sentence()).contains("--every");
        assertThat(shell.run(MIRROR + " --bandwidth fast").sentence()).contains("--bandwidth", "'fast'");
        assertThat(shell.run("varve mirror /$D/big --to $B_CONF /$D").sentence())
                .contains("Not a directory");
        assertThat(shell.run("varve mirror promote /$D").sentence()).contains("not a mirror's target");
        shell.ok("test ! -e $T; mkdir $S/.snapshot");
        assertThat(shell.run(MIRROR).sentence()).contains("Cannot take a snapshot");
        shell.ok("rmdir $T");
    }

    private static List<TestProcess> daemons() {
        return sites.a.processes().stream()
                .filter(each -> each.name().startsWith("compute-"))
                .toList();
    }

    private void assertExact() {
        assertThat(sites.image(sites.b.mnt().resolve(name)))
                .isEqualTo(sites.image(sites.a.mnt().resolve(name)));
    }
}
