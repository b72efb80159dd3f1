package io.varve.hadoop.fs;

import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveClient;
import io.varve.protocol.config.Config;
import java.io.IOException;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.util.ShutdownHookManager;

/** For the job runner, which needs more of Varve than a Hadoop file system offers. */
public final class ClusterAccess {
    private ClusterAccess() {}

    /** Returns the client that this JVM's file systems share, and keeps it connected until the JVM exits. */
    public static VarveClient connect(Config config, ClientOptions options) throws IOException {
        SharedClient shared = SharedClient.join(config);
        VarveClient client = shared.acquire(config, options);
        ShutdownHookManager.get().addShutdownHook(shared::release, FileSystem.SHUTDOWN_HOOK_PRIORITY);
        return client;
    }

    /** Makes durable all that has been written to files that are still open. */
    public static void syncOpenFiles() throws IOException {
        SharedClient.syncAllStreams();
    }
}
