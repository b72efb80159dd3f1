package io.varve.nativetest.job;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** What a job reads, writes and says, through the command line. */
class StreamJobTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String directory = "/" + cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(Path.of(cluster.mnt() + directory));

    @Test
    void everyRecordArrivesOnceWithItsBytesUnchanged() {
        shell.ok("""
                mkdir -p in/deeper
                printf 'no tab\\ntrailing tab\\t\\nk\\tv\\tw\\n\\n' > in/é
                printf '\\xef\\xbb\\xbfcrlf\\r\\nlone\\rreturn\\r\\n' > in/😀
                printf 'nul\\0\\xff\\nno newline' > in/$'\\xff'
                printf 'also none' > in/deeper/$'new\\nline'
                : > in/empty
                echo skipped | tee in/_log > in/.hidden
                varve job stream -D mapreduce.input.fileinputformat.split.maxsize=7 \\
                    -input in/é in/😀 -input in/$'\\xff' in/deeper in/empty -output small -mapper cat -reducer cat
                varve job stream -input in -output whole -mapper cat -numReduceTasks 0

                { cat in/é in/😀 in/$'\\xff'; echo; cat in/deeper/*; echo; } | sort > expected
                sort small/part-00000 | cmp - expected
                cat whole/part-* | sort | cmp - expected
                """);

        assertThat(shell.run("ls -A whole").lines()).containsExactly("_SUCCESS", "part-00000");
    }

    @Test
    void aFailingMapperShowsItsStderrAndItsSplitAndLeavesNothing() {
        Result job =
                shell.run("echo x > in; varve job stream -input in -output new/out -mapper 'echo boom >&2; exit 2'");

        assertThat(job.exitCode()).isEqualTo(1);
        assertThat(job.text()).isEmpty();
        assertThat(job.stderr()).startsWith("boom\nvarve: job-").contains(directory + "/in, bytes 0-2", "status 2");
        assertThat(shell.ok("ls -A")).isEqualTo("in\n");
        assertThat(shell.ok("varve job logs " + idIn(job.stderr()))).contains("status 2.\nboom\n");
    }

    @Test
    void aScriptWithCrlfOrAMissingProgramFailsAtOnceAndNamesTheCause() {
        shell.ok("echo x > in; printf '#!/bin/sh\\r\\ncat\\r\\n' > $SCRATCH/windows.sh");

        Result crlf =
                shell.run("varve job stream -input in -output out -file $SCRATCH/windows.sh -mapper ./windows.sh");
        Result missing = shell.run("varve job stream -input in -output out -mapper cat -reducer 'nowhere | cat'");

        assertThat(crlf.stderr()).contains("windows.sh has Windows (CRLF) line endings", ") failed on node-");
        assertThat(missing.stderr()).contains("nowhere: command not found", "reduce 0 failed on node-");
        assertThat(shell.ok("ls -A")).isEqualTo("in\n");
    }

    @Test
    void anExistingOutputOrUnreadableInputIsRefusedAndNothingChanges() {
        shell.ok("mkdir out; echo x | tee in | gzip > in.ZIP");

        assertThat(shell.run("varve job stream -input in -output out -mapper cat")
                        .sentence())
                .startsWith("The output " + directory + "/out already exists");
        assertThat(shell.run("varve job stream -input in.ZIP -output new -mapper cat")
                        .sentence())
                .contains("in.ZIP is a .zip file");
        assertThat(shell.run("varve job stream -D mapreduce.b=c -input in -output new -mapper cat")
                        .sentence())
                .isEqualTo("The property mapreduce.b is not supported.");
        assertThat(shell.run("ls -A . out").lines()).containsExactly(".:", "in", "in.ZIP", "out", "", "out:");
    }

    @Test
    void anOutputThatAppearsInMidJobIsNotReplaced() {
        Result job = shell.run("echo x > in; varve job stream -input in -output out -mapper \"mkdir $PWD/out; cat\"");

        assertThat(job.sentence()).endsWith("/out while the job ran; it was left alone.");
        assertThat(shell.run("ls -A . out").lines()).containsExactly(".:", "in", "out", "", "out:");
    }

    @Test
    void aTerminalShowsProgressAndCtrlCEndsTheJobWithAllItsProcesses() {
        String sleep = "sleep 600." + ProcessHandle.current().pid();
        Path screen = cluster.scratch().resolve("screen");

        Result job = shell.with("SCREEN", screen)
                .with("MAPPER", "setsid " + sleep + " & " + sleep)
                .run("""
                echo x > in
                { until grep -qs 'map 0/1' $SCREEN && [ $(pgrep -cf '^%s') = 2 ]; do sleep 0.1; done; printf '\\3'; } |
                    script -qefc 'exec varve job stream -input in -output out -mapper "$MAPPER"' $SCREEN
                """.formatted(sleep));

        assertThat(job.exitCode()).isEqualTo(130);
        assertThat(job.text()).contains("map 0/1 reduce 0/1", "It was killed on request.");
        assertThat(shell.run("pgrep -f '^" + sleep + "'").lines()).isEmpty();
        assertThat(shell.ok("ls -A")).isEqualTo("in\n");
    }

    @Test
    void aJobHasItsSubmittersRightsAndIsHiddenFromOthers() {
        Shell users = shell.with("JAVA_HOME", System.getProperty("java.home"))
                .with("VARVE", Project.installInto(cluster.scratch().resolve("for-jobs")));
        String ada = "setpriv --reuid 4001 --regid 4002 --groups 4003 $VARVE job ";
        String ben = "setpriv --reuid 4005 --regid 4005 --clear-groups $VARVE job ";
        users.ok("""
                chmod 777 .; mkdir closed
                echo x | tee in > secret; chmod 600 secret; chgrp 4003 in; chmod 640 in
                printf '%s\\n' '#!/bin/sh' 'id -u; id -G; echo "${JAVA_HOME:-clean} $WORD"' 'echo own > $PWD/f; cat f' \\
                    'cat "$1" || echo refused' > $SCRATCH/probe.sh
                """);

        String id = idIn(users.ok("umask 027; " + ada + """
                stream -input in -output new/out -reducer NONE -cmdenv WORD="it's \\$X" \\
                    -files $SCRATCH/probe.sh#probe -mapper "probe $DIR/keys/node.p12"
                """));

        assertThat(users.run("cat new/out/part-00000; stat -c '%u %g %a' new new/out new/out/*")
                        .lines())
                .containsExactly(
                        "4001",
                        "4002 4003",
                        "clean it's $X",
                        "own",
                        "refused",
                        "4001 4002 750",
                        "4001 4002 750",
                        "4001 4002 640",
                        "4001 4002 640");
        assertThat(users.run(ada + "stream -input secret -output a -mapper cat").sentence())
                .contains("/secret: ", "ermission");
        assertThat(users.run(ada + "stream -input in -output closed/b -mapper cat")
                        .sentence())
                .contains("cannot be made", "ermission");
        assertThat(users.ok(ada.replace(" job ", " map ") + "'id -u; cat' in")).isEqualTo("4001\nx\n");
        assertThat(users.run(ben + "logs " + id).sentence()).isEqualTo(id + " belongs to another user.");
        assertThat(users.ok(ben + "list")).doesNotContain(id);
        assertThat(users.ok(ada + "list")).containsPattern(id + " +succeeded");
        assertThat(users.run("ls -A").lines()).containsExactly("closed", "in", "new", "secret");
    }

    static String idIn(String text) {
        return text.substring(text.indexOf("job-")).substring(0, "job-".length() + 12);
    }
}
