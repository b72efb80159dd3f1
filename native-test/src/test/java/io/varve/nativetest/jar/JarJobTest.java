package io.varve.nativetest.jar;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** {@code varve job jar} with jobs of our own. Scripts start in a new directory of the mount, whose path is $D. */
class JarJobTest {
    private static final String SCRIPTED = "varve job jar $JOBS ${OWN}Scripted $BRIEF ";
    private static final String JACKSON = "com.fasterxml.jackson.core.JsonFactory";
    private static final String WITH_JACKSON = "-libjars " + Jars.FETCHED.resolve("formats/jackson-core.jar");

    private final LocalCluster cluster = LocalCluster.shared();
    private Shell shell;

    @BeforeEach
    void enterANewDirectory() {
        String name = cluster.newDirectory();
        shell = Jars.addTo(cluster.shell(), cluster.scratch())
                .cd(cluster.mnt().resolve(name))
                .with("D", "/" + name)
                .with("LOCAL", cluster.scratch().resolve(name));
        shell.ok("mkdir -m 777 $LOCAL; mkdir in");
    }

    @Test
    void theOldApiHasItsCombinerPartitionerComparatorsCountersAndCache() {
        Result job = shell.run("""
                        echo 'apple the zebra avocado apple of' > in/one; echo 'nut the cherry zebra zoo' > in/two
                        cd $LOCAL; mkdir inner; echo the > words; echo of > inner/stop; tar czf more.tgz inner
                        varve job jar $JOBS ${OWN}OldApi $BRIEF -files 'words#stop' -archives 'more.tgz#more' $MNT$D/in $D/out
                        """).ok();

        assertThat(job.text()).isEqualTo("3\n");
        assertThat(shell.ok("ls -A out")).isEqualTo("_SUCCESS\npart-00000\npart-00001\n");
        assertThat(shell.ok("cat out/part-00000")).isEqualTo("cherry\t1\navocado\t3\n");
        assertThat(shell.ok("cat out/part-00001")).isEqualTo("zoo\t3\nnut\t1\n");
        assertThat(shell.ok("varve job status " + Jars.idIn(job)))
                .containsPattern("my%3Awords:stopped +3\n")
                .containsPattern("COMBINE_INPUT_RECORDS +8\n")
                .containsPattern("COMBINE_OUTPUT_RECORDS +7\n")
                .containsPattern("maps.data_local +2\n");
    }

    @Test
    void aJobReadsSequenceFileAvroParquetAndOrcWithLibjars() {
        shell.with("FORMATS", Jars.FETCHED.resolve("formats")).ok("""
                cd $LOCAL
                $JDK/javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -proc:none -nowarn -d classes \\
                    -cp "$(varve classpath --hadoop):$FORMATS/*" $CLASSES/jar/Formats.java
                $JDK/jar -J-XX:TieredStopAtLevel=1 cfe formats.jar Formats -C classes .
                varve job jar formats.jar $BRIEF -libjars "$(ls $FORMATS/*.jar | paste -sd,)" $D
                """);

        assertThat(shell.ok("cat sums/part-r-00000"))
                .isEqualTo("avro\t500500\norc\t500500\nparquet\t500500\nsequence\t500500\n");
    }

    @Test
    void tasksThatShareAJvmSeeNothingOfEachOtherAndRunAsAUserWithoutAHome() {
        Shell ada = shell.with("JAVA_HOME", System.getProperty("java.home"))
                .with("VARVE", Project.installWithHadoopInto(cluster.scratch().resolve("for-jars")));
        ada.ok("""
                chmod 777 .
                for n in $(seq 16); do printf '%s\\n' statics jvm 'shell ls left; touch left; echo none' > in/$n; done
                echo "shell id -u; id -G; echo \\$WORD; cat $DIR/keys/node.p12 || echo refused" > in/probe
                cd $LOCAL
                setpriv --reuid 4001 --regid 4002 --groups 4003 $VARVE job jar $JOBS ${OWN}Scripted $BRIEF \\
                    -Dsteps=$LOCAL/steps -Dmapred.child.env='WORD=a b,OTHER=c' $D/in $D/out
                """);

        List<String> seen = shell.run("cat out/part-r-00000").lines();
        assertThat(seen)
                .filteredOn(line -> line.startsWith("statics"))
                .hasSize(16)
                .containsOnly("statics\t1");
        assertThat(seen)
                .filteredOn(line -> line.startsWith("shell"))
                .containsOnly("shell\tnone", "shell\t4001 4002 4003 a b refused");
        List<String> folders = seen.stream()
                .filter(line -> line.startsWith("jvm\t"))
                .map(line -> line.substring("jvm\t".length()))
                .distinct()
                .toList();
        assertThat(folders).hasSizeLessThan(16);
        assertThat(shell.ok("cat $LOCAL/steps")).isEqualTo("setupJob 4001\ncommitTask 4001\ncommitJob 4001\n");
        assertThat(shell.ok("ls -A; stat -c %u out/*")).isEqualTo("in\nout\n4001\n4001\n");
    }

