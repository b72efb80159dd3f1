package io.varve.meta.trust;

import com.google.common.net.HostAndPort;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.meta.apply.Outcome;
import io.varve.meta.leader.Group;
import io.varve.meta.state.TrustTable;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Trust;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.HostNames;
import io.varve.protocol.identity.JoinToken;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Enrolment;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.Invitation;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.TrustReply;
import io.varve.protocol.wire.TrustRequest;
import io.varve.protocol.wire.Vouch;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The leader as the cluster's CA. A certificate leaves only once the log knows of it, so that it can be revoked. */
public final class Registrar {
    private static final Duration PASS_LIFE = Duration.ofHours(12);
    private static final Duration LONGEST_INVITATION = Duration.ofDays(7);

    private final LeaderContext context;
    private final TrustTable table;
    private final Group group;
    private final Config config;
    private @Nullable CertificateAuthority authority;

    public Registrar(LeaderContext context, Group group, Config config) {
        this.context = context;
        this.group = group;
        this.config = config;
        table = context.state().trust;
    }

    /** Logs the revocations that this host knows of and the metadata lacks, as happens after a restore. */
    public void restoreRevocations(Revocations heard) {
        Trust.Builder change = Trust.newBuilder();
        for (long id : heard.all()) {
            Identity identity = knownOrBare(id);
            if (!identity.getRevoked()) {
                change.addIdentities(identity.toBuilder().setRevoked(true));
            }
        }
        if (change.getIdentitiesCount() > 0) {
            context.log().submit(Command.newBuilder().setTrust(change));
        }
    }

    /** Logs an identity that joined after the restored backup was taken, so that it is listed and can be revoked. */
    public void notice(Peer peer) {
        X509Certificate certificate = peer.certificate();
        if (certificate != null
                && table.identity(peer.identity()) == null
                && Certificates.isEverRenewed(certificate)
                && Certificates.life(certificate).compareTo(PASS_LIFE) > 0) {
            context.log()
                    .submit(Command.newBuilder()
                            .setTrust(Trust.newBuilder().addIdentities(Founding.identityOf(certificate))));
        }
    }

    public void handle(Call call, TrustRequest request) throws FsException {
        if (!request.hasRenew()) {
            call.peer().requireNode();
        }
        switch (request.getOpCase()) {
            case INVITE -> invite(call, request.getInvite());
            case ENROL -> enrol(call, request.getEnrol());
            case RENEW -> renew(call, Certificates.parse(request.getRenew()));
            case VOUCH -> vouch(call, request.getVouch());
            case REVOKE -> revoke(call, request.getRevoke(), request.getForce());
            case CANCEL -> cancel(call, request.getCancel());
            case LIST -> reply(call, TrustReply.newBuilder().addAllIdentities(table.identities()));
            case OP_NOT_SET -> throw FsException.of(Code.MALFORMED, "This meta server does not know that request.");
        }
    }

    private void invite(Call call, Invitation wanted) throws FsException {
        if (wanted.getExpiresMillis() <= 0 || wanted.getExpiresMillis() > LONGEST_INVITATION.toMillis()) {
            throw FsException.of(
                    Code.EINVAL, "A token is valid for some time, and at most %d days.", LONGEST_INVITATION.toDays());
        }
        // A token that cannot be honoured is refused now.
        authority();
        Invitation invitation = wanted.toBuilder()
                .setExpiresMillis(now() + wanted.getExpiresMillis())
                .clearUsedBy()
                .build();
        commit(call, Trust.newBuilder().addInvitations(invitation), TrustReply.newBuilder());
    }

