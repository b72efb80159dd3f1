package io.varve.nativetest.mirror;

import io.varve.client.api.VarveClient;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.MirrorTarget;
import java.nio.file.Path;

/** Two clusters, each with its own CA. Scripts have $A and $B for their mounts, and $A_CONF and $B_CONF. */
final class TwoSites implements AutoCloseable {
    final LocalCluster a = LocalCluster.prepare();
    final LocalCluster b = LocalCluster.prepare();

    /** Commands go to the first cluster unless they name another. */
    final Shell shell = a.shell()
            .with("A", a.mnt())
            .with("B", b.mnt())
            .with("A_CONF", a.conf())
            .with("B_CONF", b.conf())
            .with("TOOLS", Project.root().resolve("native-test/src/test/resources/mirror"));

    TwoSites(String options) {
        a.up(options);
        b.up(options);
    }

    String image(Path directory) {
        return shell.with("TREE", directory).ok("bash $TOOLS/image.sh \"$TREE\"");
    }

    static MirrorTarget state(LocalCluster cluster, VarveClient client, String path) throws FsException {
        return MirrorDirectory.find(
                        client,
                        LocalUsers.self(),
                        cluster.config().get(Setting.CLUSTER_ID).toString(),
                        ClusterPath.of(path))
                .mirrors()
                .getTarget();
    }

    @Override
    public void close() {
        try (a) {
            b.close();
        }
    }
}
