package io.varve.nativetest.client;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.LocatedExtent;
import java.util.List;
import org.junit.jupiter.api.Test;

/** When a sync returns, the bytes have the copies that their file asks for, however they got there. */
class CopiesTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String name = cluster.newDirectory();
    private final Shell shell = cluster.shell().cd(cluster.mnt().resolve(name)).with("TOP", "/" + name);

    @Test
    void aCloneOfAOneCopyFileIntoAThreeCopyFileHasThreeAndKeepsItsHoles() throws FsException {
        shell.ok("""
                mkdir one; varve fs -setrep 1 "$TOP/one"
                seq 500000 > one/f; seq 1000 | dd of=one/f bs=1M seek=50 status=none
                python3 - <<'END'
                import os
                source, target = os.open("one/f", os.O_RDONLY), os.open("three", os.O_WRONLY | os.O_CREAT)
                while os.copy_file_range(source, target, 1 << 30):
                    pass
                os.fsync(target)
                END
                cmp one/f three; test "$(stat -c %b three)" = "$(stat -c %b one/f)"
                """);

        assertThat(copies("three", 0)).containsOnly(3);
    }

    @Test
    void aFileThatIsOpenWhileItsReplicationIsRaisedWritesTheNewNumber() throws FsException {
        shell.ok("""
                varve fs -setrep 1 "$TOP"
                python3 - <<'END'
                import os, subprocess
                f = os.open("f", os.O_WRONLY | os.O_CREAT)
                os.write(f, b"before")
                subprocess.run(["varve", "fs", "-setrep", "3", os.environ["TOP"] + "/f"], check=True)
                os.write(f, b"after")
                os.fsync(f)
                END""");

        assertThat(copies("f", "before".length())).containsOnly(3);
    }

    private List<Integer> copies(String file, long from) throws FsException {
        try (VarveClient client = cluster.connect();
                VarveFile open = client.files().open(ClusterPath.of(name + "/" + file), Access.READ)) {
            return open.locate(from, 1 << 30).getExtentsList().stream()
                    .map(LocatedExtent::getCopiesCount)
                    .toList();
        }
    }
}