    private void enrol(Call call, Enrolment request) throws FsException {
        Invitation invitation = table.invitation(JoinToken.digest(request.getSecret()));
        if (invitation == null || invitation.getExpiresMillis() < now()) {
            throw FsException.of(
                    Code.EACCES,
                    "That token %s; 'varve admin invite' makes a new one.",
                    invitation == null ? "is mistyped, or expired long ago" : "has expired");
        }
        String name = HostNames.name(request.getName());
        // The same for a request that is sent again, which then does not count as a second use of the token.
        long id = Longs.fromByteArray(JoinToken.digest(request.getSecret().concat(request.getPublicKey()))
                .toByteArray());
        Duration life = config.get(Setting.CERTIFICATE_LIFE);
        String address = invitation.hasUser() ? "" : HostNames.address(request.getAddress());
        Terms terms = invitation.hasUser()
                ? Terms.ofUser(id, invitation.getUser(), life)
                : Terms.ofNode(id, name, address, life);
        X509Certificate certificate = authority().certify(terms, request.getPublicKey());
        Identity.Builder identity = Founding.identityOf(certificate)
                .setName(invitation.hasUser() ? invitation.getUserName() + "@" + name : name)
                .setAddress(address);
        commit(
                call,
                Trust.newBuilder()
                        .addIdentities(identity)
                        .addInvitations(invitation.toBuilder().setUsedBy(id)),
                holding(certificate).addIdentities(identity));
    }

    /** The key stays, so a renewal is of no use to anyone but the key's holder. */
    private void renew(Call call, X509Certificate old) throws FsException {
        long id = Certificates.identity(old);
        if (call.peer().identity() != id) {
            call.peer().requireNode();
        }
        try {
            TlsIdentity.requireIssued(old, authority().certificate());
        } catch (CertificateException e) {
            throw FsException.of(Code.EACCES, "Only a valid certificate is renewed; join again with a new token.");
        }
        // An identity is unknown after the restore of a backup that is older.
        Identity known = table.identity(id);
        boolean pass = known != null
                ? !known.getSubject().equals(Subjects.of(old))
                : Certificates.life(old).compareTo(PASS_LIFE) <= 0;
        if (pass) {
            throw FsException.of(Code.EPERM, "A pass is not renewed; its host gives out a new one.");
        }
        X509Certificate renewed = authority().renew(old, config.get(Setting.CERTIFICATE_LIFE));
        Identity.Builder identity = known == null ? Founding.identityOf(old) : known.toBuilder();
        long expires = Math.max(
                identity.getExpiresMillis(), Certificates.expiry(renewed).toEpochMilli());
        commit(
                call,
                Trust.newBuilder().addIdentities(identity.setRevoked(false).setExpiresMillis(expires)),
                holding(renewed));
    }

    private void vouch(Call call, Vouch request) throws FsException {
        long host = call.peer().identity() != 0 ? call.peer().identity() : request.getHost();
        reply(
                call,
                holding(authority().certify(Terms.ofUser(host, request.getUser(), PASS_LIFE), request.getPublicKey())));
    }

    private void cancel(Call call, ByteString digest) throws FsException {
        Invitation invitation = table.invitation(digest);
        if (invitation == null || invitation.getUsedBy() != 0) {
            throw FsException.of(
                    Code.ENOENT,
                    "That token %s.",
                    invitation == null
                            ? "is mistyped, or expired long ago"
                            : "has been used; revoke " + Revocations.spell(invitation.getUsedBy()));
        }
        submit(call, Trust.newBuilder().addInvitations(expired(invitation)), TrustReply.newBuilder());
    }

    private Invitation.Builder expired(Invitation invitation) {
        return invitation.toBuilder().setExpiresMillis(Math.min(now() - 1, invitation.getExpiresMillis()));
    }

