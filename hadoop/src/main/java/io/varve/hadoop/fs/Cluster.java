package io.varve.hadoop.fs;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.NameText;
import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.KerberosPass;
import io.varve.protocol.wire.Caller;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.jspecify.annotations.Nullable;

/**
 * One FileSystem instance's view of a cluster: its configuration, its user, its share of the JVM's client, and the
 * translation of errors.
 */
final class Cluster implements Closeable {
    private static final String CONF_KEY = "fs.varve.conf";
    /** Stands for the empty authority where one is needed, as in {@code har://varve-default/}. */
    private static final String DEFAULT_NAME = "default";

    private final URI uri;
    private final boolean configured;
    private final Config config;
    private final @Nullable HdfsAuthorities authorities;
    private final Caller caller;
    private final SharedClient shared;
    private final AtomicBoolean closed = new AtomicBoolean();
    private volatile long blockSize;

    interface Call<T> {
        T run(VarveFiles files) throws IOException;
    }

    interface Action {
        void run(VarveFiles files) throws IOException;
    }

    Cluster(URI given, Configuration conf, UserGroupInformation user) throws IOException {
        boolean hdfs = HdfsAuthorities.SCHEME.equalsIgnoreCase(given.getScheme());
        uri = URI.create((hdfs ? HdfsAuthorities.SCHEME : VarveFileSystem.SCHEME) + "://"
                + (given.getAuthority() == null ? "/" : given.getRawAuthority()));
        String name = hdfs ? null : given.getAuthority();
        configured = !isNamed(name);
        config = KerberosLogins.of(configuration(name, conf), user);
        authorities = HdfsAuthorities.areInUse(conf) ? new HdfsAuthorities(config, conf) : null;
        caller = callerFor(config, user);
        shared = SharedClient.join(config);
    }

    URI uri() {
        return uri;
    }

    /** Whether this is the configured cluster, and the URI is one of the ways to write that. */
    boolean isConfiguredAs(URI other) {
        return configured
                && (VarveFileSystem.SCHEME.equalsIgnoreCase(other.getScheme())
                        ? !isNamed(other.getAuthority())
                        : authorities != null && authorities.includes(other));
    }

    Caller caller() {
        return caller;
    }

    /** Under Kerberos the cluster's rules decide that, and not Hadoop's. */
    String nameOf(UserGroupInformation user) throws FsException {
        return KerberosPass.isNeeded(config) ? UserNames.user(caller.getUid()) : user.getShortUserName();
    }

    int defaultReplication() throws FsException {
        return config.get(Setting.REPLICATION);
    }

    Duration trashKeep() throws FsException {
        return config.get(Setting.TRASH_KEEP);
    }

    long blockSize() throws IOException {
        return blockSize != 0 ? blockSize : call(ClusterPath.ROOT, files -> blockSize);
    }

    Path qualified(ClusterPath path) {
        return new Path(uri.getScheme(), uri.getAuthority(), NameText.of(path.toBytes()));
    }

    /**
     * Runs a call, and translates its failure into the exception that Hadoop's programs expect, with the path in the
     * message.
     */
    <T> T call(ClusterPath path, Call<T> call) throws IOException {
        if (closed.get()) {
            throw new IOException("Filesystem closed");
        }
        VarveClient client = shared.acquire(config);
        try {
            blockSize = client.blockSize();
            return call.run(new VarveFiles(client.as(caller), Limits.ROOT_INODE));
        } catch (FsException e) {
            throw Failures.translate(e, path);
        } catch (UncheckedIOException e) {
            throw new IOException(e.getMessage(), e);
        } finally {
            shared.release();
        }
    }

    void run(ClusterPath path, Action action) throws IOException {
        call(path, files -> {
            action.run(files);
            return path;
        });
    }

    /**
     * Registers a stream to be closed with the file system, unless {@link #forget} comes first. Call it only inside
     * {@link #call}.
     */
    <T extends Closeable> T track(T stream) {
        shared.track(stream, this);
        return stream;
    }

    void forget(Closeable stream) {
        shared.forget(stream);
    }

    @Override
    public void close() throws IOException {
        if (!closed.getAndSet(true)) {
            shared.leave(this);
        }
    }

    private static boolean isNamed(@Nullable String authority) {
        return authority != null && !authority.equalsIgnoreCase(DEFAULT_NAME);
    }

    static Config configuration(@Nullable String name, Configuration conf) throws IOException {
        boolean named = isNamed(name);
        String key = named ? CONF_KEY + "." + name : CONF_KEY;
        String file = conf.getTrimmed(key, "");
        if (named && file.isEmpty()) {
            throw new IOException(
                    "No cluster is called '%s': write varve:///%s for a path in the configured cluster, or set %s."
                            .formatted(name, name, key));
        }
        return Config.find(file.isEmpty() ? null : java.nio.file.Path.of(file));
    }

    /**
     * Acts as Hadoop's current user where this process may, so that a service using doAs does not give its users its
     * own rights.
     */
    static Caller callerFor(Config config, UserGroupInformation user) throws IOException {
        if (KerberosPass.isNeeded(config)) {
            return KerberosPass.self(config);
        }
        boolean mayActForOthers =
                LocalUsers.self().getUid() == 0 || Files.isReadable(config.resolve(config.get(Setting.CREDENTIAL)));
        return mayActForOthers ? UserNames.caller(user.getShortUserName()) : LocalUsers.self();
    }
}
