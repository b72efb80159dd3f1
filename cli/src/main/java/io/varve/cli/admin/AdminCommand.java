package io.varve.cli.admin;

import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.EncryptionText;
import io.varve.cli.daemon.Role;
import io.varve.cli.daemon.ServerOptions;
import io.varve.cli.setup.Services;
import io.varve.client.api.ClusterAdmin;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.server.MetaServer;
import io.varve.protocol.config.Config;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        description =
                "Invite and revoke, back up and restore the metadata, encrypt, upgrade, and take servers out of service.",
        subcommands = {
            IdentityCommands.Invite.class,
            IdentityCommands.Identities.class,
            IdentityCommands.Revoke.class,
            IdentityCommands.Readmit.class,
            IdentityCommands.Roles.class,
            RotateKeysCommand.class,
            EncryptionCommands.Encrypt.class,
            EncryptionCommands.RotateKey.class,
            EncryptionCommands.Audit.class,
            ClientCommands.Clients.class,
            ClientCommands.Evict.class,
            UpgradeCommand.class,
            WaitHealthyCommand.class
        })
public final class AdminCommand {
    private static final Duration LEADER_PROBE = Duration.ofSeconds(2);

    @Command(
            name = "backup",
            description = {
                "Write a consistent copy of the metadata to FILE while the cluster runs.",
                "It holds the CA's key, so only its owner may read it. File content and encryption keys are not in it."
            })
    void backup(
            @Parameters(paramLabel = "FILE", description = "Replaced only by a complete backup.") Path file,
            @Mixin ConfOption conf)
            throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            admin.backup(file);
        }
    }

    @Command(
            name = "release-backup",
            description = "Free the old copies that HOST's last backup needs to restore files that were moved since.")
    void releaseBackup(
            @Parameters(paramLabel = "HOST", description = "As 'varve status' names it.") String host,
            @Mixin ConfOption conf)
            throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            admin.releaseBackup(host);
        }
    }

    @Command(
            name = "restore",
            description = {
                "Make a meta server's empty data folder the first member of a group, from a backup.",
                "Stop all meta servers and move their folders away first; the others then join by being started."
            })
    void restore(
            @Parameters(paramLabel = "FILE", description = "From 'varve admin backup'.") Path file,
            @Mixin ServerOptions server)
            throws IOException {
        Config config = server.load(Role.META);
        Path backup = file.toRealPath();
        if (Files.exists(config.credential()) && hasLeader(config)) {
            throw FsException.of(
                    Code.EBUSY, "The cluster's meta servers are running; stop them all before you restore a backup.");
        }
        MetaServer.restore(config, backup);
        Services.handOver(config);
        EncryptionKey key = Keyring.load(config).newest();
        if (key != null) {
            System.out.printf(
                    "The cluster is encrypted with key %d (%s), this host's newest.%n",
                    key.getNumber(), Keys.spell(key.getId()));
            EncryptionText.printAdvice(config);
        }
        System.out.printf(
                "Restored %s. Start the cluster and check it with 'varve fsck'; no space is reclaimed until you run"
                        + " 'varve admin resume-reclaiming'.%n",
                config.name());
    }

    @Command(
            name = "decommission",
            description = {
                "Move every copy off a chunk server, and wait until it can be switched off.",
                "The moving goes on if this command is interrupted."
            })
    void decommission(
            @Parameters(paramLabel = "SERVER", description = "A chunk server's name or address.") String server,
            @Option(names = "--cancel", description = "Put the server back in service.") boolean cancel,
            @Mixin ConfOption conf)
            throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            admin.decommission(server, cancel);
            if (!cancel) {
                DecommissionProgress.follow(admin, server);
            }
        }
    }

    @Command(
            name = "maintenance",
            description = {
                "Announce that a host will be down, so that its chunks are not copied meanwhile.",
                "They have one copy less for that time."
            })
    void maintenance(
            @Parameters(paramLabel = "HOST", description = "As 'varve status' shows it.") String host,
            @Option(names = "--for", paramLabel = "TIME", defaultValue = "1h", description = "From now (default: 1h).")
                    String length,
            @Option(names = "--cancel", description = "End it early.") boolean cancel,
            @Mixin ConfOption conf)
            throws IOException {
        Duration left = cancel ? Duration.ZERO : Arguments.duration("--for", length);
        try (ClusterAdmin admin = conf.admin()) {
            admin.planMaintenance(host, left);
        }
    }

    @Command(name = "forget", description = "Stop missing a compute or web daemon that has been removed.")
    void forget(
            @Parameters(paramLabel = "DAEMON", description = "Its name or address, as 'varve status' shows it.")
                    String daemon,
            @Mixin ConfOption conf)
            throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            admin.forgetDaemon(daemon);
        }
    }

    @Command(name = "remove-meta", description = "Take a meta server out of the group. Stop it afterwards.")
    void removeMeta(
            @Parameters(paramLabel = "ADDRESS", description = "Its HOST:PORT, as 'varve status' shows it.")
                    String address,
            @Mixin ConfOption conf)
            throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            admin.removeMetaServer(address);
        }
    }

    @Command(
            name = "resume-reclaiming",
            description = "After a restore, accept the metadata as it is and delete the data that it does not know.")
    void resumeReclaiming(
            @Option(names = "--force", description = "Give up unreadable data whose parts may yet be found.")
                    boolean force,
            @Mixin ConfOption conf)
            throws IOException {
        try (ClusterAdmin admin = conf.admin()) {
            admin.resumeReclaiming(force);
        }
    }

    private static boolean hasLeader(Config config) throws FsException {
        try (ClusterAdmin admin = new ClusterAdmin(config, LEADER_PROBE)) {
            admin.status();
            return true;
        } catch (FsException e) {
            if (e.code() != Code.UNREACHABLE) {
                throw e;
            }
            return false;
        }
    }
}
