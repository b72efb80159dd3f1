package io.varve.hadoop.fs;

import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveClient;
import io.varve.protocol.config.Config;
import io.varve.protocol.wire.Caller;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.security.UserGroupInformation;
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

    /** The cluster that {@code varve:///} is. */
    public static Config cluster(Configuration conf) throws IOException {
        return Cluster.configuration(null, conf);
    }

    /** The configuration with which that Hadoop user connects. */
    public static Config forUser(Config config, UserGroupInformation user) throws IOException {
        return KerberosLogins.of(config, user);
    }

    /** Who a file system of that Hadoop user acts as. */
    public static Caller caller(Config config, UserGroupInformation user) throws IOException {
        return Cluster.callerFor(config, user);
    }

    /** Makes durable all that has been written to files that are still open. */
    public static void syncOpenFiles() throws IOException {
        SharedClient.syncAllStreams();
    }
}
