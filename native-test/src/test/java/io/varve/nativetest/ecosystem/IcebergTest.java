package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Project;
import java.util.List;
import org.junit.jupiter.api.Test;

class IcebergTest extends SandboxedTest {
    /** Separate processes, since Iceberg has a lock of its own within one. Only the rename can then pick a winner. */
    @Test
    void ofCommitsThatRaceEachTakesEffectOnce() {
        sandbox.fetch("iceberg", "HADOOP_CLASSPATH");
        sandbox.set("PROGRAM", Project.root().resolve("native-test/src/test/resources/ecosystem/IcebergCommits.java"));
        sandbox.ok("""
                javac -proc:none -d classes -cp "$($HADOOP_HOME/bin/hadoop classpath)" "$PROGRAM"
                jar cfe commits.jar IcebergCommits -C classes .
                iceberg() { $HADOOP_HOME/bin/hadoop --loglevel ERROR jar commits.jar "$@"; }
                iceberg create hdfs://namenode:8020/table
                for authority in namenode:8020 namenode nameservice1; do
                  iceberg append hdfs://$authority/table $authority > "$authority.committed" & writers+=($!)
                done
                for writer in "${writers[@]}"; do wait $writer; done
                iceberg scan varve:///table > scanned
                """);

        List<String> committed = sandbox.ok("cat ./*.committed").lines().toList();
        assertThat(committed).hasSizeGreaterThanOrEqualTo(60).doesNotHaveDuplicates();
        assertThat(sandbox.ok("cat scanned").lines()).containsExactlyInAnyOrderElementsOf(committed);
        assertThat(sandbox.ok("ls $MNT/table/metadata/v*.metadata.json").lines())
                .hasSize(committed.size() + 1);
        System.out.printf(
                "%d commits; %s others lost a race.%n",
                committed.size(), sandbox.ok("wc -l < conflicts").strip());
    }
}
