package io.varve.cli.hadoop;

import io.varve.protocol.config.Config;
import java.io.IOException;
import java.util.List;

/** Hadoop's own streaming jar, for a command line that needs Java classes. */
public final class HadoopStreaming {
    private HadoopStreaming() {}

    /** Takes its arguments, with generic options first and cluster paths, and returns its exit code. */
    public static int run(Config config, List<String> arguments) throws IOException {
        // All that it prints to stdout is which temporary jar it has packed.
        return Driver.run(config, HadoopJars.streaming(), arguments, ProcessBuilder.Redirect.DISCARD);
    }
}
