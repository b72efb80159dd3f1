package io.varve.cli.common;

import io.varve.client.api.ClientOptions;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The {@code --conf} option, for use as a picocli mixin. */
public final class ConfOption {
    @Option(
            names = "--conf",
            paramLabel = "FILE",
            description = "The cluster's configuration (default: $VARVE_CONF, or else /etc/varve/varve.conf).")
    private @Nullable Path file;

    public Config load() throws FsException {
        return Config.find(file);
    }

    /** For a subcommand whose parent takes the option too. */
    public ConfOption or(ConfOption parent) {
        return file != null ? this : parent;
    }

    public ClusterAdmin admin() throws FsException {
        return new ClusterAdmin(load(), ClientOptions.DEFAULT.connectLimit());
    }
}
