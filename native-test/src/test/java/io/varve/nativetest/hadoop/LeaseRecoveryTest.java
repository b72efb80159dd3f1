package io.varve.nativetest.hadoop;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LeaseRecoverable;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.Test;

/** Lease recovery, as HBase uses it to take over the log of a server that only seems dead. */
class LeaseRecoveryTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String name = cluster.newDirectory();
    private final Path log = new Path("varve:///" + name + "/log");
    private final Shell mount = cluster.shell().cd(cluster.mnt().resolve(name));

    @Test
    void theOldWriterKeepsWhatItSyncedAndCanAddNothingEvenBesideANewOne() throws IOException {
        try (FileSystem fs = FileSystems.open(cluster)) {
            LeaseRecoverable leases = (LeaseRecoverable) fs;
            FSDataOutputStream old = fs.create(log);
            old.writeBytes("paid;");
            old.hsync();
            assertThat(leases.isFileClosed(log)).isFalse();

            assertThat(leases.recoverLease(log)).isTrue();

            assertThat(leases.isFileClosed(log)).isTrue();
            try (FSDataOutputStream next = fs.append(log)) {
                assertThat(leases.isFileClosed(log)).isFalse();
                old.writeBytes("cancelled;");
                assertThatThrownBy(old::hsync).hasMessageContaining("recovered the file's lease");
                assertThatThrownBy(old::close).isInstanceOf(IOException.class);
                next.writeBytes("shipped;");
                next.hsync();
            }
            assertThat(leases.isFileClosed(log)).isTrue();
            assertThat(mount.ok("cat log")).isEqualTo("paid;shipped;");
        }
    }

    @Test
    void everyRecordThatAWriterOnAMountWasToldIsSyncedIsThereWhenRecoveryReturns() throws IOException {
        try (FileSystem fs = FileSystems.open(cluster);
                Shell.Running writer = mount.start("""
                        python3 - <<'END'
                        import os
                        log, synced = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 0
                        try:
                            while True:
                                os.write(log, b"x")
                                os.fsync(log)
                                synced += 1
                        except OSError:
                            print(synced)
                        END""")) {
            Await.until("it is writing", () -> fs.getFileStatus(log).getLen() > 20);

            ((LeaseRecoverable) fs).recoverLease(log);
            long recovered = fs.getFileStatus(log).getLen();

            assertThat(writer.await().ok().text()).isEqualTo(recovered + "\n");
            assertThat(mount.ok("echo >> log; wc -c < log")).isEqualTo(recovered + 1 + "\n");
        }
    }
}
