package io.varve.meta.trust;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import io.varve.meta.leader.Group;
import io.varve.meta.leader.HostServer;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.TrustTable;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.KeyState;
import io.varve.meta.stored.KnownServer;
import io.varve.meta.stored.RetiredSecret;
import io.varve.meta.stored.SigningKeys;
import io.varve.meta.stored.Trust;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.IdentityOrBuilder;
import io.varve.protocol.wire.KeyStatus;
import io.varve.protocol.wire.KeyStatus.Stage;
import io.varve.protocol.wire.MetaServerStatus;
import io.varve.protocol.wire.RotationStatus;
import java.io.IOException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Replaces the CA and the signing secrets, in the stages of {@link KeyStatus.Stage}. Each stage is an entry in the log, and
 * so is each machine's confirmation, so any leader carries on. No machine uses the new CA before all its peers trust it.
 */
public final class AuthorityRotation {
    private static final Logger LOG = LoggerFactory.getLogger(AuthorityRotation.class);
    private static final int SECRET_BYTES = 32;
    private static final int MAX_RETIRED = 16;
    /** A chunk server that is down for longer gets the secrets with its next heartbeat; its host is still waited for. */
    private static final Duration LONGEST_SILENCE = Duration.ofSeconds(10);

    private final LeaderContext context;
    private final TrustTable table;
    private final Group group;
    private final HostServer hostServer;
    private final Sessions sessions;
    private final Map<Long, Heard> chunkServers = new HashMap<>();
    private final Heard atStart;
    private boolean logging;

    private record Heard(long revision, long nanos) {}

    /** Names clients for people. */
    public interface Sessions {
        /** Those that cannot follow a rotation. */
        List<String> ofLastRelease();

        /** Those that may hold handles which were signed before that revision. */
        List<String> withHandlesBefore(long revision);
    }

    public AuthorityRotation(LeaderContext context, Group group, HostServer hostServer, Sessions sessions) {
        this.group = group;
        this.context = context;
        this.hostServer = hostServer;
        this.sessions = sessions;
        table = context.state().trust;
        atStart = new Heard(0, context.now());
    }

    static boolean isServer(IdentityOrBuilder identity) {
        return identity.hasRoles()
                ? identity.getRoles() != 0
                : !identity.getAddress().isEmpty();
    }

    /** Whether such a machine is to have its new certificate by the end of the stage. */
    static boolean reissues(Stage stage, boolean server) {
        return stage.getNumber() >= (server ? Stage.SERVERS : Stage.CLIENTS).getNumber();
    }

    static SigningKeys.Builder newSecrets(RandomGenerator secure) {
        byte[] bytes = new byte[2 * SECRET_BYTES];
        secure.nextBytes(bytes);
        return SigningKeys.newBuilder()
                .setTokenSecret(ByteString.copyFrom(bytes, 0, SECRET_BYTES))
                .setHandleSecret(ByteString.copyFrom(bytes, SECRET_BYTES, SECRET_BYTES));
    }

    /** A mount's root, or a working directory, keeps its first handle for as long as it lives. */
    static void retire(KeyState.Builder keys, ByteString handleSecret, MetaState state) {
        if (keys.getRetiredCount() == MAX_RETIRED) {
            keys.removeRetired(0);
        }
        keys.addRetired(
                RetiredSecret.newBuilder().setHandleSecret(handleSecret).setLastInode(state.inodes.lastInodeNumber()));
    }

    /** Does nothing if a rotation is under way or that generation has been replaced, so the request may be repeated. */
    void start(long replaced, Runnable then, Consumer<FsException> refuse) {
        Map<String, CompletableFuture<Optional<X509Certificate>>> members =
                Maps.toMap(Lists.transform(group.members(), MetaServerStatus::getAddress), hostServer::identify);
        CompletableFuture.allOf(members.values().toArray(CompletableFuture<?>[]::new))
                .whenCompleteAsync(
                        (all, failure) -> {
                            try {
                                start(replaced, members, then);
                            } catch (FsException e) {
                                refuse.accept(e);
                            }
                        },
                        context.locked());
    }

