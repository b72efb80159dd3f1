package io.varve.cli.mirror;

import io.varve.cli.common.Mounts;
import io.varve.client.api.VarveClient;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.StandingMirror;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** The {@code --to CONF DIR} option, for use as a picocli mixin. */
final class TargetOption {
    @Option(
            names = "--to",
            arity = "2",
            paramLabel = "CONF DIR",
            hideParamSyntax = true,
            description = "The configuration of the target's cluster, and the directory there.")
    private List<String> given = new ArrayList<>();

    static String clusterId(Config config) throws FsException {
        return config.get(Setting.CLUSTER_ID).toString();
    }

    /** A failure says which of the two clusters it is about. */
    static VarveClient connect(Config config) throws FsException {
        try {
            return VarveClient.connect(config);
        } catch (FsException e) {
            throw FsException.of(
                    e.code(), "Cannot reach the target's cluster with %s: %s", config.file(), e.getMessage());
        }
    }

    boolean isGiven() {
        return !given.isEmpty();
    }

    Config config() throws FsException {
        if (given.size() != 2) {
            throw FsException.of(Code.EINVAL, "Give one target, as --to CONF DIR.");
        }
        return Config.load(Path.of(given.get(0)));
    }

    ClusterPath path(Config config) throws IOException {
        return Mounts.read().clusterPath(config, given.get(1));
    }

    MirrorDirectory find(VarveClient client, Config config) throws IOException {
        return MirrorDirectory.find(client, LocalUsers.self(), clusterId(config), path(config));
    }

    boolean names(StandingMirror mirror) throws IOException {
        Config config = config();
        return mirror.getTargetCluster().equals(clusterId(config))
                && mirror.getTargetPath().equals(path(config).toBytes());
    }
}
