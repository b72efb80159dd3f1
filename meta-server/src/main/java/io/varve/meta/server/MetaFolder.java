package io.varve.meta.server;

import com.google.common.net.HostAndPort;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.raft.CheckpointStorage;
import io.varve.meta.raft.LogCheck;
import io.varve.meta.raft.RaftGroupServer;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.KeyInUse;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DataFolder;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import io.varve.protocol.wire.Member;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;

/** A meta server's data folder, and the facts about this member that are kept in its label. */
final class MetaFolder implements AutoCloseable {
    /** Of the folder itself. The log and the checkpoints in it carry their feature level. */
    private static final int LAYOUT_VERSION = 1;

    private static final String MEMBER = "member";
    private static final String STANDING = "standing";
    private static final String STARTED = "started";
    private static final String CONDEMNED = "condemned";

    enum Standing {
        /** An empty folder. It must not answer to Raft until whoever had its address is out of the group. */
        NEW,
        JOINING,
        JOINED,
        FOUNDER
    }

    final UUID cluster;
    final Keyring keys;
    final CheckpointStorage checkpoints;

    private final Config config;
    private final DataFolder folder;

    MetaFolder(Config config) throws IOException {
        this.config = config;
        cluster = config.get(Setting.CLUSTER_ID);
        if (config.dataFolders().size() != 1) {
            throw FsException.of(
                    Code.EINVAL, "A meta server has one data folder, but [%s] names several.", config.name());
        }
        keys = Keyring.load(config);
        folder = DataFolder.open(config.dataFolders().get(0), "meta-server", LAYOUT_VERSION, cluster);
        checkpoints = new CheckpointStorage(groupFolder());
        // Random, so that a member that has lost its disk comes back as a stranger and cannot vote twice.
        if (folder.get(MEMBER) == null) {
            folder.put(Map.of(MEMBER, UUID.randomUUID().toString()));
        }
    }

    Path path() {
        return folder.path();
    }

    Path raftFolder() {
        return path().resolve("raft");
    }

    Path draft() {
        return draftIn(path());
    }

    /** Where a checkpoint is written before it is published. */
    static Path draftIn(Path folder) {
        return folder.resolve("checkpoint.draft");
    }

    Standing standing() {
        return Standing.valueOf(Objects.requireNonNullElse(folder.get(STANDING), Standing.NEW.name()));
    }

    void setStanding(Standing standing) throws IOException {
        folder.put(Map.of(STANDING, standing.name()));
    }

    Member member() throws FsException {
        String address = config.get(Setting.LISTEN);
        return Member.newBuilder()
                .setId(Objects.requireNonNull(folder.get(MEMBER)))
                .setAddress(address)
                .setSoftware(FeatureLevel.OWN)
                .setRaftAddress(
                        HostAndPort.fromParts(HostAndPort.fromString(address).getHost(), config.get(Setting.RAFT_PORT))
                                .toString())
                .build();
    }

    /**
     * Makes this the first member of a group, with the given state. If the host has keys, the newest is put in use: a backup
     * may be older than a rotation, or than encryption itself.
     */
    void found(MetaState state) throws IOException {
        if (standing() != Standing.NEW) {
            throw FsException.of(
                    Code.EEXIST, "The data folder %s already holds metadata; choose an empty one.", path());
        }
        EncryptionKey newest = keys.newest();
        if (newest != null) {
            state.raiseLevel(FeatureLevel.SECOND);
            state.useKey(KeyInUse.newBuilder()
                    .setId(newest.getId())
                    .setNumber(newest.getNumber())
                    .build());
        }
        try (FrozenState frozen = state.freeze(new Object())) {
            CheckpointFile.write(frozen, keys, new SecureRandom(), draft());
        }
        RaftGroupServer.format(groupFolder());
        checkpoints.publish(draft(), CheckpointStorage.FOUNDING);
        markStarted();
        setStanding(Standing.FOUNDER);
    }

    /** From now on the folder is refused with this sentence, since a restart would only load the same state again. */
    void condemn(String reason) throws IOException {
        folder.put(Map.of(CONDEMNED, reason));
    }

    /** Refuses a folder that is condemned, or has lost part of what it once held. */
    void check() throws IOException {
        String condemned = folder.get(CONDEMNED);
        if (condemned != null) {
            throw FsException.of(Code.EIO, "%s", condemned);
        }
        Files.deleteIfExists(draft());
        checkpoints.rescan();
        var checkpoint = checkpoints.getLatestSnapshot();
        if (checkpoint == null && standing() == Standing.FOUNDER) {
            throw LogCheck.damaged(groupFolder(), "its checkpoint is missing");
        }
        if (folder.get(STARTED) != null && !Files.exists(groupFolder().resolve("current/raft-meta"))) {
            throw LogCheck.damaged(groupFolder(), "its files are missing");
        }
        LogCheck.run(groupFolder(), checkpoint == null ? -1 : checkpoint.getIndex());
    }

    void markStarted() throws IOException {
        if (folder.get(STARTED) == null) {
            DurableFiles.sync(groupFolder().resolve("current"));
            DurableFiles.sync(groupFolder());
            DurableFiles.sync(raftFolder());
            folder.put(Map.of(STARTED, "true"));
        }
    }

    @Override
    public void close() throws IOException {
        folder.close();
    }

    Path groupFolder() {
        return raftFolder().resolve(cluster.toString());
    }
}