    private void start(long replaced, Map<String, CompletableFuture<Optional<X509Certificate>>> members, Runnable then)
            throws FsException {
        if (table.stage() != Stage.SETTLED || table.keys().getGeneration() != replaced) {
            then.run();
            return;
        }
        // The first stage would shut out a member that is not on record, and with it perhaps the majority.
        PeerVetting records = new PeerVetting(table);
        for (MetaServerStatus member : group.members()) {
            CompletableFuture<Optional<X509Certificate>> shown = members.get(member.getAddress());
            if (shown == null || shown.isCompletedExceptionally()) {
                throw FsException.of(
                        Code.EBUSY,
                        "Meta server %s does not answer; start it, or revoke its host.",
                        member.getAddress());
            }
            if (shown.join()
                    .filter(certificate -> !records.isMetaHost(certificate))
                    .isPresent()) {
                throw FsException.of(
                        Code.EBUSY,
                        "The key of meta server %s is not on record as a meta host's. If that lasts, revoke its host and let it join again.",
                        member.getAddress());
            }
        }
        List<String> old = sessions.ofLastRelease();
        if (!old.isEmpty()) {
            throw FsException.of(
                    Code.EBUSY,
                    "A new CA would shut out these clients of the last release; mount or start them again first: %s.",
                    listed(old));
        }
        // A restored backup may be older than the host's last renewal.
        List<String> expired = table.identities().stream()
                .filter(host -> isServer(host)
                        && !host.getRevoked()
                        && !records.isCurrent(host, context.wallMillis().getAsLong()))
                .map(Identity::getName)
                .toList();
        if (!expired.isEmpty()) {
            throw FsException.of(
                    Code.EBUSY,
                    "The certificates on record for these hosts have expired; start their servers, or revoke them: %s.",
                    listed(expired));
        }
        List<String> unseen = machines()
                .filter(machine -> machine.getKeyDigest().isEmpty() || (isServer(machine) && !machine.hasRoles()))
                .map(Identity::getName)
                .toList();
        if (!unseen.isEmpty()) {
            throw FsException.of(
                    Code.EBUSY,
                    "These have not been in touch since the upgrade, so their keys or roles are not on record; run 'varve status' on each, or revoke it: %s.",
                    listed(unseen));
        }
        KeyState.Builder next = table.nextKeys();
        next.getStatusBuilder().setStage(Stage.RESTRICTING);
        context.log().submit(Command.newBuilder().setTrust(Trust.newBuilder().setKeys(next)), outcome -> then.run());
    }

    public void heard(Heartbeat beat) {
        chunkServers.put(beat.getServer().getId(), new Heard(beat.getKeyRevision(), context.now()));
    }

    public void tick() {
        if (table.stage() == Stage.SETTLED || logging || !awaited(status()).isEmpty()) {
            return;
        }
        try {
            if (table.stage() != Stage.RESTRICTING || hostServer.cutUntrusted()) {
                KeyState.Builder next = nextStage();
                LOG.info(
                        "The rotation of keys reaches the stage {}",
                        next.getStatus().getStage());
                logging = true;
                context.log()
                        .submit(
                                Command.newBuilder().setTrust(Trust.newBuilder().setKeys(next)),
                                outcome -> logging = false);
            }
        } catch (IOException e) {
            LOG.warn("The rotation of keys cannot go on: {}", e.toString());
        }
    }

    public void report(ClusterStatus.Builder status) {
        if (table.authority().isEmpty()
                && !table.keys().getStatus().getNewestAuthority().isEmpty()
                && table.stage() == Stage.SETTLED) {
            status.addProblems(
                    "The restored backup is older than the cluster's CA, so no certificate can be issued or renewed; run 'varve admin rotate-keys'.");
        }
        if (table.stage() != Stage.SETTLED) {
            List<String> awaited = awaited(status());
            status.addProblems("The cluster's keys are being replaced"
                    + (awaited.isEmpty() ? "" : ", which waits for " + listed(awaited))
                    + "; see 'varve admin rotate-keys --follow'.");
        }
    }

