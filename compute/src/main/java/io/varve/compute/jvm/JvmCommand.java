package io.varve.compute.jvm;

import java.io.IOException;
import java.util.List;
import java.util.ServiceLoader;

/** Finds Hadoop on this machine. Compute knows nothing of it, so this is a service that the command provides. */
public interface JvmCommand {
    /** The arguments of {@code java} that start a task JVM, ending with its main class. */
    List<String> arguments() throws IOException;

    static JvmCommand find() throws IOException {
        return ServiceLoader.load(JvmCommand.class)
                .findFirst()
                .orElseThrow(() -> new IOException("This compute daemon was started without Hadoop."));
    }
}
