package io.varve.chunk.server;

import com.codahale.metrics.MetricRegistry;
import com.google.common.io.Closer;
import io.varve.chunk.convert.ChunkConverter;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.chunk.disk.Pools;
import io.varve.chunk.disk.Step;
import io.varve.chunk.parts.PartHolders;
import io.varve.chunk.parts.PartReads;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.DamageReports;
import io.varve.chunk.upkeep.DiskMonitor;
import io.varve.chunk.upkeep.SavedHistoryMark;
import io.varve.chunk.upkeep.SourceReader;
import io.varve.chunk.upkeep.Verifier;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.rpc.Listener;
import io.varve.protocol.rpc.Network;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Server;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ScheduledExecutorService;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The daemon that keeps chunks on this machine's disks. */
public final class ChunkServer implements Daemon {
    private static final Logger LOG = LoggerFactory.getLogger(ChunkServer.class);
    private static final int CALLS_PER_CONNECTION = 64;

    /** Closed in the reverse of the order in which they were started. */
    private final Closer parts = Closer.create();

    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private final Environment environment;
    private final MetricRegistry metrics;
    private volatile @Nullable LeaderLink leader;

    private ChunkServer(Environment environment, MetricRegistry metrics) {
        this.environment = environment;
        this.metrics = metrics;
    }

    /** Returns once the server listens. It finds the leader in the background. */
    public static Daemon start(Config config) throws IOException {
        ChunkServer server = new ChunkServer(Environment.SYSTEM, new MetricRegistry());
        return server.closingOnFailure(() -> {
            Transport transport = new Transport(config);
            server.parts.register(transport::close);
            server.assemble(config, transport, new LeaderFinder(transport, config));
        });
    }

    /** For the simulation. The data folders may be on any file system. */
    public static Daemon start(Config config, Environment environment, Network network, MetricRegistry metrics)
            throws IOException {
        ChunkServer server = new ChunkServer(environment, metrics);
        LeaderFinder finder = new LeaderFinder(environment, network, config.get(Setting.META_SERVERS));
        return server.closingOnFailure(() -> server.assemble(config, network, finder));
    }

    private Daemon closingOnFailure(Step start) throws IOException {
        try {
            start.run();
            return this;
        } catch (IOException | RuntimeException e) {
            close();
            throw e;
        }
    }

    @Override
    public CompletableFuture<Void> stopped() {
        return stopped;
    }

    @Override
    public MetricRegistry metrics() {
        return metrics;
    }

    @Override
    public Optional<String> trouble() {
        LeaderLink link = leader;
        return link != null && link.isRegistered()
                ? Optional.empty()
                : Optional.of("It is not in touch with the leading meta server.");
    }

    @Override
    public synchronized void close() throws IOException {
        try {
            parts.close();
        } finally {
            stopped.complete(null);
        }
    }

    private synchronized void assemble(Config config, Network network, LeaderFinder finder) throws IOException {
        Server.Builder self = Server.newBuilder()
                .setName(config.name())
                .setAddress(config.get(Setting.LISTEN))
                .setHost(config.host())
                .setRack(config.get(Setting.RACK));
        Disks disks = Disks.open(environment, config);
        parts.register(disks::close);
        self.setId(disks.serverId());

        metrics.registerGauge("chunk.disks", () -> disks.inService().size());

        DamageReports reports = new DamageReports(this::beatSoon, metrics);
        SavedHistoryMark mark = new SavedHistoryMark(disks);
        ChunkStore store = new ChunkStore(disks, reports, metrics);
        parts.register(store::close);
        List<Disk> working = disks.inService();
        if (working.isEmpty()) {
            throw disks.noneLeft();
        }
        Verifier verifier = new Verifier(store, metrics);
        ScheduledExecutorService timer = environment.timer("varve-watchdog");
        parts.register(timer::shutdownNow);
        FileChannel nullDevice = parts.register(FileChannel.open(Path.of("/dev/null"), StandardOpenOption.WRITE));
        ExecutorService checkers = SharedPools.of(store.disks(), "varve-check", 2);
        ExecutorService reconstructors = SharedPools.of(store.disks(), "varve-reconstruct", 16);
        parts.register(() -> Pools.drain(List.of(checkers, reconstructors)));

        ConnectionPool connections = new ConnectionPool(network.to(HostRole.CHUNK));
        TokenGate tokens = new TokenGate(environment, disks.serverId());
        Forwarder forwarder = new Forwarder(connections);
        PartReads partReads = new PartReads(new PartHolders(store, connections, tokens::forReading, verifier::check));
        Orders orders = new Orders(
                store,
                verifier,
                throttle -> new SourceReader(store, connections, partReads, throttle),
                new ChunkConverter(environment, forwarder::send, metrics),
                config.get(Setting.BACKGROUND_RATE),
                metrics);
        parts.register(orders::close);
        parts.register(connections::close);
        Service data = new DataService(
                store, tokens, forwarder, verifier, checkers, partReads, reconstructors, nullDevice, metrics);
        Listener listener = network.listen(self.getAddress(), tokens.guard(data), CALLS_PER_CONNECTION);
        parts.register(listener::close);
        // Calls that are stuck in a hung disk would fill their connections for good.
        working.forEach(disk -> disk.failure()
                .thenRun(() -> environment.schedule(Duration.ofSeconds(5), () -> {
                    if (disk.hasWorkUnderWay()) {
                        listener.dropConnections();
                    }
                })));

        for (Disk disk : working) {
            DiskMonitor monitor = new DiskMonitor(store, verifier, disk, mark, config.get(Setting.SCRUB_PERIOD));
            parts.register(monitor::close);
            monitor.start(timer);
            disk.failure().thenRun(() -> {
                beatSoon();
                if (disks.inService().isEmpty()) {
                    environment.pool("varve-stop", 1).execute(() -> stop(disks.noneLeft()));
                }
            });
        }
        Heartbeats heartbeats =
                new Heartbeats(self.build(), disks, reports, mark, tokens, new KeyReports(disks), metrics);
        LeaderLink link = new LeaderLink(environment, finder, heartbeats, orders);
        parts.register(link::close);
        leader = link;
        link.start();
        LOG.info(
                "Listening on {} with {} copies.",
                self.getAddress(),
                store.catalog().size());
    }

    private void beatSoon() {
        LeaderLink link = leader;
        if (link != null) {
            link.beatSoon();
        }
    }

    private synchronized void stop(FsException reason) {
        try {
            parts.close();
        } catch (IOException e) {
            reason.addSuppressed(e);
        } finally {
            stopped.completeExceptionally(reason);
        }
    }
}
