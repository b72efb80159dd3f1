package io.varve.cli.cluster;

import io.varve.cli.common.EncryptionText;
import io.varve.protocol.config.Config;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(description = "Start or stop a whole cluster on this machine.")
public final class ClusterCommand {
    @Command(
            name = "up",
            description = {
                "Start a cluster in DIR, one process for each server, and mount it at DIR/mnt.",
                "Returns when it is writable. Run again, it starts whatever is not running; larger counts add servers."
            })
    void up(
            @Parameters(paramLabel = "DIR", description = "The cluster's folder, made if need be.") Path folder,
            @Option(names = "--meta-servers", paramLabel = "N", description = "1 (the default), 3 or 5.") @Nullable
                    Integer metaServers,
            @Option(
                            names = "--chunk-servers",
                            paramLabel = "N",
                            description = "Each has a compute daemon beside it (default: 3).")
                    @Nullable
                    Integer chunkServers,
            @Option(
                            names = "--block-size",
                            paramLabel = "SIZE",
                            description = "The largest chunk, from 64K to 1G (default: 128M).")
                    @Nullable
                    String blockSize,
            @Option(names = "--encrypt", description = "Encrypt all that the servers store, from now on.")
                    boolean encrypt,
            @Option(names = "--no-web", description = "Do not start the dashboard and WebHDFS.") boolean noWeb)
            throws IOException {
        ClusterOptions shape = ClusterOptions.checked(metaServers, chunkServers, blockSize, encrypt);
        DurableFiles.createFolders(folder);
        ClusterFolder cluster = new ClusterFolder(folder.toRealPath());

        cluster.whileLocked(
                () -> new ClusterUp(cluster, new ClusterSetup(cluster).prepare(shape, !noWeb)).run(!noWeb, encrypt));
        System.out.println("The cluster is up and mounted at " + cluster.mountPoint());
        System.out.println("Its configuration is " + cluster.conf());
        if (encrypt) {
            EncryptionText.printAdvice(Config.load(cluster.conf()));
        }
        if (!noWeb) {
            System.out.println("For its dashboard, open the link from: varve web login --conf " + cluster.conf());
        }
    }

    @Command(name = "down", description = "Unmount and stop the cluster in DIR. The data stays.")
    void down(@Parameters(paramLabel = "DIR", description = "The cluster's folder.") Path folder) throws IOException {
        ClusterFolder cluster = new ClusterFolder(folder.toRealPath());
        if (!cluster.hasBeenUsed()) {
            throw FsException.of(Code.ENOENT, "There is no cluster in %s.", folder);
        }
        cluster.whileLocked(() -> ClusterDown.run(cluster));
    }
}
