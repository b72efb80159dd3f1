package io.varve.nativetest.shell;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.ExtraMount;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.Unchecked;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Layout;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class SnapshotTest {
    private final LocalCluster cluster = LocalCluster.shared();
    private final String name = cluster.newDirectory();
    private final Shell shell =
            cluster.shell().with("D", "/" + name).cd(cluster.mnt().resolve(name));

    @Test
    void aSnapshotIsAHiddenReadOnlyCopyOnBothDrivers() {
        try (ExtraMount other = cluster.mount("driver=jnr-fuse")) {
            List<Shell> both = List.of(shell, shell.cd(other.path().resolve(name)));
            shell.ok("mkdir sub; echo old > sub/f; echo gone > g; ln -s sub/f link");
            both.forEach(on -> on.ok("cat sub/f; test ! -e .snapshot"));

            assertThat(shell.ok("varve snapshot create . s")).isEqualTo("/" + name + "/.snapshot/s\n");
            shell.ok("echo newer > sub/f; rm g");

            for (Shell on : both) {
                assertThat(on.ok("ls -A . .snapshot; cd .snapshot/s; cat sub/f g link; cd ../..; cat sub/f"))
                        .isEqualTo(".:\nlink\nsub\n\n.snapshot:\ns\nold\ngone\nold\nnewer\n");
                assertThat(on.run("""
                        set +e; cd .snapshot/s
                        echo x > g; echo x >> g; touch new; rm g; mkdir d; chmod 600 g; mv g h; mv g ../..; ln -s g h
                        """).stderr().lines())
                        .hasSize(9)
                        .allMatch(line -> line.endsWith("Read-only file system"));
                assertThat(on.ok("cp -a .snapshot/s back; echo more >> back/g; cat back/g .snapshot/s/g; rm -r back"))
                        .isEqualTo("gone\nmore\ngone\n");
            }

            shell.ok("varve snapshot rename . s t");
            both.forEach(on -> on.ok("test ! -e .snapshot/s; test -f .snapshot/t/g"));
            // What the mount has cached goes with the snapshot, even for a program that is inside it.
            assertThat(shell.ok("""
                    varve snapshot list . | cut -f1
                    cd .snapshot/t/sub; test -f f
                    (cd /; varve snapshot delete $D t)
                    test ! -e f
                    """)).isEqualTo("t\n");
            both.forEach(on -> on.ok("test ! -e .snapshot"));
        }
    }

    @Test
    void theDiffFindsWhatMovedIntoNewAndOutOfDeletedDirectories() {
        assertThat(shell.ok("""
                mkdir -p same big/inner doomed; touch same/f big/{f,inner/f} doomed/{saved,lost} edited replaced
                varve snapshot create . s > /dev/null
                mkdir -p new/deep; mv big new/deep; echo x > new/deep/big/inner/f
                mv doomed/saved .; rm -r doomed; echo x > edited; touch next; mv next replaced
                varve snapshot diff . s
                """)).isEqualTo("""
                M\t.
                R\t./big -> ./new/deep/big
                M\t./new/deep/big/inner/f
                -\t./doomed
                R\t./doomed/saved -> ./saved
                M\t./edited
                +\t./new
                -\t./replaced
                +\t./replaced
                """);
    }

    @Test
    @Tag("long")
    void aSnapshotHoldsItsDataUntilItIsDeleted() throws IOException {
        ClusterPath directory = ClusterPath.of(name);
        ByteString snapshot = ByteString.copyFromUtf8("s");
        shell.ok("head -c 4000000 /dev/urandom > $SCRATCH$D.held; varve fs -put $SCRATCH$D.held $D/f");
        try (VarveClient client = cluster.connect()) {
            VarveFiles files = client.files();
            Layout layout;
            try (VarveFile file = files.open(directory.child("f"), Access.READ)) {
                layout = file.locate(0, 1);
            }
            Callable<Boolean> stored = () -> client.verify(layout.getServers(0), layout.getExtents(0))
                    .handle((sound, failure) -> failure == null
                            || !Set.of(Code.CHUNK_ABSENT, Code.RANGE_GONE)
                                    .contains(FsException.from(failure).code()))
                    .get();
            files.fs().createSnapshot(files.stat(directory).handle(), snapshot);
            shell.ok("rm f; cmp .snapshot/s/f $SCRATCH$D.held");
            assertThat(Unchecked.get(stored)).isTrue();

            files.fs().deleteSnapshot(files.stat(directory).handle(), snapshot);

            Await.until("the chunk server has dropped the data", Duration.ofMinutes(2), () -> !stored.call());
        }
    }
}
