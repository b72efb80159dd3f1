package io.varve.nativetest.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Samples;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Other people's WebHDFS clients. */
class WebHdfsClientsTest extends SandboxedTest {
    private static final int BLOCK_BYTES = 4 << 20;

    @Test
    void fsspecWritesReadsAndComparesFilesWithADelegationToken() {
        startWeb("127.0.0.1");
        sandbox.set("CALLS", Project.root().resolve("native-test/src/test/resources/ecosystem/fsspec_calls.py"));

        assertThat(sandbox.ok("/usr/bin/python3 \"$CALLS\" 9871 \"$MNT\"")).isEqualTo("done\n");
    }

    @Test
    void apachesDistCpCopiesFromHdfsWithAttributesAndHdfsOwnChecksums() throws IOException {
        startWeb("127.0.0.1");
        new RealHadoop(sandbox).startHdfs();
        sandbox.set("HDFS", RealHadoop.HDFS);
        sandbox.set("WEB", "webhdfs://127.0.0.1:9871");
        sandbox.set("BY_BLOCKS", "-Ddfs.checksum.combine.mode=MD5MD5CRC");
        sandbox.ok("mkdir tree");
        List<Integer> sizes = List.of(0, 1, 512, BLOCK_BYTES, BLOCK_BYTES + 1, 3 * BLOCK_BYTES, 4 * BLOCK_BYTES + 700);
        for (int size : sizes) {
            Samples.writeRandom(sandbox.scratch().resolve("tree/" + size), size, size);
        }
        sandbox.ok("""
                fs() { $hadoop org.apache.hadoop.fs.FsShell -fs "$HDFS" -Ddfs.blocksize=4m "$@"; }
                fs -put tree /tree
                fs -chown -R nobody:nogroup /tree
                fs -setfacl -m user:daemon:rw- /tree/1
                fs -setfattr -n user.origin -v hdfs /tree/1
                """);

        String distCp =
                "$hadoop org.apache.hadoop.tools.DistCp -fs $HDFS $BY_BLOCKS -update -pugpaxt /tree $WEB/tree 2>&1";
        assertThat(sandbox.ok(distCp)).contains("Files Copied=" + sizes.size());
        assertThat(sandbox.ok("""
                diff -r tree "$MNT/tree"
                cd "$MNT/tree"; stat -c %U:%G 1; getfacl -c 1 | grep daemon; getfattr --only-values -n user.origin 1
                """)).isEqualTo("nobody:nogroup\nuser:daemon:rw-\nhdfs");
        List<String> sums = sandbox.ok(
                        "$hadoop org.apache.hadoop.fs.FsShell $BY_BLOCKS -checksum {$HDFS,$WEB,varve://}'/tree/*' | cut -f2-")
                .lines()
                .toList();
        assertThat(Lists.partition(sums, sizes.size())).hasSize(3).containsOnly(sums.subList(0, sizes.size()));
        assertThat(sandbox.ok(distCp)).contains("Files Skipped=" + sizes.size());

        // Nothing says which kind of checksum to compare here, and the block sizes differ.
        sandbox.ok("""
                $hadoop org.apache.hadoop.fs.FsShell -Ddfs.blocksize=1m -cp $WEB/tree $HDFS/small-blocks
                $(varve hadoop-home)/bin/hadoop distcp -m 1 $HDFS/small-blocks /direct
                diff -r tree "$MNT/direct"
                """);
    }

    @Test
    void distCpOnTheComputeDaemonsCopiesAndReplaysSnapshotsOverTls() throws IOException {
        // Only a loopback address goes without TLS, and the sandbox has no other network.
        startWeb("0.0.0.0");
        sandbox.set("WEB", "swebhdfs://localhost:9871");
        sandbox.set("TRUST", "-Dssl.client.truststore.location=trusted.jks -files trusted.jks");
        sandbox.ok("""
                keytool -importcert -noprompt -file "$DIR/keys/ca.pem" -storetype jks -keystore trusted.jks -storepass public
                mkdir -p "$MNT"/source/logs; cd "$MNT/source"; seq 2000000 > large; seq 10 > logs/a; : > empty
                """);

        assertThat(sandbox.ok("""
                $HADOOP_HOME/bin/hadoop distcp $TRUST /source $WEB/copy 2>&1
                diff -r "$MNT/source" "$MNT/copy"
                """)).contains("Files Copied=3");
        assertThat(sandbox.ok("""
                snapshot() { $HADOOP_HOME/bin/hadoop fs $TRUST -createSnapshot "$@"; }
                snapshot $WEB/source monday; snapshot $WEB/copy monday
                (cd "$MNT/source"; mv large logs/moved; rm empty; echo more >> logs/a)
                snapshot $WEB/source tuesday
                $HADOOP_HOME/bin/hadoop distcp $TRUST -update -diff monday tuesday $WEB/source $WEB/copy 2>&1
                diff -r "$MNT/source" "$MNT/copy"
                """)).contains("Files Copied=1");
    }

    /** Serves WebHDFS on port 9871, since a NameNode takes 9870, and gives Hadoop's clients a token. */
    private void startWeb(String address) {
        sandbox.ok("""
                printf '\\n[web-1]\\nlisten = 127.0.0.1:7030\\nhttp = %s:9871\\ndata = %%s/web-1\\n' "$DIR" >> "$VARVE_CONF"
                varve cluster up "$DIR"
                """.formatted(address));
        sandbox.set("HADOOP_TOKEN", sandbox.ok("varve web token").strip());
    }
}
