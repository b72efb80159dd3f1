package io.varve.hadoop.fs;

import com.google.common.io.Closer;
import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveClient;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import java.io.Closeable;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.util.ShutdownHookManager;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one client that a JVM has for each cluster, or under Kerberos for each user of it. It connects at first use, and stays connected while any file system
 * is open.
 *
 * <p>During JVM shutdown it disconnects whenever no call or stream is using it, and reconnects on demand. So the
 * session is closed cleanly, yet a program can still finish its files from its own shutdown hook, as Flume and HBase
 * do.
 */
final class SharedClient {
    private static final Logger LOG = LoggerFactory.getLogger(SharedClient.class);
    private static final Map<Config.ClientKey, SharedClient> BY_KEY = new ConcurrentHashMap<>();
    private static volatile boolean exiting;

    static {
        try {
            ShutdownHookManager.get().addShutdownHook(SharedClient::exit, FileSystem.SHUTDOWN_HOOK_PRIORITY - 1);
        } catch (IllegalStateException alreadyExiting) {
            exiting = true;
        }
    }

    private final Map<Closeable, Cluster> streams = new ConcurrentHashMap<>();
    private @Nullable VarveClient client;
    private int fileSystems;
    private int uses;

    private SharedClient() {}

    /** To be matched by {@link #leave}. */
    static SharedClient join(Config config) {
        SharedClient shared = BY_KEY.computeIfAbsent(config.clientKey(), key -> new SharedClient());
        synchronized (shared) {
            shared.fileSystems++;
        }
        return shared;
    }

    /** Closes the streams that were opened through this file system, as HDFS does. */
    void leave(Cluster owner) throws IOException {
        try {
            closeStreams(owner);
        } finally {
            synchronized (this) {
                fileSystems--;
                disconnectIfUnused();
            }
        }
    }

    /** To be matched by {@link #release}. */
    VarveClient acquire(Config config) throws FsException {
        return acquire(config, ClientOptions.DEFAULT);
    }

    /** The options apply only if this call creates the client. */
    synchronized VarveClient acquire(Config config, ClientOptions options) throws FsException {
        if (client == null) {
            client = VarveClient.connect(config, options);
        }
        uses++;
        return client;
    }

    synchronized void release() {
        uses--;
        disconnectIfUnused();
    }

    /** Keeps the client connected until {@link #forget} is called for the stream. The caller must have acquired it. */
    synchronized void track(Closeable stream, Cluster owner) {
        uses++;
        streams.put(stream, owner);
    }

    void forget(Closeable stream) {
        if (streams.remove(stream) != null) {
            release();
        }
    }

    static void syncAllStreams() throws IOException {
        for (SharedClient shared : BY_KEY.values()) {
            for (Closeable stream : shared.streams.keySet()) {
                save(stream);
            }
        }
    }

    private static void save(Closeable stream) throws IOException {
        if (stream instanceof VarveOutputStream out) {
            out.syncUnlessClosed();
        }
    }

    private void closeStreams(Cluster leaving) throws IOException {
        try (Closer closer = Closer.create()) {
            streams.forEach((stream, owner) -> {
                if (owner.equals(leaving)) {
                    closer.register(stream);
                }
            });
        }
    }

    private synchronized void disconnectIfUnused() {
        VarveClient unused = client;
        if (unused != null && uses == 0 && (fileSystems == 0 || exiting)) {
            client = null;
            try {
                unused.close();
            } catch (FsException e) {
                // Every stream is closed by now, and has reported its own failure.
                LOG.debug("Disconnecting failed", e);
            }
        }
    }

    /**
     * The shutdown hook. Hadoop's own hook has closed the file systems by now, unless the program disabled it in order
     * to close them itself. So streams that are still open are synced, but not closed.
     */
    private static void exit() {
        exiting = true;
        for (SharedClient shared : BY_KEY.values()) {
            for (Closeable stream : shared.streams.keySet()) {
                try {
                    save(stream);
                } catch (IOException e) {
                    LOG.warn("A file that was still open at exit could not be saved: {}", e.getMessage());
                }
            }
            shared.disconnectIfUnused();
        }
    }
}
