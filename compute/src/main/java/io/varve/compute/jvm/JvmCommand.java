package io.varve.compute.jvm;

import java.io.IOException;
import java.util.List;
import java.util.ServiceLoader;

/**
 * Locates Hadoop's jars on this machine. This module does not depend on Hadoop, so the cli module provides it through
 * ServiceLoader.
 */
public interface JvmCommand {
    /** The arguments of {@code java} that start a task JVM, ending with its main class. */
    List<String> arguments() throws IOException;

    static JvmCommand find() throws IOException {
        return ServiceLoader.load(JvmCommand.class)
                .findFirst()
                .orElseThrow(() -> new IOException("This compute daemon was started without Hadoop."));
    }
}
