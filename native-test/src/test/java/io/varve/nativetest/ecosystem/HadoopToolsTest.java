package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Samples;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class HadoopToolsTest extends SandboxedTest {
    private RealHadoop hadoop;

    @BeforeEach
    void makeTree() throws IOException {
        hadoop = new RealHadoop(sandbox);
        sandbox.ok(
                "mkdir -p tree/{logs,'with space',hollow}; seq 1000 > tree/logs/a; echo b > 'tree/with space/b'; : > tree/empty");
        Samples.writeRandom(sandbox.scratch().resolve("tree/large"), 9_000_001, 1);
    }

    @Test
    void distCpMigratesATreeFromHdfsWithItsAttributesAndChecksums() throws IOException {
        hadoop.startHdfs();
        sandbox.set("HDFS", RealHadoop.HDFS);
        sandbox.ok("""
                fs() { $hadoop org.apache.hadoop.fs.FsShell -fs "$HDFS" "$@"; }
                fs -put tree /tree
                fs -chown -R nobody:nogroup /tree
                fs -setfacl -m user:daemon:rw- /tree/large
                fs -setfattr -n user.origin -v hdfs /tree/large
                """);
        String distCp = "$hadoop org.apache.hadoop.tools.DistCp -Ddfs.checksum.combine.mode=COMPOSITE_CRC"
                + " -update -pugpaxt \"$HDFS/tree\" varve:///tree 2>&1";

        assertThat(sandbox.ok(distCp)).contains("Files Copied=4");

        sandbox.ok("diff -r tree \"$MNT/tree\"");
        assertThat(sandbox.ok("""
                cd "$MNT/tree"; stat -c %U:%G large; getfacl -c large | grep daemon; getfattr --only-values -n user.origin large
                """)).isEqualTo("nobody:nogroup\nuser:daemon:rw-\nhdfs");
        List<String> sums = sandbox.ok(
                        "$hadoop org.apache.hadoop.fs.FsShell -checksum {$HDFS,varve://}/tree/{large,empty} | cut -f2-")
                .lines()
                .toList();
        assertThat(sums.get(0)).startsWith("COMPOSITE-CRC32C");
        assertThat(sums.subList(2, 4)).isEqualTo(sums.subList(0, 2));
        assertThat(sandbox.ok(distCp)).contains("Files Skipped=4").doesNotContain("Files Copied");
    }

    /** The steps of docs/hadoop.md, with the copy on the compute daemons. */
    @Test
    void theHomeCopiesFromHdfsAndThenTakesOverItsName() throws IOException {
        hadoop.startHdfs();
        sandbox.set("HDFS", RealHadoop.HDFS);
        assertThat(sandbox.ok("""
                export HADOOP_HOME=$(varve hadoop-home)
                export PATH=$HADOOP_HOME/bin:$PATH
                hadoop fs -put tree $HDFS/tree
                hadoop fs -chown -R nobody:nogroup $HDFS/tree
                [[ ! -e $MNT/tree ]]
                hadoop distcp -update -pugpaxt $HDFS/tree varve:///tree
                diff -r tree $MNT/tree
                kill $(< namenode.pid)
                sed -i "s|^hdfs-authorities.*|hdfs-authorities = $HDFS|" "$VARVE_CONF"
                hadoop fs -stat '%u %b' $HDFS/tree/large
                """)).isEqualTo("nobody 9000001\n");
    }

    @Test
    void distCpReplaysTheDifferenceBetweenTwoSnapshots() {
        sandbox.ok("""
                snapshot() { $hadoop org.apache.hadoop.fs.FsShell -createSnapshot "$@"; }
                cp -r tree "$MNT/source"; cp -r tree "$MNT/copy"
                snapshot /source monday; snapshot /copy monday
                (cd "$MNT/source"; mv large logs/moved; rm empty; echo more >> logs/a; mkdir new; echo new > new/file)
                snapshot /source tuesday
                """);

        assertThat(
                        sandbox.ok(
                                "$hadoop org.apache.hadoop.tools.DistCp -update -diff monday tuesday varve:///source varve:///copy 2>&1"))
                .contains("Files Copied=2");

        sandbox.ok("diff -r \"$MNT/source\" \"$MNT/copy\"");
    }

    @Test
    void anArchiveIsMadeAndReadBackThroughHar() {
        sandbox.ok("""
                cp -r tree "$MNT/tree"
                $hadoop org.apache.hadoop.tools.HadoopArchives -archiveName tree.har -p /tree /archives
                rm -r "$MNT/tree"
                $hadoop org.apache.hadoop.fs.FsShell -get har:///archives/tree.har restored
                diff -r tree restored
                """);

        assertThat(
                        sandbox.ok(
                                "$hadoop org.apache.hadoop.fs.FsShell -fs file:/// -cat 'har://varve-default/archives/tree.har/with space/b'"))
                .isEqualTo("b\n");
    }
}
