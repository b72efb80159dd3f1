package io.varve.nativetest.hadoop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.nativetest.harness.LocalCluster;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileContext;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.client.HdfsDataOutputStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What a program that casts to HDFS's own classes gets for a listed authority. */
@Tag("long")
class HdfsPathsTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final Configuration conf = FileSystems.homeSettings(cluster);
    private final String top = cluster.newDirectory();
    private DistributedFileSystem hdfs;

    @BeforeEach
    void open() throws IOException {
        hdfs = (DistributedFileSystem) FileSystem.newInstance(FileSystems.HDFS, conf);
    }

    @AfterEach
    void close() throws IOException {
        hdfs.close();
    }

    @Test
    void aLogFromTheBuilderIsFencedByLeaseRecoveryAndAppendedTo() throws IOException {
        Path log = at("log");
        HdfsDataOutputStream out =
                (HdfsDataOutputStream) hdfs.createFile(log).replicate().build();
        out.writeBytes("kept;");
        out.hsync(EnumSet.of(HdfsDataOutputStream.SyncFlag.UPDATE_LENGTH));
        assertThat(out.getCurrentBlockReplication()).isEqualTo(3);

        assertThat(hdfs.recoverLease(log)).isTrue();
        assertThatThrownBy(() -> {
                    try (out) {
                        out.writeBytes("lost;");
                    }
                })
                .isInstanceOf(IOException.class);
        try (FSDataOutputStream heir = hdfs.append(log)) {
            assertThat(heir.getPos()).isEqualTo(5);
            heir.writeBytes("more");
        }
        assertThat(cluster.shell().ok("cat $MNT/" + top + "/log")).isEqualTo("kept;more");
        assertThatThrownBy(() -> hdfs.createFile(at("absent/log")).build()).isInstanceOf(FileNotFoundException.class);
    }

    @Test
    void oneFileSystemTakesEverySpellingAndAnswersInKind() throws IOException {
        hdfs.create(at("a")).close();
        assertThat(hdfs.rename(new Path("varve:///" + top + "/a"), new Path("hdfs://other:9000/" + top + "/b")))
                .isTrue();

        for (String start : new String[] {"hdfs://old", "hdfs://OLD:8020", "hdfs://other:9000", "varve:"}) {
            assertThat(hdfs.listLocatedStatus(new Path(start + "/" + top))
                            .next()
                            .getPath())
                    .hasToString(start + "/" + top + "/b");
        }
        assertThatThrownBy(() -> hdfs.delete(new Path("hdfs://other/" + top), true))
                .hasMessageContaining("Wrong FS");
    }

    @Test
    void fileContextReplacesAFileByRenaming() throws IOException {
        FileContext context = FileContext.getFileContext(URI.create("hdfs://old"), conf);
        for (String name : new String[] {"first", "second"}) {
            try (FSDataOutputStream out = context.create(at(name), EnumSet.of(CreateFlag.CREATE))) {
                out.writeBytes(name);
            }
        }
        context.rename(at("second"), at("first"), Options.Rename.OVERWRITE);

        assertThat(context.util().listStatus(at(".")))
                .singleElement()
                .satisfies(status -> assertThat(status.getPath()).isEqualTo(at("first")));
        try (var in = context.open(at("first"))) {
            assertThat(new String(in.readAllBytes(), UTF_8)).isEqualTo("second");
        }
    }

    @Test
    void whatOnlyANameNodeCanAnswerIsRefusedByName() throws IOException {
        assertThat(hdfs.isInSafeMode()).isFalse();
        assertThat(hdfs.getEZForPath(at("."))).isNull();
        assertThat(hdfs.getAllStoragePolicies())
                .extracting(policy -> policy.getName())
                .containsExactly("ALL_SSD", "HOT", "COLD");
        assertThatThrownBy(hdfs::rollEdits).hasMessageContaining("no NameNode to answer 'rollEdits'");
    }

    private Path at(String name) {
        return new Path("hdfs://old/" + top + "/" + name);
    }
}
