package io.varve.cli.admin;

import com.google.common.base.Splitter;
import com.google.common.primitives.UnsignedInts;
import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Programs;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.JoinToken;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Confinement;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.Invitation;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.RoleChange;
import io.varve.protocol.wire.TrustRequest;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The commands that invite, list and revoke hosts and users. */
final class IdentityCommands {
    private IdentityCommands() {}

    @Command(name = "invite", description = "Print a command by which one more host, or one user's machine, joins.")
    static final class Invite implements Callable<Integer> {
        @Option(
                names = "--user",
                paramLabel = "USER",
                description =
                        "A user of this host, or NAME:UID:GID[:GROUP...]. The machine then acts only as that user.")
        private @Nullable String user;

        @Option(
                names = "--roles",
                paramLabel = "ROLES",
                description =
                        "The most that the host may run: some of meta, chunk, compute and web, or none (default: any, but meta only while fewer than three are up).")
        private @Nullable String roles;

        @Option(
                names = "--subtree",
                paramLabel = "DIR",
                description = "The host only mounts, and reaches only this directory of the cluster.")
        private @Nullable String subtree;

        @Option(names = "--squash-root", description = "The host only mounts, and its root is nobody in the cluster.")
        private boolean squashRoot;

        @Option(names = "--valid", paramLabel = "TIME", description = "How long the token lasts (default: 30m).")
        private @Nullable String valid;

        @Mixin
        private ConfOption conf = new ConfOption();

        @Override
        public Integer call() throws IOException {
            Config config = conf.load();

            Invitation.Builder invitation =
                    (user == null ? Invitation.newBuilder() : forUser(user)).setExpiresMillis(life().toMillis());

            try (ClusterAdmin admin = conf.admin()) {
                ClusterStatus status = admin.status();
                if (roles != null || subtree != null || squashRoot) {
                    // A leader of the last release would invite the host without its limits.
                    FeatureLevel.require(
                            FeatureLevel.of(status.getFeatureLevel()),
                            FeatureLevel.SECOND,
                            "An invitation with limits");
                    limit(invitation, config);
                }
                JoinToken token = JoinToken.random(
                        user != null, TrustedAuthorities.of(config).newest());
                invitation.setDigest(JoinToken.digest(token.secret()));
                String leader = status.getMetaServersList().stream()
                        .filter(MetaServerStatus::getLeader)
                        .findFirst()
                        .orElseThrow()
                        .getAddress();
                admin.trust(TrustRequest.newBuilder().setInvite(invitation));
                System.out.printf(
                        "%svarve join %s %s%s%n",
                        user == null ? "sudo " : "",
                        leader,
                        token,
                        invitation.hasRoles()
                                ? " --roles " + HostRole.spell(HostRole.ofMask(invitation.getRoles()))
                                : "");
            }
            return 0;
        }

        private void limit(Invitation.Builder invitation, Config config) throws IOException {
            invitation.setRoles(roles == null ? 0 : HostRole.mask(HostRole.parse(roles)));
            if (subtree != null && !subtree.startsWith("/")) {
                throw FsException.of(
                        Code.EINVAL, "--subtree takes a path in the cluster that starts with '/', not '%s'.", subtree);
            }
            if (subtree != null || squashRoot) {
                ClusterPath top = subtree == null ? ClusterPath.ROOT : ClusterPath.of(EscapedText.bytes(subtree));
                try (VarveClient client = VarveClient.connect(config)) {
                    invitation.setConfinement(Confinement.newBuilder()
                            .setDirectory(client.files().stat(top).inode())
                            .setPath(top.toBytes())
                            .setSquashRoot(squashRoot));
                }
            }
        }

        private Duration life() throws FsException {
            return valid == null ? JoinToken.DEFAULT_LIFE : Arguments.duration("--valid", valid);
        }

        private static Invitation.Builder forUser(String given) throws IOException {
            List<String> parts = Splitter.on(':').limit(2).splitToList(given);
            String name = parts.get(0);
            try {
                if (!name.matches("\\w[\\w.@$-]{0,63}")) {
                    throw new NumberFormatException(name);
                }
                String numbers = parts.size() == 2 ? parts.get(1) : lookUp(name);
                List<Integer> ids = Splitter.onPattern("[: ]")
                        .splitToStream(numbers)
                        .map(UnsignedInts::parseUnsignedInt)
                        .toList();
                if (ids.size() < 2) {
                    throw new NumberFormatException(numbers);
                }
                return Invitation.newBuilder()
                        .setUserName(name)
                        .setUser(Caller.newBuilder()
                                .setUid(ids.get(0))
                                .setGid(ids.get(1))
                                .addAllGroups(ids.subList(2, ids.size())));
            } catch (NumberFormatException e) {
                throw FsException.of(Code.EINVAL, "--user takes a user's name, or NAME:UID:GID, not '%s'.", given);
            }
        }

        /** The uid and then the gids, separated by spaces, with the primary group first. */
        private static String lookUp(String name) throws IOException {
            String complaint = "This host does not know that user; give NAME:UID:GID";
            return Programs.run(List.of("id", "-u", name), complaint) + " "
                    + Programs.run(List.of("id", "-G", name), complaint);
        }
    }