    @Test
    void aFailureShowsTheTasksOutputAndItsSplitAndLeavesNothing() {
        Result job = shell.run("echo 'throw boom' > in/bad; " + SCRIPTED
                + "-Dsteps=$LOCAL/steps -Dmapreduce.map.maxattempts=1 -Dreport=true $D/in $D/out");

        assertThat(job.exitCode()).isEqualTo(1);
        assertThat(job.text()).startsWith("""
                MAP FAILED timed=true read=0 failures=1
                REDUCE KILLED timed=false read=0 failures=0
                m_000000_0 FAILED
                Error: java.lang.IllegalStateException: boom
                \tat io.varve.nativetest.jar.jobs.Scripted$Obeying.map(""");
        assertThat(job.stderr())
                .contains("about to fail", "Scripted$Obeying.map")
                .containsPattern("varve: job-\\w+: map 0 \\(/test-\\d+/in/bad, bytes 0-11\\) failed on \\S+: "
                        + "java.lang.IllegalStateException: boom\n");
        assertThat(shell.ok("varve job logs " + Jars.idIn(job))).contains("about to fail");
        assertThat(shell.ok("ls -A; cat $LOCAL/steps")).isEqualTo("in\nsetupJob 0\nabortJob-FAILED 0\n");
    }

    @Test
    void aJobWritesZstdAndReportsItsTasksAndItsBytes() {
        String report = shell.ok("printf 'a 1\\nb 2\\n' | zstd > in/one.zst; " + SCRIPTED + """
                -Dreport=true -Dmapreduce.output.fileoutputformat.compress=true \\
                    -Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.ZStandardCodec $D/in $D/out
                """);

        assertThat(shell.ok("zstd -dc out/part-r-00000.zst")).isEqualTo("a\t1\nb\t2\n");
        assertThat(report).isEqualTo("""
                MAP COMPLETE timed=true read=2 failures=0
                REDUCE COMPLETE timed=true read=0 failures=0
                m_000000_0 SUCCEEDED
                r_000000_0 SUCCEEDED
                written=""" + shell.ok("stat -c %s out/part-r-00000.zst"));
    }

    @Test
    @Tag("long")
    void aTasksOwnConfigurationHasTheDefaultFileSystemOfItsDrivers() {
        assertThat(shell.ok("""
                hadoop=$(varve hadoop-home)/bin/hadoop
                echo default-fs > in/one
                echo '<configuration><property><name>fs.defaultFS</name><value>hdfs://old.invalid</value></property></configuration>' \\
                  > $LOCAL/core-site.xml
                $hadoop --config $LOCAL jar $JOBS ${OWN}Scripted $BRIEF -fs varve:/// $D/in $D/unlisted
                echo "owner $D" >> in/one
                sed '1i hdfs-authorities = listed.invalid' $VARVE_CONF > $DIR$D.conf
                VARVE_CONF=$DIR$D.conf $hadoop jar $JOBS ${OWN}Scripted $BRIEF $D/in $D/listed
                cat {unlisted,listed}/part-*
                """))
                .isEqualTo("default-fs\thdfs://old.invalid\ndefault-fs\thdfs://listed.invalid\nowner\troot\n");
    }

    @Test
    @Tag("long")
    void aJobSeesHadoopsLibrariesAndItsOwnVersionsWinUnlessItAsksOtherwise() {
        shell.ok("printf 'source %s\\n' " + JACKSON + " com.google.common.base.Ascii > in/one");
        String own = "(?s).*/cache/\\d+/jackson-core.jar\n.*/lib/job/guava.jar\n";
        String hadoops = "(?s).*/lib/job/jackson-core.jar\n.*/lib/job/guava.jar\n";

        assertThat(sources("")).matches(hadoops);
        assertThat(sources(WITH_JACKSON)).matches(own);
        assertThat(sources(WITH_JACKSON + " -Dmapreduce.job.jvm.numtasks=1")).matches(own);
        assertThat(sources(WITH_JACKSON + " -Dmapreduce.job.user.classpath.first=false"))
                .matches(hadoops);
    }