    private void revoke(Call call, String name, boolean force) throws FsException {
        List<Identity> targets = named(name, force);
        // On the Unix socket, the caller is on this very host.
        long caller = call.peer().identity() != 0
                ? call.peer().identity()
                : Certificates.identity(TlsIdentity.load(config).certificate());
        if (targets.stream().anyMatch(target -> target.getId() == caller)) {
            throw FsException.of(Code.EINVAL, "A host cannot revoke itself; do that on another.");
        }
        Trust.Builder change = Trust.newBuilder();
        targets.forEach(target -> change.addIdentities(target.toBuilder().setRevoked(true)));
        table.invitations().stream()
                .filter(invitation -> invitation.hasUser()
                        && invitation.getUsedBy() == 0
                        && invitation.getUserName().equalsIgnoreCase(name))
                .forEach(invitation -> change.addInvitations(expired(invitation)));
        if (targets.isEmpty() && change.getInvitationsCount() == 0) {
            throw FsException.of(Code.ENOENT, "No identity is called '%s'; 'varve admin identities' lists them.", name);
        }
        // Out of the group first: once revoked, a member could not help to commit its own removal.
        CompletableFuture<?> removed = CompletableFuture.completedFuture(null);
        for (MetaServerStatus member : group.members()) {
            String host = HostAndPort.fromString(member.getAddress()).getHost();
            if (targets.stream().anyMatch(target -> !target.getRevoked() && host.equals(target.getAddress()))) {
                removed = removed.thenCompose(done -> group.remove(member.getAddress()));
            }
        }
        Executor locked = context.locked();
        removed.whenComplete((done, failure) -> {
            if (failure != null) {
                call.fail(failure);
            } else {
                locked.execute(() ->
                        submit(call, change, TrustReply.newBuilder().addAllIdentities(change.getIdentitiesList())));
            }
        });
    }

    private List<Identity> named(String name, boolean force) throws FsException {
        if (name.matches("\\p{XDigit}{16}")) {
            long id = HexFormat.fromHexDigitsToLong(name);
            return force || table.identity(id) != null ? List.of(knownOrBare(id)) : List.of();
        }
        String wanted = name.toLowerCase(Locale.ROOT);
        List<Identity> exact = matching(known -> known.equals(wanted));
        List<Identity> machines = matching(known -> known.startsWith(wanted + "@"));
        if (!exact.isEmpty() && !machines.isEmpty()) {
            throw FsException.of(
                    Code.EINVAL, "'%s' is both a host and a user; give a number from 'varve admin identities'.", name);
        }
        // One that was entered after a restore is named by its subject, user:UID:GID.
        List<String> sameUid = machines.stream()
                .map(machine -> machine.getSubject().replaceFirst("^(user:[0-9]+:).*", "$1"))
                .toList();
        return Stream.of(exact, machines, matching(known -> sameUid.stream().anyMatch(known::startsWith)))
                .flatMap(List::stream)
                .toList();
    }

    private Identity knownOrBare(long id) {
        Identity known = table.identity(id);
        return known != null
                ? known
                : Identity.newBuilder().setId(id).setName(Revocations.spell(id)).build();
    }

    private List<Identity> matching(Predicate<String> lowerCaseName) {
        return table.identities().stream()
                .filter(identity -> lowerCaseName.test(identity.getName().toLowerCase(Locale.ROOT)))
                .toList();
    }

    private void commit(Call call, Trust.Builder change, TrustReply.Builder reply) throws FsException {
        if (table.authority().isEmpty()) {
            change.setAuthority(Founding.authorityOnDisk(config));
        }
        submit(call, change, reply);
    }

    private void submit(Call call, Trust.Builder change, TrustReply.Builder reply) {
        context.log().submit(Command.newBuilder().setTrust(change), outcome -> {
            if (outcome instanceof Outcome.Refused refused) {
                call.fail(refused.reason());
            } else {
                reply(call, reply);
            }
        });
    }

    private CertificateAuthority authority() throws FsException {
        if (authority == null) {
            ByteString stored = table.authority().isEmpty() ? Founding.authorityOnDisk(config) : table.authority();
            if (stored.isEmpty()) {
                throw FsException.of(
                        Code.ENOENT,
                        "The cluster does not have its CA's key; put %s beside the leader's %s.",
                        CertificateAuthority.KEY_FILE,
                        config.caCertificate());
            }
            authority = CertificateAuthority.parse(stored);
        }
        return authority;
    }

    private long now() {
        return context.wallMillis().getAsLong();
    }

    private static TrustReply.Builder holding(X509Certificate certificate) {
        return TrustReply.newBuilder().setCertificate(Certificates.bytes(certificate));
    }

    private static void reply(Call call, TrustReply.Builder reply) {
        call.reply(MetaReply.newBuilder().setTrust(reply).build());
    }
}