    RotationStatus status() {
        Stage stage = table.stage();
        long revision = table.keys().getStatus().getRevision();
        RotationStatus.Builder status = RotationStatus.newBuilder()
                .setStage(stage)
                .setGeneration(table.keys().getGeneration());
        if (stage != Stage.SETTLED && stage != Stage.RESTRICTING) {
            machines()
                    .filter(machine ->
                            isServer(machine) != (stage == Stage.CLIENTS) && machine.getConfirmedRevision() < revision)
                    .forEach(status::addIdentities);
            for (KnownServer known : context.state().chunks.servers()) {
                Heard last = chunkServers.getOrDefault(known.getServer().getId(), atStart);
                if (last.revision() < revision && !context.hasPassed(LONGEST_SILENCE, last.nanos())) {
                    status.addProcesses("chunk server " + known.getServer().getName());
                }
            }
        }
        if (stage == Stage.CLIENTS) {
            long since = context.wallMillis().getAsLong() - Limits.COPY_IN_USE.toMillis();
            machines()
                    .flatMap(machine -> machine.getCopiesList().stream())
                    .filter(copy -> copy.getSeenMillis() > since && copy.getConfirmedRevision() < revision)
                    .forEach(copy -> status.addProcesses(copy.getName()));
        }
        if (stage == Stage.SERVERS) {
            sessions.withHandlesBefore(revision).forEach(client -> status.addProcesses("client " + client));
        }
        return status.build();
    }

    private KeyState.Builder nextStage() throws IOException {
        KeyState now = table.keys();
        KeyState.Builder next = table.nextKeys();
        KeyStatus.Builder status = next.getStatusBuilder();
        switch (table.stage()) {
            case RESTRICTING -> {
                status.setStage(Stage.TRUSTING);
                makeKeys(next);
            }
            case TRUSTING -> {
                status.setStage(Stage.CLIENTS);
                next.setCurrent(now.getOther())
                        .setOther(now.getCurrent().toBuilder()
                                .setAuthority(new Issuers(table, hostServer.config()).stored()));
            }
            case CLIENTS -> status.setStage(Stage.SERVERS);
            case SERVERS -> {
                status.setStage(Stage.RETIRING).setOldestGeneration(now.getGeneration());
                next.clearOther().clearFirstHandlesExpireMillis();
                retire(next, now.getOther().getHandleSecret(), context.state());
            }
            default -> status.setStage(Stage.SETTLED);
        }
        return next;
    }

    private void makeKeys(KeyState.Builder next) throws IOException {
        // From the clock, so that a cluster whose metadata was restored does not use a number again.
        long generation =
                Math.max(next.getGeneration() + 1, context.wallMillis().getAsLong() / 1000);
        SigningKeys.Builder keys = newSecrets(hostServer.environment().secureRandom());
        CertificateAuthority authority = hostServer.newAuthority(generation);
        if (authority != null) {
            keys.setAuthority(authority.toBytes());
            next.getStatusBuilder().setNewestAuthority(Certificates.bytes(authority.certificate()));
        }
        next.setGeneration(generation).setOther(keys);
    }

    /** A user of Kerberos holds no key, and gets the new CA with their next pass. */
    private Stream<Identity> machines() {
        PeerVetting records = new PeerVetting(table);
        long now = context.wallMillis().getAsLong();
        return table.identities().stream()
                .filter(identity -> records.isCurrent(identity, now) && !Subjects.isKerberos(identity.getSubject()));
    }

    private static List<String> awaited(RotationStatus status) {
        return Stream.concat(
                        status.getIdentitiesList().stream().map(Identity::getName), status.getProcessesList().stream())
                .toList();
    }

    private static String listed(List<String> names) {
        int shown = Math.min(10, names.size());
        return String.join(", ", names.subList(0, shown))
                + (shown < names.size() ? " and " + (names.size() - shown) + " more" : "");
    }
}
