package io.varve.cli.setup;

import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import io.varve.cli.common.Polling;
import io.varve.cli.common.Programs;
import io.varve.cli.daemon.Role;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;
import java.nio.file.attribute.UserPrincipalNotFoundException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives a host's data folders to the service user and starts its systemd units, if its configuration is the one that
 * the units read.
 */
public final class Services {
    private static final String USER = "varve";
    private static final Duration JOIN_LIMIT = Duration.ofMinutes(2);
    /** The units' sandbox makes these folders hidden or read-only for the servers. */
    private static final List<String> HIDDEN = List.of("/home", "/root", "/tmp", "/var/tmp", "/usr", "/etc", "/boot");

    private final Host host;
    private final @Nullable UserPrincipal user;

    /** Fails early if the service user is missing, or a data folder is out of the units' reach. */
    Services(Host host) throws IOException {
        this.host = host;
        user = host.conf().equals(Config.SYSTEM_FILE) && !host.roles().isEmpty() ? serviceUser() : null;
        for (Role role : host.roles()) {
            for (Path folder : host.folders(role)) {
                if (user != null && role != Role.COMPUTE && HIDDEN.stream().anyMatch(folder::startsWith)) {
                    throw FsException.of(
                            Code.EINVAL,
                            "The servers are kept out of %s, so their data cannot be in %s.",
                            String.join(", ", HIDDEN),
                            folder);
                }
            }
        }
    }

    /**
     * Gives the keys and data folders to the service user. The compute daemon's stay root's, since it runs as root to
     * switch to each task's user.
     */
    void handOver(Path keys) throws IOException {
        if (user == null) {
            return;
        }
        List<Path> trees = new ArrayList<>(List.of(keys));
        host.roles().stream().filter(role -> role != Role.COMPUTE).forEach(role -> trees.addAll(host.folders(role)));
        for (Path tree : trees) {
            give(tree, user);
        }
    }

    /** Gives folders that root has restored to the service user, if systemd's units run this server. */
    public static void handOver(Config server) throws IOException {
        // Only init and join write "host" at the top of the file. A hand-written cluster may run as any user, and is
        // left alone.
        if (server.file().normalize().equals(Config.SYSTEM_FILE)
                && LocalUsers.self().getUid() == 0
                && Config.load(server.file()).written(Setting.HOST) != null) {
            Path keys = server.credential().resolveSibling("");
            Files.setPosixFilePermissions(keys, PosixFilePermissions.fromString("rwxr-xr-x"));
            for (Path tree : Iterables.concat(server.dataFolders(), List.of(keys))) {
                give(tree, serviceUser());
            }
        }
    }

    private static void give(Path tree, UserPrincipal owner) throws IOException {
        // Children before their folder, or the new owner could replace them with symlinks during the walk.
        for (Path path : MoreFiles.fileTraverser().depthFirstPostOrder(tree.toRealPath())) {
            Files.getFileAttributeView(path, PosixFileAttributeView.class, LinkOption.NOFOLLOW_LINKS)
                    .setOwner(owner);
        }
    }

    /** Starts the servers and waits until the leader sees them, or else prints how to start them. */
    void start(boolean wanted) throws IOException {
        if (host.roles().isEmpty()) {
            return;
        }
        List<String> enable = new ArrayList<>(List.of("systemctl", "enable", "--now", "varve.target"));
        host.roles().forEach(role -> enable.add("varve-" + role.command() + ".service"));
        if (user == null || !Files.isDirectory(Path.of("/run/systemd/system"))) {
            System.out.println("Start its servers with:");
            host.roles().forEach(role -> System.out.printf("  varve %s --conf %s%n", role.command(), host.conf()));
        } else if (!wanted) {
            System.out.println("Start its servers with:\n  " + String.join(" ", enable));
        } else {
            Programs.run(enable, "The host is set up, but a server did not start; see \"journalctl -u 'varve-*'\"");
            awaitJoined();
        }
    }

    private void awaitJoined() throws IOException {
        try (ClusterAdmin admin = new ClusterAdmin(Config.load(host.conf()), JOIN_LIMIT)) {
            if (!Polling.until(JOIN_LIMIT, () -> haveJoined(admin.status()))) {
                throw FsException.of(
                        Code.UNREACHABLE,
                        "This host's servers run, but have not joined yet; the others must be able to reach ports %d to"
                                + " %d at %s.",
                        host.port(),
                        host.port() + Host.PORTS - 1,
                        host.address());
            }
        }
    }

    private boolean haveJoined(ClusterStatus status) {
        boolean meta = status.getMetaServersList().stream()
                .anyMatch(member -> member.getUp() && member.getAddress().equals(host.listen(Role.META)));
        boolean chunk = status.getChunkServersList().stream()
                .anyMatch(each -> each.getUp() && each.getServer().getAddress().equals(host.listen(Role.CHUNK)));
        return (meta || !host.roles().contains(Role.META))
                && (chunk || !host.roles().contains(Role.CHUNK));
    }

    private static UserPrincipal serviceUser() throws IOException {
        try {
            return FileSystems.getDefault().getUserPrincipalLookupService().lookupPrincipalByName(USER);
        } catch (UserPrincipalNotFoundException e) {
            throw FsException.of(
                    Code.ENOENT,
                    "There is no user '%s' to run the servers; 'systemd-sysusers' makes it once Varve is installed.",
                    USER);
        }
    }
}
