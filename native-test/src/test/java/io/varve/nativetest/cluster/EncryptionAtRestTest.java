package io.varve.nativetest.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Three meta servers and TLS. "Zanzibar" is in files' content and "Timbuktu" in their names. */
@Tag("long")
class EncryptionAtRestTest {
    private static final String FILL = """
            seq -f 'Zanzibar %g' 150000 > text
            cp text $MNT/Timbuktu-large; echo Zanzibar > $MNT/Timbuktu-small; ln -s Zanzibar $MNT/Timbuktu-link
            """;
    private static final String CHECK =
            "varve fs -cat /Timbuktu-large | cmp - text; grep -qx Zanzibar $MNT/Timbuktu-small";

    private static final String LEAKS =
            "grep -rlaE 'Zanzibar|Timbuktu' $DIR/meta-* $DIR/chunk-* $DIR/compute-* | sort || true";

    private final LocalCluster cluster = LocalCluster.prepare();
    private final Shell shell = cluster.shell().within(Duration.ofMinutes(4));

    @AfterEach
    void stop() {
        cluster.close();
    }

    @Test
    void aClusterThatIsEncryptedFromTheStartShowsNothingAndLosesNothingWithoutItsKey() {
        start("--encrypt");
        shell.ok(FILL + "varve admin backup backup");

        assertThat(leaksDuringAJob()).isEmpty();
        assertThat(shell.ok(LEAKS + "; grep -caE 'Zanzibar|Timbuktu' backup || true"))
                .isEqualTo("0\n");
        assertThat(shell.ok("for n in 1 2 3; do varve admin audit --name meta-$n; done"))
                .contains("path=\"/Timbuktu-small\"");

        cluster.down();
        String fingerprint = "find $DIR/meta-* $DIR/chunk-*/chunks -type f -exec cksum {} + | sort";
        String before = shell.ok("cp -r $DIR/keys/encryption saved; " + fingerprint);
        String startOne = "varve meta-server --name meta-2";
        shell.ok("sed -i -E 's/[0-9a-f]{8}$/00000000/' $DIR/keys/encryption/*");
        assertThat(shell.run(startOne).sentence()).contains(".key is damaged or is another cluster's key");
        shell.ok("rm -r $DIR/keys/encryption");
        assertThat(shell.run(startOne).sentence()).contains("is encrypted with the key", "keys/encryption");
        assertThat(shell.ok(fingerprint)).isEqualTo(before);

        shell.ok("rm -r $DIR/meta-*");
        assertThat(shell.run("varve admin restore backup --name meta-1").sentence())
                .contains("is encrypted with the key");
        shell.ok("cp -r saved $DIR/keys/encryption; varve admin restore backup --name meta-1");
        cluster.up();
        assertThat(shell.ok(CHECK + "; " + LEAKS)).isEmpty();
    }

    @Test
    void encryptionIsTurnedOnLaterThroughAKillAndItsKeyIsRotated() {
        start("");
        shell.ok(FILL + "varve admin backup plain-backup");
        assertThat(shell.ok(LEAKS)).contains("/chunks/", "/log_", "/checkpoint-", "/audit.log");
        assertThat(leaksDuringAJob()).contains("/scratch/", "/varve-task-");
        assertThat(shell.run("varve admin rotate-key").sentence()).contains("not encrypted");

        cluster.process("meta-3").kill();
        assertThat(shell.run("varve admin encrypt").sentence()).contains(cluster.address("meta-3"));
        cluster.up();
        assertThat(shell.ok("varve admin encrypt")).contains("copies are still to be rewritten");
        cluster.killAll();
        cluster.up();
        assertThat(shell.ok("varve admin encrypt --wait; varve status")).contains("Everything is encrypted with key");
        assertThat(shell.ok(CHECK + "; " + LEAKS) + leaksDuringAJob()).isEmpty();

        shell.ok("cp -r $DIR/keys/encryption old-keys; varve admin rotate-key --wait");
        cluster.down();
        shell.ok("for key in $(ls old-keys); do rm $DIR/keys/encryption/$key; done");
        cluster.up();
        shell.ok(CHECK + "; varve fsck --verify");
        assertThat(shell.ok("for n in 1 2 3; do varve admin audit --name meta-$n; done"))
                .contains("path=\"/Timbuktu-small\"", "op=replace-key");

        assertThatAPlainBackupDoesNotHarmChunksWhoseKeyIsMissing();
    }

    private void assertThatAPlainBackupDoesNotHarmChunksWhoseKeyIsMissing() {
        cluster.down();
        String fingerprint = "cksum $DIR/chunk-1/chunks/*";
        String before = shell.ok(fingerprint);
        shell.ok("rm -r $DIR/meta-*; mv $DIR/keys/encryption saved; varve admin restore plain-backup --name meta-1");
        cluster.process("meta-1").start();
        cluster.process("chunk-1").start();

        Await.until(
                "the status names the key",
                () -> cluster.status().getProblemsList().stream()
                        .anyMatch(problem ->
                                problem.startsWith("The data of chunk server chunk-1 is encrypted with the key")));
        assertThat(shell.ok(fingerprint)).isEqualTo(before);
        shell.ok("mv saved $DIR/keys/encryption");
        cluster.up();
        Await.until(
                "the metadata follows the chunks",
                () -> cluster.status().getEncryption().getKeyNumber() > 0);
        assertThat(shell.ok("varve admin encrypt --wait > /dev/null; " + CHECK + "; " + LEAKS))
                .isEmpty();
    }

    private void start(String options) {
        cluster.up("--meta-servers 3 --chunk-servers 2 --block-size 1M " + options);
        cluster.down();
        cluster.addSetting("local-sockets = false");
        cluster.up();
    }

    /** The reducer looks, while the maps' outputs, its own input and its folder exist. */
    private String leaksDuringAJob() {
        return shell.with("OUT", "/" + cluster.newDirectory() + "/out").ok("""
                echo Zanzibar > shipped
                varve job stream -files shipped -input /Timbuktu-large -output $OUT -mapper cat -numReduceTasks 1 \\
                  -reducer "wc -l; grep -rlaE 'Zanzibar|Timbuktu' $DIR/compute-* || true" &> job.log
                [ $(head -n 1 $MNT$OUT/part-*) = 150000 ]; tail -n +2 $MNT$OUT/part-*
                """);
    }
}