    @Test
    @Tag("long")
    void aJobThatHoldsLibrariesTooOldForHadoopStillRuns() {
        shell.with("OLD", Jars.FETCHED.resolve("old")).ok("""
                echo 'say hello' > in/one
                cp $JOBS $LOCAL/fat.jar; cp -R $OLD $LOCAL/lib; $JDK/jar uf $LOCAL/fat.jar -C $LOCAL lib
                varve job jar $LOCAL/fat.jar ${OWN}Scripted $BRIEF $D/in $D/reused
                varve job jar $LOCAL/fat.jar ${OWN}Scripted $BRIEF -Dmapreduce.map.maxattempts=1 $D/in $D/plain
                """);

        assertThat(shell.ok("cat reused/part* plain/part*")).isEqualTo("say\thello\nsay\thello\n");
    }

    private String sources(String options) {
        return shell.ok("rm -rf out; " + SCRIPTED + options + " -Dmapreduce.job.reduces=0 $D/in $D/out; cat out/part*");
    }

    @Test
    @Tag("long")
    void aJobThatRootSubmitsUnderDoAsRunsAsThatUser() {
        shell.ok("chmod 777 .; echo 'shell id -un' > in/one; " + SCRIPTED + "-Das=nobody $D/in $D/out");

        assertThat(shell.ok("cat out/part*; stat -c %U out")).isEqualTo("shell\tnobody\nnobody\n");
    }

    @Test
    @Tag("long")
    void aProgramOnHadoopsClassPathSubmitsToTheComputeDaemons() {
        Result job = shell.run("""
                echo 'say hello' > in/one
                java -cp "$(varve classpath --hadoop):$JOBS" ${OWN}Scripted $BRIEF -Dmapreduce.framework.name=varve $D/in $D/out
                """).ok();

        assertThat(shell.ok("cat out/part*")).isEqualTo("say\thello\n");
        assertThat(shell.ok("varve job status " + Jars.idIn(job))).containsPattern("state +succeeded");
    }

    @Test
    void badCommandsGetOneSentence() {
        assertThat(shell.run("varve job jar missing.jar").sentence())
                .isEqualTo("missing.jar is not a file on this machine.");
        assertThat(shell.run("varve job jar /etc/passwd").sentence())
                .isEqualTo("/etc/passwd is not a jar, or is damaged.");
        assertThat(shell.run("varve job jar $JOBS Absent -x").sentence()).endsWith("has no class Absent.");
        assertThat(shell.run(SCRIPTED + "$D/in $D/in").sentence()).matches("Output directory .*/in already exists\\.");
    }

    @Test
    @Tag("long")
    void aJobThatCannotStartLeavesNothing() {
        assertThat(shell.run(SCRIPTED + "$D/absent $D/out").sentence()).startsWith("Input path does not exist");
        assertThat(shell.run(SCRIPTED + "-Dmapreduce.map.failures.maxpercent=5 $D/in $D/out")
                        .sentence())
                .isEqualTo("The property mapreduce.map.failures.maxpercent is not supported.");
        assertThat(shell.ok("ls -A")).isEqualTo("in\n");
    }

    @Test
    @Tag("long")
    void aJobWithNoInputMakesItsEmptyParts() {
        shell.ok(SCRIPTED + "-Dmapreduce.job.reduces=2 $D/in $D/out");

        assertThat(shell.ok("ls out; cat out/*")).isEqualTo("_SUCCESS\npart-r-00000\npart-r-00001\n");
    }

    @Test
    @Tag("long")
    void aJobWhoseClassesMustBeOnHadoopsOwnClassPathStillSucceeds() {
        shell.ok("echo system-class > in/one; " + SCRIPTED + "-Dmapreduce.job.reduces=0 $D/in $D/out");

        assertThat(shell.ok("cat out/part-m-00000")).isEqualTo("system-class\tOldApi\n");

        shell.ok("for n in 2 3 4 5 6 7; do echo 'say hello' > in/$n; done; echo 'source " + JACKSON + "' >> in/one");
        assertThat(sources(WITH_JACKSON))
                .containsPattern("system-class\tOldApi\nsource\t.*/cache/\\d+/jackson-core.jar\n");
    }

    @Test
    @Tag("long")
    void aTaskThatExitsHangsOrOutgrowsItsMemoryFails() {
        String once = SCRIPTED + "-Dmapreduce.map.maxattempts=1 ";

        assertThat(shell.run("echo exit > in/one; " + once + "$D/in $D/out").stderr())
                .contains("The task's JVM exited with status 0.");
        assertThat(shell.run("echo 'wait /' > in/one; " + once + "-Dmapreduce.task.timeout=2000 $D/in $D/out")
                        .stderr())
                .contains("reported no progress for 2000 ms");
        assertThat(shell.run("echo 'shell head -c 600M /dev/zero | { tail; sleep 60; } | sleep 60' > in/one; " + once
                                + "-Dmapreduce.map.memory.mb=256 $D/in $D/out")
                        .stderr())
                .contains("used more than its 256.0 MiB of memory");
        assertThat(shell.ok("ls -A")).isEqualTo("in\n");
    }

