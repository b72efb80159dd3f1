package io.varve.cli.common;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.os.MountInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MountsTest {
    @TempDir
    Path folder;

    private Config config;
    private Mounts mounts;

    @BeforeEach
    void describeMounts() throws IOException {
        folder = folder.toRealPath();
        config = Config.load(Files.writeString(folder.resolve("a.conf"), "cluster-id = " + new UUID(1, 1)));
        Files.copy(config.file(), folder.resolve("copy.conf"));
        Files.writeString(folder.resolve("b.conf"), "cluster-id = " + new UUID(2, 2));
        mounts = new Mounts(MountInfo.parseAll("""
                20 1 8:1 / / rw - ext4 /dev/sda1 rw
                21 20 0:50 / @/mnt rw shared:1 - fuse.varve @/a.conf rw
                22 20 0:51 / @/with\\040space rw - fuse.varve @/copy.conf\\043/home/ada rw
                23 20 0:50 /bound @/bind rw - fuse.varve @/a.conf rw
                24 20 0:52 / @/other rw - fuse.varve @/b.conf rw
                25 20 0:53 / @/covered rw - fuse.varve @/a.conf rw
                26 25 0:54 / @/covered rw - tmpfs none rw
                """.replace("@", folder.toString())));
    }

    @Test
    void aPathUnderAMountIsTheFileThere() throws IOException {
        Files.createSymbolicLink(folder.resolve("shortcut"), Path.of("mnt/data"));

        assertThat(resolved("/mnt")).isEqualTo("/");
        assertThat(resolved("/mnt//a/./b/")).isEqualTo("/a/b");
        assertThat(resolved("/with space/notes")).isEqualTo("/home/ada/notes");
        assertThat(resolved("/bind/f")).isEqualTo("/bound/f");
        assertThat(resolved("/shortcut/f")).isEqualTo("/data/f");
        assertThat(resolved("/bind/a/../../mnt/f")).isEqualTo("/f");
    }

    @Test
    void anyOtherPathStartsAtTheClustersRoot() throws IOException {
        Files.createSymbolicLink(folder.resolve("loop"), Path.of("loop"));

        for (String path : List.of("/mnt2/f", "/covered/f", "/loop/f")) {
            assertThat(resolved(path)).isEqualTo(folder + path);
        }
        assertThat(mounts.clusterPath(config, "logs/today")).hasToString("/logs/today");
    }

    @Test
    void aMountOfAnotherClusterIsRefused() {
        assertThatThrownBy(() -> resolved("/other/f")).hasMessageContaining("another cluster");
    }

    @Test
    void everyByteOfANameIsKept() throws IOException {
        for (String hex : List.of("ff0a80", "c3a9", "f09f9080", "edb280", "2b252030")) {
            ByteString name = ByteString.fromHex(hex);
            String argument =
                    EscapedText.text(ByteString.copyFromUtf8(folder + "/mnt/").concat(name));

            assertThat(mounts.clusterPath(config, argument).names()).containsExactly(name);
        }
    }

    private String resolved(String below) throws IOException {
        return mounts.clusterPath(config, folder + below).toString();
    }
}
