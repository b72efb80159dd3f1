package io.varve.cli.directory;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Mounts;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import java.io.IOException;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The DIR that a command is about, for use as a picocli mixin. */
final class DirectoryOperand {
    @Mixin
    private ConfOption conf = new ConfOption();

    @Parameters(index = "0", paramLabel = "DIR", description = "A directory, in the cluster or under a mount of it.")
    private String given = "";

    interface Work {
        void run(VarveFiles files, ClusterPath path, Handle directory) throws IOException;
    }

    /** Returns the exit code. */
    int with(Work work) throws IOException {
        return with(work, false);
    }

    /** For a command that takes a file as well. */
    int withAny(Work work) throws IOException {
        return with(work, true);
    }

    /** Another of the command's paths. */
    ClusterPath resolve(String argument) throws IOException {
        return Mounts.read().clusterPath(conf.load(), argument);
    }

    private int with(Work work, boolean takesFile) throws IOException {
        Config config = conf.load();
        ClusterPath path = Mounts.read().clusterPath(config, given);
        try (VarveClient client = VarveClient.connect(config)) {
            Stat stat = client.files().stat(path);
            if (!stat.isDirectory() && !takesFile) {
                throw FsException.of(Code.ENOTDIR, "%s: Not a directory.", path);
            }
            work.run(client.files(), path, stat.handle());
        }
        return 0;
    }
}