    @Test
    @Tag("long")
    void aJobOutlivesItsDriverAndKillingItEndsItsProcessesAndAbortsIt() {
        String id;
        try (Shell.Running driver = shell.start("echo \"shell exec -a $LOCAL/sleeper sleep 600\" > in/one; exec "
                + SCRIPTED + "-Dsteps=$LOCAL/steps $D/in $D/out")) {
            Await.until(
                    "the map runs", () -> shell.run("pgrep -f ^$LOCAL/sleeper").exitCode() == 0);
            shell.ok("kill " + driver.pid());
            id = Jars.idIn(driver.await());
            assertThat(driver.soFar().stderr()).contains(id + " goes on without this command");
        }
        assertThat(shell.ok("varve job status " + id)).containsPattern("state +running");

        shell.ok("varve job kill " + id);

        assertThat(shell.run("pgrep -f ^$LOCAL/sleeper").lines()).isEmpty();
        assertThat(shell.ok("ls -A; cat $LOCAL/steps")).isEqualTo("in\nsetupJob 0\nabortJob-KILLED 0\n");
    }

    @Test
    @Tag("long")
    void aJobWhoseOutputIsReplacedFailsAndLeavesTheNewFolderAlone() {
        try (Shell.Running driver =
                shell.start("touch $LOCAL/gate; echo \"wait $LOCAL/gate\" > in/one; " + SCRIPTED + "$D/in $D/out")) {
            Await.until("it has started", () -> driver.soFar().stderr().contains("job-"));
            shell.ok("rm -r out; mkdir -p out/_temporary/0; rm $LOCAL/gate");

            assertThat(driver.await().stderr()).contains("/out was removed or replaced while the job ran.");
        }
        assertThat(shell.ok("find out")).isEqualTo("out\nout/_temporary\nout/_temporary/0\n");
    }

    @Test
    @Tag("long")
    void aJobIsCommittedThoughItRewroteACachedFileAndAbortedThoughItsJvmCannotStart() {
        shell.ok(
                "echo old > means; echo \"shell echo new > $PWD/means\" > in/one; " + SCRIPTED
                        + "-Dmapreduce.job.cache.files=$D/means -Dmapreduce.job.reduces=0 -Dmapreduce.job.jvm.numtasks=1 $D/in $D/out");
        Result typo = shell.run(SCRIPTED + "-Dmapreduce.map.java.opts=-Xtypo $D/in $D/never");

        assertThat(typo.stderr()).contains("Unrecognized option: -Xtypo");
        assertThat(shell.ok("cat means; ls; ls out")).isEqualTo("new\nin\nmeans\nout\n_SUCCESS\npart-m-00000\n");
    }

    @Test
    @Tag("long")
    void aCommitThatHangsCanBeKilled() {
        try (Shell.Running driver = shell.start("echo one > in/one; touch $LOCAL/steps.start; " + SCRIPTED
                + "-Dsteps=$LOCAL/steps -Dnote.start=true $D/in $D/out")) {
            Await.until("it commits", () -> shell.run("grep start $LOCAL/steps").exitCode() == 0);
            shell.ok("varve job kill " + Jars.idIn(driver.soFar()));

            assertThat(driver.await().exitCode()).isEqualTo(1);
        }
        assertThat(shell.ok("ls -A; tail -n 1 $LOCAL/steps")).isEqualTo("in\nabortJob-KILLED 0\n");
    }

    @Test
    @Tag("long")
    void oneKeyMayHoldTenTimesATasksMemory() {
        shell.within(Duration.ofMinutes(5)).ok("for n in 1 2; do echo 'values 1000' > in/$n; done; " + SCRIPTED + """
                        -Dmapreduce.map.memory.mb=200 -Dmapreduce.reduce.memory.mb=200 \\
                            -Dmapreduce.output.fileoutputformat.compress=true \\
                            -Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec $D/in $D/out
                        """);

        assertThat(shell.ok("zcat out/part-r-00000.gz | wc -lc").strip().split(" +", -1))
                .containsExactly("2002", Long.toString(2000L * ("one key\t\n".length() + (1 << 20)) + 24));
    }
}
