package io.varve.meta.server;

import com.codahale.metrics.MetricRegistry;
import com.google.common.base.Throwables;
import com.google.common.io.Closer;
import com.google.protobuf.ByteString;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.raft.RaftGroupServer;
import io.varve.meta.raft.RaftWire;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.TrustTable;
import io.varve.meta.store.Shard;
import io.varve.meta.trust.Founding;
import io.varve.meta.trust.JoinGate;
import io.varve.meta.trust.PeerVetting;
import io.varve.meta.trust.RestoredKeys;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Listener;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Invitation;
import io.varve.protocol.wire.KeyStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The meta server daemon. */
public final class MetaServer implements Daemon {
    private static final Logger LOG = LoggerFactory.getLogger(MetaServer.class);

    private static final int MAX_CALLS_PER_CONNECTION = 1024;
    private static final int SECRET_BYTES = 32;

    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private final Closer resources;
    private final MetaFolder folder;
    private final Replica replica;
    private final RaftGroupServer group;
    private final MetaService service;
    private final Transport transport;

    private final TlsIdentity identity;
    private final TrustedAuthorities authorities;
    private @Nullable TrustTable followedTable;
    private long followedRevision;
    private volatile boolean closing;

    private MetaServer(Config config, Closer resources) throws IOException {
        this.resources = resources;

        folder = new MetaFolder(config);
        resources.register(folder::close);
        folder.check();
        replica = new Replica(Environment.SYSTEM, folder.keys, folder.checkpoints, Shard.OFF_HEAP, this::fail);
        replica.load();
        identity = TlsIdentity.load(config);
        authorities = TrustedAuthorities.of(config);
        followTrust();
        transport = new Transport(config);
        resources.register(transport::close);
        group = new RaftGroupServer(
                config,
                folder.member(),
                folder.standing() == MetaFolder.Standing.FOUNDER,
                folder.raftFolder(),
                transport,
                identity,
                replica);
        resources.register(group);
        service = new MetaService(config, replica, group, transport, new MetricRegistry(), this::diverged);
        resources.register(service::close);
    }

    /** Makes a new cluster's first member in an empty folder. The root directory belongs to this process's user. */
    public static void found(Config config) throws IOException {
        found(config, List.of());
    }

    /** Makes the first encryption key. A cluster that is then founded on this host is encrypted from the start. */
    public static void makeFirstKey(Config config) throws IOException {
        Keyring keys = Keyring.load(config);
        keys.store(List.of(keys.generate(new SecureRandom())));
    }

    /** The CA's key, if it lies beside its certificate, becomes part of the metadata, and so do the invitations. */
    public static void found(Config config, List<Invitation> invitations) throws IOException {
        byte[] secret = new byte[SECRET_BYTES];
        new SecureRandom().nextBytes(secret);
        try (MetaFolder folder = new MetaFolder(config);
                MetaState state = MetaState.empty(ByteString.copyFrom(secret), LocalUsers.self(), nowNanos())) {
            state.trust.apply(Founding.trust(config, invitations, state.trust), System.currentTimeMillis());
            folder.found(state);
        }
    }

    /** Makes a first member from a backup. Chunk servers delete nothing until an admin resumes reclaiming. */
    public static void restore(Config config, Path backup) throws IOException {
        if (!Files.isRegularFile(backup)) {
            throw FsException.of(Code.ENOENT, "There is no backup at %s.", backup);
        }
        try (MetaFolder folder = new MetaFolder(config);
                MetaState state = CheckpointFile.read(backup, folder.keys, Shard.OFF_HEAP)) {
            state.sessions.all().forEach(session -> state.endSession(session.getId()));
            state.acknowledgeRollback(nowNanos());
            state.backups.restored();
            RestoredKeys.reconcile(config, state);
            folder.found(state);
        }
    }

    /** Returns once it listens. On an empty folder it joins the running group; it never starts a new one. */
    public static MetaServer start(Config config) throws IOException {
        Closer resources = Closer.create();
        try {
            MetaServer server = new MetaServer(config, resources);
            server.run(config);
            return server;
        } catch (IOException | RuntimeException e) {
            resources.close();
            throw e instanceof FsException coded
                    ? coded
                    : FsException.of(Code.EIO, "The meta server cannot start: %s.", Throwables.getRootCause(e));
        }
    }

