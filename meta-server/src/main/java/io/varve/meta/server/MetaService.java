package io.varve.meta.server;

import com.codahale.metrics.MetricRegistry;
import io.varve.meta.audit.AuditCipher;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.leader.Admission;
import io.varve.meta.leader.HostServer;
import io.varve.meta.leader.Leader;
import io.varve.meta.raft.Membership;
import io.varve.meta.upkeep.Settings;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Dialer;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.EncryptionKey;
import io.varve.protocol.wire.EncryptionKeys;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MemberEncryption;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A meta server apart from its sockets, certificates and Raft: it answers calls, leads, and takes checkpoints. */
public final class MetaService implements HostServer, Service, AutoCloseable {
    public static final Duration TICK = Duration.ofMillis(100);

    private static final Duration PROBE_LIMIT = Duration.ofSeconds(3);
    private static final Duration STORE_LIMIT = Duration.ofSeconds(15);

    private final Config config;
    private final Settings settings;
    private final Replica replica;
    private final Membership group;
    private final Dialer dialer;
    /** Null in the simulation. */
    private final @Nullable TlsIdentity own;

    private final MetricRegistry metrics;
    private final ExecutorService surveys;
    private final SpaceReserve reserve;
    private final AuditLog audit;
    private final DigestCheck digests;
    private final Checkpoints checkpoints;
    private final MemberKeys memberKeys;

    /** The replica is told of any failure after which the server must stop, except for a digest that differs. */
    public MetaService(
            Config config,
            Replica replica,
            Membership group,
            Dialer dialer,
            MetricRegistry metrics,
            Consumer<FsException> onDiverged)
            throws IOException {
        this.config = config;
        this.replica = replica;
        this.group = group;
        this.dialer = dialer.to(HostRole.META);
        this.metrics = metrics;
        own = dialer instanceof Transport transport ? transport.credential().fromFile() : null;
        settings = Settings.of(config);
        surveys = replica.environment.pool("varve-survey", 1);
        Path folder = config.dataFolders().get(0).toRealPath();
        reserve = new SpaceReserve(folder);
        digests = new DigestCheck(
                replica.environment,
                () -> group.members().stream().map(MetaServerStatus::getAddress).toList(),
                this::probe,
                onDiverged);
        checkpoints = new Checkpoints(folder, replica, group, digests, metrics);
        audit = new AuditLog(
                folder.resolve("audit"),
                config.get(Setting.AUDIT_KEEP),
                reserve::isLowOnSpace,
                new AuditCipher(replica.keys, () -> replica.key().getId()));
        memberKeys = new MemberKeys(replica, group, audit);
        reserve.watch(checkpoints.sizeBytes());
    }

    @Override
    public void handle(Call call) throws FsException {
        MetaRequest request = Admission.read(call);
        if (request.hasStoreKeys()) {
            memberKeys.store(call, request.getStoreKeys());
            return;
        }
        if (replica.handle(call, request)) {
            return;
        }
        if (!request.hasProbe()) {
            throw FsException.of(Code.NOT_LEADER, "This meta server is not the leader.");
        }
        call.reply(Leader.answerProbe(Leader.leadership(group, false), this, call.peer()));
    }

    @Override
    public Environment environment() {
        return replica.environment;
    }

    @Override
    public Config config() {
        return config;
    }

    @Override
    public AuditLog audit() {
        return audit;
    }

    @Override
    public UUID cluster() {
        return replica.cluster;
    }

    @Override
    public MetricRegistry metrics() {
        return metrics;
    }

    @Override
    public boolean isLowOnSpace() {
        return reserve.isLowOnSpace();
    }

    @Override
    public <T> CompletableFuture<T> withFrozenState(Reading<T> reading) {
        return Threads.call(surveys, () -> {
            try (Replica.View view = replica.view()) {
                return reading.read(view.state);
            }
        });
    }

    @Override
    public boolean isCheckpointDue() {
        return checkpoints.isDue();
    }

    @Override
    public CompletableFuture<FileChannel> openFreshCheckpoint() {
        return checkpoints.openFresh();
    }

    @Override
    public Map<Long, Long> digests() {
        return digests.digests();
    }

    @Override
    public Optional<String> disagreement() {
        return digests.problem();
    }

    @Override
    public CompletableFuture<Leadership> probe(String address) {
        return ask(address, MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()), PROBE_LIMIT)
                .thenApply(MetaReply::getLeadership);
    }

    @Override
    public CompletableFuture<?> sendKeys(String address, List<EncryptionKey> keys) {
        return ask(
                address,
                MetaRequest.newBuilder()
                        .setStoreKeys(EncryptionKeys.newBuilder().addAllKeys(keys)),
                STORE_LIMIT);
    }

    @Override
    public CompletableFuture<Optional<X509Certificate>> identify(String address) {
        return dialer.connect(address, Service.NONE).thenApply(member -> {
            member.close();
            // One that is reached through a Unix socket is on this host.
            return Optional.ofNullable(member.peer().certificate())
                    .or(() -> Optional.ofNullable(own).map(TlsIdentity::certificate));
        });
    }

    @Override
    public @Nullable CertificateAuthority newAuthority(long generation) throws FsException {
        return own != null ? CertificateAuthority.successor(cluster(), generation) : null;
    }

    @Override
    public boolean cutUntrusted() throws FsException {
        return own == null || TrustedAuthorities.of(config).cutUntrusted();
    }

    @Override
    public Keyring keys() {
        return replica.keys;
    }

    @Override
    public MemberEncryption encryption() {
        return memberKeys.progress();
    }

    @Override
    public int logFileBytes() {
        return group.logFileBytes();
    }

    private CompletableFuture<MetaReply> ask(String address, MetaRequest.Builder request, Duration limit) {
        return dialer.connect(address, Service.NONE)
                .thenCompose(member -> member.call(request.build(), MetaReply.parser(), limit)
                        .whenComplete((reply, failure) -> member.close()));
    }

    /** To be called every {@link #TICK}. */
    public void tick() {
        replica.tick(
                group,
                state -> new Leader(
                        replica.lock,
                        state,
                        new EncryptingGroup(group, replica, state),
                        this,
                        settings,
                        replica.onFatal));
        reserve.watch(checkpoints.sizeBytes());
        checkpoints.tick();
        digests.tick();
        memberKeys.tick();
    }

    @Override
    public void close() {
        surveys.shutdownNow();
        checkpoints.close();
        memberKeys.close();
        audit.close();
    }
}
