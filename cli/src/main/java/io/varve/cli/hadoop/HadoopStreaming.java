package io.varve.cli.hadoop;

import io.varve.protocol.config.Config;
import java.io.IOException;
import java.util.List;

/** Hadoop's own streaming jar, for a command line that needs Java classes. */
public final class HadoopStreaming {
    private HadoopStreaming() {}

    /** Runs it and returns its exit code. Generic options must come first, and paths must be cluster paths. */
    public static int run(Config config, List<String> arguments) throws IOException {
        // Its stdout is dropped, since that only names the temporary jar that it built.
        return Driver.run(config, HadoopJars.tool("streaming"), arguments, ProcessBuilder.Redirect.DISCARD);
    }
}
