package io.varve.meta.server;

import com.codahale.metrics.MetricRegistry;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.leader.HostServer;
import io.varve.meta.raft.Membership;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.function.Consumer;

/** The parts of a meta server that outlast a spell of leadership, as its leader uses them. */
final class HostServices implements HostServer, AutoCloseable {
    private static final Duration PROBE_LIMIT = Duration.ofSeconds(3);

    private final Config config;
    private final MetaFolder folder;
    private final Replica replica;
    private final Transport transport;
    private final MetricRegistry metrics = new MetricRegistry();
    private final ExecutorService surveys = Threads.pool("varve-survey", 1);
    private final SpaceReserve reserve;
    private final AuditLog audit;
    private final DigestCheck digests;
    private final Checkpoints checkpoints;

    HostServices(
            Config config,
            MetaFolder folder,
            Replica replica,
            Membership group,
            Transport transport,
            Consumer<FsException> onDiverged)
            throws IOException {
        this.config = config;
        this.folder = folder;
        this.replica = replica;
        this.transport = transport;
        reserve = new SpaceReserve(folder.path());
        digests = new DigestCheck(
                () -> group.members().stream().map(MetaServerStatus::getAddress).toList(), this::probe, onDiverged);
        checkpoints = new Checkpoints(folder, replica, group, digests, metrics);
        audit = new AuditLog(folder.path().resolve("audit"), config.get(Setting.AUDIT_KEEP), reserve::isLowOnSpace);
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
        return folder.cluster;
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
        MetaRequest probe =
                MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()).build();
        return transport
                .connect(address, Service.NONE)
                .thenCompose(member -> member.call(probe, MetaReply.parser(), PROBE_LIMIT)
                        .whenComplete((reply, failure) -> member.close()))
                .thenApply(MetaReply::getLeadership);
    }

    void tick() {
        watchSpace();
        checkpoints.tick();
        digests.tick();
    }

    void watchSpace() {
        reserve.watch(checkpoints.sizeBytes());
    }

    @Override
    public void close() {
        surveys.shutdownNow();
        checkpoints.close();
        audit.close();
    }
}