    public boolean isLeader() {
        return group.isLeading();
    }

    @Override
    public CompletableFuture<Void> stopped() {
        return stopped;
    }

    @Override
    public MetricRegistry metrics() {
        return service.metrics();
    }

    @Override
    public Optional<String> trouble() {
        if (!group.knowsLeader()) {
            return Optional.of("It knows of no leader.");
        }
        return service.isLowOnSpace() ? Optional.of("Its disk is full.") : Optional.empty();
    }

    @Override
    public void close() throws IOException {
        closing = true;
        resources.close();
        stopped.complete(null);
    }

    private void run(Config config) throws IOException {

        transport.onRefusal(service.audit()::turnedAway);
        JoinGate gate = new JoinGate(transport, config, service.audit()::turnedAway);
        resources.register(gate::close);
        Listener listener = transport.listen(config.get(Setting.LISTEN), this::handle, MAX_CALLS_PER_CONNECTION, gate);
        resources.register(listener::close);
        MetaFolder.Standing standing = folder.standing();
        if (standing != MetaFolder.Standing.NEW) {
            startGroup();
        }
        if (standing == MetaFolder.Standing.NEW || standing == MetaFolder.Standing.JOINING) {
            Joining joining = new Joining(new LeaderFinder(transport, config), group);
            Thread joiner = Threads.named("varve-join").newThread(() -> join(joining));
            resources.register(joiner::interrupt);
            joiner.start();
        }
        ScheduledExecutorService timer = Threads.timer("varve-tick");
        timer.scheduleWithFixedDelay(this::tick, 0, MetaService.TICK.toMillis(), TimeUnit.MILLISECONDS);
        resources.register(() -> {
            closing = true;
            timer.shutdownNow();
            replica.resign("It is stopping.");
        });
        LOG.info("Meta server {} listens on {}", config.name(), config.get(Setting.LISTEN));
    }

    private void handle(Call call) throws IOException {
        if (RaftWire.isRaft(call)) {
            RaftWire.serve(call, group.receiver());
        } else {
            service.handle(call);
        }
    }

    private void startGroup() throws IOException {
        group.followLevel(replica.featureLevel());
        group.start();
        folder.markStarted();
    }

    private void join(Joining joining) {
        try {
            if (folder.standing() == MetaFolder.Standing.NEW) {
                joining.evictPredecessor(folder.member());
                folder.setStanding(MetaFolder.Standing.JOINING);
                startGroup();
            }
            joining.join(folder.member());
            folder.setStanding(MetaFolder.Standing.JOINED);
        } catch (Throwable e) {
            fail(e);
        }
    }

    private void tick() {
        try {

            service.tick();
            group.followLevel(replica.featureLevel());
            followTrust();
        } catch (Throwable e) {
            fail(e);
        }
    }

    private void followTrust() {
        TrustTable trust = replica.trust();
        if (trust != null) {
            Revocations.of(folder.cluster).addAll(trust.revoked());
            KeyStatus keys = trust.keys().getStatus();
            if (!trust.equals(followedTable) || keys.getRevision() != followedRevision) {
                followedTable = trust;
                followedRevision = keys.getRevision();
                authorities.learn(keys);
                authorities.vetWith(new PeerVetting(trust));
            }
            try {
                Founding.renewIfInvalid(identity, trust);
            } catch (IOException e) {
                LOG.warn("Cannot save a new certificate: {}", e.toString());
            }
        }
    }

    private void diverged(FsException reason) {
        try {
            folder.condemn(reason.getMessage());
        } catch (IOException e) {
            reason.addSuppressed(e);
        }
        fail(reason);
    }

    private void fail(Throwable cause) {
        if (!closing && !stopped.isDone()) {
            if (!(cause instanceof FsException)) {
                LOG.error("Stopping", cause);
            }
            // From another thread, since whoever is told will close the server, and this one may hold its locks.
            CompletableFuture.runAsync(() -> {
                replica.halt("It has failed.");
                stopped.completeExceptionally(FsException.from(cause));
            });
        }
    }

    private static long nowNanos() {
        return Environment.SYSTEM.currentTimeNanos();
    }
}
