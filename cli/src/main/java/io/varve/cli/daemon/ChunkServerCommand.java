package io.varve.cli.daemon;

import io.varve.chunk.server.ChunkServer;
import io.varve.daemon.runtime.DaemonRunner;
import io.varve.protocol.config.Config;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(description = "Run a chunk server in the foreground.")
public final class ChunkServerCommand implements Callable<Integer> {
    @Mixin
    private ServerOptions server = new ServerOptions();

    @Override
    public Integer call() throws IOException {
        Config config = server.load(Role.CHUNK);
        DaemonRunner.run(config.name(), config, () -> ChunkServer.start(config));
        return 0;
    }
}
