package io.varve.compute.mirror;

import com.google.common.hash.Hashing;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ClusterAccess;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A daemon's client of a mirror's target cluster. A client reads its keys from files and renews them there, so they lie
 * in a private folder for as long as it is open.
 */
public final class TargetConnection implements AutoCloseable {
    private static final int MAX_META_SERVERS = 16;

    private final String cluster;
    private final @Nullable ClusterAccess access;
    private final Caller caller;
    private final Path folder;
    private final Config config;
    private volatile @Nullable VarveClient client;
    private volatile List<String> members = List.of();

    /**
     * @param access not used if the target is in the daemon's own cluster, where it acts as the owner
     * @param purpose is the same each time for one mirror, since the process remembers every folder that has held keys
     * @param keptAs how a rotation in that cluster names this copy of the keys; empty if renewed ones are not stored
     */
    TargetConnection(MirrorHost host, String cluster, ClusterAccess access, Caller owner, String purpose, String keptAs)
            throws FsException {
        boolean own = cluster.equals(host.cluster());
        this.cluster = cluster;
        this.access = own ? null : access;
        caller = own ? owner : access.getCaller();
        folder = host.scratch().resolve("mirror-" + Hashing.sha256().hashUnencodedChars(purpose));
        config = own
                ? host.config()
                : Config.blank(folder.resolve("varve.conf"))
                        // The process keeps revocations by this id, so it must not be one that a user can choose.
                        .with(
                                Setting.CLUSTER_ID,
                                UUID.nameUUIDFromBytes(access.getCaCertificate().toByteArray())
                                        .toString())
                        .with(Setting.META_SERVERS, String.join(",", access.getMetaServersList()))
                        .with(Setting.CA_CERTIFICATE, "ca.pem")
                        .with(Setting.CREDENTIAL, "credential.p12")
                        .with(Setting.CREDENTIAL_COPY, keptAs)
                        // On a socket it would pass for the daemon's user.
                        .with(Setting.LOCAL_SOCKETS, "false");
    }

    /** What a daemon needs in order to be this process in that cluster. */
    public static ClusterAccess accessTo(Config target) throws IOException {
        return withKeysOf(
                target,
                ClusterAccess.newBuilder()
                        .addAllMetaServers(target.get(Setting.META_SERVERS))
                        .setCaller(LocalUsers.self()));
    }

    MirrorDirectory open(ByteString path) throws IOException {
        if (access != null) {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            DurableFiles.replace(
                    config.caCertificate(), access.getCaCertificate().toByteArray());
            DurableFiles.replace(config.credential(), access.getCredential().toByteArray());
        }
        VarveClient connected = VarveClient.connect(config);
        client = connected;
        members = MirrorDirectory.ask(
                        connected.as(caller), MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()))
                .getLeadership()
                .getMembersList();
        try {
            return MirrorDirectory.find(connected, caller, cluster, ClusterPath.of(path));
        } catch (FsException e) {
            String remedy = e.code() == Code.ENOENT
                    ? " If the target has been moved, stop this mirror and set it up with the new path."
                    : "";
            throw FsException.of(e.code(), "In the target's cluster, %s%s", e.getMessage(), remedy);
        }
    }

    /** Present if the keys have been renewed, or the cluster has other meta servers. */
    Optional<ClusterAccess> changedAccess() throws IOException {
        if (access == null || client == null) {
            return Optional.empty();
        }
        List<String> known = access.getMetaServersList();
        ClusterAccess.Builder now = access.toBuilder();
        if (!known.containsAll(members)) {
            now.clearMetaServers()
                    .addAllMetaServers(Stream.concat(members.stream(), known.stream())
                            .distinct()
                            .limit(MAX_META_SERVERS)
                            .toList());
        }
        return Optional.of(withKeysOf(config, now)).filter(changed -> !changed.equals(access));
    }

    /** Makes every call on it fail. */
    void disconnect() {
        VarveClient connected = client;
        try {
            if (connected != null) {
                connected.close();
            }
        } catch (FsException e) {
            LoggerFactory.getLogger(TargetConnection.class)
                    .debug("The next round sends again what was lost: {}", e.getMessage());
        }
    }

    @Override
    public void close() throws IOException {
        disconnect();
        if (Files.exists(folder)) {
            MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
        }
    }

    private static ClusterAccess withKeysOf(Config config, ClusterAccess.Builder access) throws IOException {
        return access.setCaCertificate(ByteString.copyFrom(Files.readAllBytes(config.caCertificate())))
                .setCredential(ByteString.copyFrom(Files.readAllBytes(config.credential())))
                .build();
    }
}
