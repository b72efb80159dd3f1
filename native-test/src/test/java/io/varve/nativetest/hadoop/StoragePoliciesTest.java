package io.varve.nativetest.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class StoragePoliciesTest {
    @Test
    void hadoopsPoliciesAreTiersAndItsShellShowsTheCoding() throws IOException {
        try (LocalCluster cluster = LocalCluster.start("")) {
            cluster.shell().ok("sed -i 's/^data = \\(chunk-.*\\)/data = \\1, [archive]\\1-archive/' \"$VARVE_CONF\"");
            cluster.down();
            cluster.up();
            Shell shell = cluster.shell().cd(cluster.mnt());
            shell.ok("mkdir -p d/e; echo x > d/f; echo y > plain; varve policy set d --erasure 2+1");
            try (FileSystem fs = FileSystems.open(cluster)) {
                Path inner = new Path("/d/e");
                fs.setStoragePolicy(inner, "cold");
                assertThat(fs.getStoragePolicy(inner).getName()).isEqualTo("COLD");
                assertThat(fs.getStoragePolicy(new Path("/d/f")).getName()).isEqualTo("HOT");
                assertThat(shell.ok("varve policy show d/e"))
                        .startsWith("policy: --erasure 2+1 --tier archive\nset on: /d/e\n");
                fs.unsetStoragePolicy(inner);
                assertThat(shell.ok("varve policy show d/e")).startsWith("policy: --erasure 2+1\nset on: /d\n");
                assertThatThrownBy(() -> fs.setStoragePolicy(inner, "ALL_SSD"))
                        .hasMessageContaining("No disk is labelled ssd");
                assertThatThrownBy(() -> fs.setStoragePolicy(inner, "WARM"))
                        .hasMessageContaining("ALL_SSD, HOT and COLD");
                assertThat(fs.getFileStatus(new Path("/d/f")).isErasureCoded()).isTrue();
                assertThat(
                                shell.ok(
                                        "java -cp \"$(varve classpath --hadoop)\" org.apache.hadoop.fs.FsShell -ls -e varve:///d varve:///"))
                        .isEqualTo(shell.ok("varve fs -ls -e varve:///d varve:///"))
                        .contains("RS-2-1", "Replicated");
            }
        }
    }
}
