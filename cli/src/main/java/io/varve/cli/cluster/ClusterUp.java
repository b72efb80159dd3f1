package io.varve.cli.cluster;

import com.google.common.collect.Iterables;
import io.varve.cli.common.Mounts;
import io.varve.cli.common.Polling;
import io.varve.cli.daemon.BackgroundDaemon;
import io.varve.cli.daemon.Role;
import io.varve.client.api.ClusterAdmin;
import io.varve.fuse.mount.Mount;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Starts whatever of a local cluster is not running, and waits until all of it serves. */
final class ClusterUp {
    private static final Duration LIMIT = Duration.ofMinutes(2);
    private static final Duration LEADER_PATIENCE = Duration.ofMillis(500);
    private static final Duration UNMOUNT_LIMIT = Duration.ofSeconds(15);

    private final ClusterFolder folder;
    private final Config config;
    private final List<BackgroundDaemon> started = new ArrayList<>();
    private final List<String> startedDaemons = new ArrayList<>();
    private String obstacle = "";

    private interface StatusCheck {
        boolean passes(ClusterStatus status) throws FsException;
    }

    ClusterUp(ClusterFolder folder, Config config) {
        this.folder = folder;
        this.config = config;
    }

    void run(boolean web, boolean encrypt) throws IOException {
        requireMetadata();
        start(Role.META);
        start(Role.CHUNK);
        start(Role.COMPUTE);
        try (ClusterAdmin admin = new ClusterAdmin(config, LEADER_PATIENCE)) {
            await(() -> allStartedAreReady() && holds(admin, this::allHaveJoined));
            if (encrypt) {
                await(() -> holds(admin, status -> encrypts(admin)));
            }
            // Mount even if the cluster is not writable, so that a user can delete files to make room.
            startMount();
            if (web) {
                // Started together with the mount, whose start-up leaves a core idle.
                start(Role.WEB);
            }
            await(() ->
                    allStartedAreReady() && holds(admin, status -> isWritable(status) && daemonsHaveJoined(status)));
            if (!web) {
                forgetStoppedWeb(admin);
            }
        }
    }

    /**
     * Fails if every meta server's folder is empty. They would wait for ever to join a group, and creating a new one
     * would hide the loss of the metadata.
     */
    private void requireMetadata() throws IOException {
        for (String name : Role.META.sectionNames(config)) {
            for (Path data : config.section(name).dataFolders()) {
                if (!ClusterFolder.contents(data).isEmpty()) {
                    return;
                }
            }
        }
        throw FsException.of(
                Code.ENOENT,
                "No meta server's folder in %s holds the metadata; put it back, or use 'varve admin restore'.",
                folder.path());
    }

    private void start(Role role) throws IOException {
        for (String name : role.sectionNames(config)) {
            ClusterProcess process = folder.process(name);
            if (process.isRunning()) {
                process.signal("CONT");
            } else {
                started.add(process.start());
                if (role == Role.COMPUTE || role == Role.WEB) {
                    startedDaemons.add(name);
                }
            }
        }
    }

    private void startMount() throws IOException {
        ClusterProcess mount = folder.process(ClusterFolder.MOUNT);
        mount.signal("CONT");
        // A mount process that is running but not mounted is either starting or exiting, so wait to see which.
        if (!Polling.until(UNMOUNT_LIMIT, () -> !mount.isRunning() || isMounted())) {
            throw FsException.of(
                    Code.EBUSY,
                    "%s has been unmounted, but programs still have files open in it; end them and try again.",
                    folder.mountPoint());
        }
        if (!mount.isRunning()) {
            if (isMounted()) {
                Mount.clear(folder.mountPoint());
            }
            Files.createDirectories(folder.mountPoint());
            started.add(mount.start());
        }
    }

    private boolean isMounted() throws IOException {
        return Mounts.read().isMountPoint(folder.mountPoint());
    }

    private void await(Polling.Condition condition) throws IOException {
        if (!Polling.until(LIMIT, condition)) {
            throw FsException.of(
                    Code.UNREACHABLE,
                    "The cluster in %s did not come up within %d s: %s",
                    folder.path(),
                    LIMIT.toSeconds(),
                    obstacle);
        }
    }

    private boolean allStartedAreReady() throws IOException {
        boolean all = true;
        // Check them all, since one that has died may be the reason why another is not ready.
        for (BackgroundDaemon daemon : started) {
            if (!daemon.isReady()) {
                all = waitsFor(daemon.name() + " is still starting.");
            }
        }
        return all;
    }

    private boolean holds(ClusterAdmin admin, StatusCheck check) throws IOException {
        try {
            return check.passes(admin.status());
        } catch (FsException e) {
            if (e.code() != Code.UNREACHABLE && e.code() != Code.NOT_LEADER) {
                throw e;
            }
            return waitsFor(e.getMessage());
        }
    }

    private boolean allHaveJoined(ClusterStatus status) throws FsException {
        Set<String> up = new HashSet<>();
        status.getMetaServersList().stream()
                .filter(MetaServerStatus::getUp)
                .forEach(member -> up.add(member.getAddress()));
        status.getChunkServersList().stream()
                .filter(ChunkServerStatus::getUp)
                .forEach(server -> up.add(server.getServer().getAddress()));
        for (String name : Iterables.concat(Role.META.sectionNames(config), Role.CHUNK.sectionNames(config))) {
            if (!up.contains(config.section(name).get(Setting.LISTEN))) {
                return waitsFor(name + " has not joined; see " + folder.log(name) + ".");
            }
        }
        return true;
    }

    /**
     * Waits for the leader to register each started daemon, so that its death would be reported. Below feature level 2
     * the leader registers none.
     */
    private boolean daemonsHaveJoined(ClusterStatus status) throws FsException {
        for (String name : startedDaemons) {
            String address = config.section(name).get(Setting.LISTEN);
            if (status.getFeatureLevel() >= FeatureLevel.SECOND
                    && status.getDaemonsList().stream()
                            .noneMatch(each -> each.getUp()
                                    && each.getDaemon().getAddress().equals(address))) {
                return waitsFor(name + " has not joined; see " + folder.log(name) + ".");
            }
        }
        return true;
    }

    /** With --no-web the web daemon is down on purpose, so the leader must not report it as missing. */
    private void forgetStoppedWeb(ClusterAdmin admin) throws IOException {
        for (String name : Role.WEB.sectionNames(config)) {
            if (!folder.process(name).isRunning()) {
                await(() -> holds(
                        admin, status -> forgets(admin, config.section(name).get(Setting.LISTEN), status)));
            }
        }
    }

    private boolean forgets(ClusterAdmin admin, String address, ClusterStatus status) throws FsException {
        if (status.getDaemonsList().stream()
                .anyMatch(each -> !each.getUp() && each.getDaemon().getAddress().equals(address))) {
            admin.forgetDaemon(address);
        }
        return true;
    }

    private boolean encrypts(ClusterAdmin admin) throws FsException {
        try {
            admin.replaceKey(Keys.PLAIN);
            return true;
        } catch (FsException e) {
            // A meta server is listed a moment before it has finished joining.
            if (e.code() != Code.EBUSY) {
                throw e;
            }
            return waitsFor(e.getMessage());
        }
    }

    /** A full cluster counts as up, since waiting would not make it writable. */
    private boolean isWritable(ClusterStatus status) {
        boolean full =
                status.getSpace().getTotalBytes() > 0 && status.getSpace().getAvailableBytes() == 0;
        return status.getWritable() || full || waitsFor(String.join(" ", status.getProblemsList()));
    }

    private boolean waitsFor(String sentence) {
        obstacle = sentence;
        return false;
    }
}