    @Command(name = "identities", description = "List the hosts and users that have certificates.")
    static final class Identities implements Callable<Integer> {
        @Mixin
        private ConfOption conf = new ConfOption();

        @Override
        public Integer call() throws IOException {
            try (ClusterAdmin admin = conf.admin()) {
                List<Identity> all = admin.trust(TrustRequest.newBuilder().setList(Empty.getDefaultInstance()))
                        .getIdentitiesList();
                int width = all.stream()
                        .mapToInt(each -> each.getName().length())
                        .max()
                        .orElse(0);
                for (Identity identity : all) {
                    System.out.println(ErrorLine.printable(("%s  %-" + width + "s  %-32s  %s")
                            .formatted(
                                    Revocations.spell(identity.getId()),
                                    identity.getName(),
                                    state(identity),
                                    kind(identity))));
                }
            }
            return 0;
        }

        private static String state(Identity identity) {
            Instant expiry = Instant.ofEpochMilli(identity.getExpiresMillis());
            if (Subjects.isKerberos(identity.getSubject()) && !identity.getRevoked()) {
                return "valid with a ticket";
            }
            return identity.getRevoked()
                    ? "revoked" + (identity.getReadmittedMillis() == 0 ? "" : ", then readmitted")
                    : (expiry.isAfter(Instant.now()) ? "valid until " : "expired at ") + expiry;
        }

        private static String kind(Identity identity) {
            if (Subjects.hostName(identity.getSubject()).isEmpty()) {
                return identity.getSubject().replaceFirst(":", " ");
            }
            Confinement confinement = identity.getConfinement();
            String limits = identity.hasConfinement()
                    ? " subtree " + ClusterPath.of(confinement.getPath())
                            + (confinement.getSquashRoot() ? " squash-root" : "")
                    : identity.hasRoles() ? " roles " + HostRole.spell(HostRole.ofMask(identity.getRoles())) : "";
            return ("host " + identity.getAddress()).strip() + limits;
        }
    }

    @Command(
            name = "roles",
            description = "Say which servers a host may run. Its daemons get the new certificate by themselves.")
    static final class Roles implements Callable<Integer> {
        @Parameters(index = "0", paramLabel = "HOST", description = "As 'varve admin identities' shows it.")
        private String host = "";

        @Parameters(
                index = "1",
                paramLabel = "ROLES",
                description = "All that it is to have, of meta, chunk, compute and web; or none.")
        private String roles = "";

        @Mixin
        private ConfOption conf = new ConfOption();

        @Override
        public Integer call() throws IOException {
            RoleChange.Builder change =
                    RoleChange.newBuilder().setHost(host.strip()).setRoles(HostRole.mask(HostRole.parse(roles)));
            try (ClusterAdmin admin = conf.admin()) {
                FeatureLevel.require(
                        FeatureLevel.of(admin.status().getFeatureLevel()),
                        FeatureLevel.SECOND,
                        "Changing a host's roles");
                admin.trust(TrustRequest.newBuilder().setSetRoles(change));
            }
            return 0;
        }
    }

    @Command(name = "readmit", description = "Let a revoked user in again by Kerberos, once they have run kinit anew.")
    static final class Readmit implements Callable<Integer> {
        @Parameters(paramLabel = "USER", description = "The user's name, not their principal.")
        private String user = "";

        @Mixin
        private ConfOption conf = new ConfOption();

        @Override
        public Integer call() throws IOException {
            try (ClusterAdmin admin = conf.admin()) {
                admin.trust(TrustRequest.newBuilder().setReadmit(user.strip()));
            }
            return 0;
        }
    }

    @Command(
            name = "revoke",
            description = {
                "Shut a host or a user's machines out, for good. Open connections are cut.",
                "A host's meta server leaves the group, and its chunks are copied again from the other hosts."
            })
    static final class Revoke implements Callable<Integer> {
        @Parameters(
                paramLabel = "NAME",
                description = "A host, USER, USER@MACHINE, USER@kerberos, an identity's number, or an unused token.")
        private String name = "";

        @Option(names = "--force", description = "Take a number from the audit log that the cluster does not list.")
        private boolean force;

        @Mixin
        private ConfOption conf = new ConfOption();

        @Override
        public Integer call() throws IOException {
            try (ClusterAdmin admin = conf.admin()) {
                List<Identity> revoked = admin.trust(request()).getIdentitiesList();
                revoked.forEach(identity -> System.out.printf(
                        "Revoked %s (%s).%n",
                        ErrorLine.printable(identity.getName()), Revocations.spell(identity.getId())));
                if (revoked.isEmpty()) {
                    System.out.println("The token was unused, and no longer works.");
                }
            }
            return 0;
        }

        private TrustRequest.Builder request() throws FsException {
            return JoinToken.looksLikeOne(name)
                    ? TrustRequest.newBuilder()
                            .setCancel(JoinToken.digest(JoinToken.parse(name).secret()))
                    : TrustRequest.newBuilder().setRevoke(name.strip()).setForce(force);
        }
    }
}
