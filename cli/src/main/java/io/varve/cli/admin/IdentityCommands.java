package io.varve.cli.admin;

import com.google.common.base.Splitter;
import com.google.common.primitives.UnsignedInts;
import io.varve.cli.common.Arguments;
import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Programs;
import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.JoinToken;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.Invitation;
import io.varve.protocol.wire.MetaServerStatus;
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

        @Option(names = "--valid", paramLabel = "TIME", description = "How long the token lasts (default: 30m).")
        private @Nullable String valid;

        @Mixin
        private ConfOption conf = new ConfOption();

        @Override
        public Integer call() throws IOException {
            Config config = conf.load();
            JoinToken token = JoinToken.random(user != null, Certificates.read(config.caCertificate()));
            Invitation.Builder invitation = (user == null ? Invitation.newBuilder() : forUser(user))
                    .setDigest(JoinToken.digest(token.secret()))
                    .setExpiresMillis(life().toMillis());
            try (ClusterAdmin admin = conf.admin()) {
                String leader = admin.status().getMetaServersList().stream()
                        .filter(MetaServerStatus::getLeader)
                        .findFirst()
                        .orElseThrow()
                        .getAddress();
                admin.trust(TrustRequest.newBuilder().setInvite(invitation));
                System.out.printf("%svarve join %s %s%n", user == null ? "sudo " : "", leader, token);
            }
            return 0;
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
            return identity.getRevoked()
                    ? "revoked"
                    : (expiry.isAfter(Instant.now()) ? "valid until " : "expired at ") + expiry;
        }

        private static String kind(Identity identity) {
            return identity.getSubject().startsWith("node:")
                    ? ("host " + identity.getAddress()).strip()
                    : identity.getSubject().replaceFirst(":", " ");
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
                description = "A host, USER, USER@MACHINE, an identity's number, or an unused token.")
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
