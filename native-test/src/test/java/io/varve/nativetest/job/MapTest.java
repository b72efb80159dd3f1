package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@code varve map}, and the kinds of input that it shares with streaming jobs. */
class MapTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String directory = "/" + cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(Path.of(cluster.mnt() + directory));

    @Test
    void outputsComeInFileOrderAndARetriedTaskPrintsOnce() {
        Result map = shell.run("""
                seq 30000 > numbers
                varve map --split-size 6K "
                    grep -v '^1'
                    if [ \\$mapreduce_task_partition = 2 ] && mkdir $PWD/failed; then exit 3; fi
                    if [ \\$mapreduce_task_partition = 5 ]; then echo remark >&2; fi" numbers > printed
                grep -v '^1' numbers | cmp - printed
                test -d failed
                """).ok();

        assertThat(map.stderr()).contains("remark\n").doesNotContain("varve:");
    }

    @Test
    void patternsAndFoldersGiveEveryKindOfCompressedFileInOneSplit() {
        String printed = shell.ok("""
                mkdir -p logs/a logs/b logs/_temporary logs/c
                { echo 1 | gzip; echo 2 | gzip; } > logs/a/1.GZ
                { echo 3 | bzip2; printf 4 | bzip2; } > logs/a/2.bz2
                { echo 5 | zstd; echo 6 | zstd; } > logs/b/3.zst
                { echo 7 | lz4; echo 8 | lz4 -BD; } > logs/b/4.lz4
                printf 9 > 'logs/c/[5]'
                echo hidden | tee logs/_temporary/x logs/a/_x > logs/b/.x
                varve map 'paste -s' 'logs/[_a]*,logs/{b,z}/*' 'logs/c/[5]'
                """);

        assertThat(printed).isEqualTo("1\t2\t3\t4\t5\t6\t7\t8\t9\n");
    }

    @Test
    void truncatedInputFailsAtOnceAndIsNamed() {
        Result map = shell.run("seq 9999 | gzip > whole.gz; head -c -5 whole.gz > cut.gz; varve map 'wc -l' '*.gz'");

        assertThat(map.sentence()).contains("failed on node-", directory + "/cut.gz is truncated");
        assertThat(map.text()).isEmpty();
    }

    @Test
    void wholeFilesArriveAsTheyAreStoredAndTheReducedResultCanBeKept() {
        shell.ok("""
                mkdir in; head -c 300K /dev/urandom > in/a.zip; printf 'no newline' | gzip > in/b.gz; : > in/c
                varve map --whole-files --split-size 1K --reduce 'tail -c +1' --output out 'md5sum | head -c 32' in
                for file in in/*; do md5sum < $file | head -c 32; done | cmp - out/part-00000
                test -e out/_SUCCESS
                """);
    }

    @Test
    void aClosedPipeEndsTheJobEvenWhileNothingIsPrinted() {
        String sleep = "sleep 601." + ProcessHandle.current().pid();

        Result map = shell.with("SLEEP", sleep).run("""
                seq 1000 > in
                varve map --split-size 1K "head -1; ((mapreduce_task_partition == 0)) || $SLEEP" in | head -1
                """);

        assertThat(map.ok().text() + map.stderr()).isEqualTo("1\n");
        assertThat(shell.run("pgrep -f '^" + sleep + "'").lines()).isEmpty();
    }

    @Test
    @Tag("long")
    void aJobWhoseCommandWasKilledOutrightEndsByItself() {
        String sleep = "sleep 602." + ProcessHandle.current().pid();

        shell.with("SLEEP", sleep).ok("""
                echo x > in
                varve map "$SLEEP" in &
                until pgrep -f "^$SLEEP"; do sleep 0.1; done
                kill -KILL $!
                while pgrep -f "^$SLEEP"; do sleep 0.1; done
                """);

        Await.until("it is listed", () -> shell.ok("varve job list").matches("(?s).* killed [^\n]*" + sleep + ".*"));
    }
}
