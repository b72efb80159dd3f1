package io.varve.chunk.server;

import com.codahale.metrics.MetricRegistry;
import com.google.common.io.Closer;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.chunk.disk.Pools;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.DamageReports;
import io.varve.chunk.upkeep.DiskKeeper;
import io.varve.chunk.upkeep.KeptMark;
import io.varve.chunk.upkeep.Verifier;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.rpc.Listener;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Server;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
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
    private final MetricRegistry metrics = new MetricRegistry();
    private volatile @Nullable LeaderLink leader;

    private ChunkServer() {}

    /** Returns once the server listens. It finds the leader in the background. */
    public static Daemon start(Config config) throws IOException {
        ChunkServer server = new ChunkServer();
        try {
            server.assemble(config);
            return server;
        } catch (IOException | RuntimeException e) {
            server.close();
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

    private synchronized void assemble(Config config) throws IOException {
        Server.Builder self = Server.newBuilder()
                .setName(config.name())
                .setAddress(config.get(Setting.LISTEN))
                .setHost(config.host())
                .setRack(config.get(Setting.RACK));
        Disks disks = Disks.open(config);
        parts.register(disks::close);
        self.setId(disks.serverId());

        metrics.registerGauge("chunk.disks", () -> disks.inService().size());
        Semaphore news = new Semaphore(0);
        DamageReports reports = new DamageReports(news::release, metrics);
        KeptMark mark = new KeptMark(disks);
        ChunkStore store = new ChunkStore(disks, reports, metrics);
        parts.register(store::close);
        List<Disk> working = disks.inService();
        if (working.isEmpty()) {
            throw disks.noneLeft();
        }
        Verifier verifier = new Verifier(store, metrics);
        ScheduledExecutorService timer = Threads.timer("varve-watchdog");
        parts.register(timer::shutdownNow);
        FileChannel nullDevice = parts.register(FileChannel.open(Path.of("/dev/null"), StandardOpenOption.WRITE));
        ExecutorService checkers = SharedPools.of(store.disks(), "varve-check", 2);
        parts.register(() -> Pools.drain(List.of(checkers)));

        Transport transport = new Transport(config);
        parts.register(transport::close);
        ConnectionPool connections = new ConnectionPool(transport);
        Orders orders = new Orders(store, verifier, connections, metrics);
        parts.register(orders::close);
        parts.register(connections::close);
        TokenGate tokens = new TokenGate(timer, disks.serverId());
        Service data =
                new DataService(store, tokens, new Forwarder(connections), verifier, checkers, nullDevice, metrics);
        Listener listener = transport.listen(self.getAddress(), tokens.guard(data), CALLS_PER_CONNECTION);
        parts.register(listener::close);
        // Calls that are stuck in a hung disk would fill their connections for good.
        working.forEach(disk -> disk.failure()
                .thenRunAsync(
                        () -> {
                            if (disk.hasWorkUnderWay()) {
                                listener.dropConnections();
                            }
                        },
                        CompletableFuture.delayedExecutor(5, TimeUnit.SECONDS)));

        for (Disk disk : working) {
            DiskKeeper keeper = new DiskKeeper(store, verifier, disk, mark, config.get(Setting.SCRUB_PERIOD));
            parts.register(keeper::close);
            keeper.start(timer);
            disk.failure().thenRun(() -> {
                news.release();
                if (disks.inService().isEmpty()) {
                    Threads.named("varve-stop")
                            .newThread(() -> stop(disks.noneLeft()))
                            .start();
                }
            });
        }
        Heartbeats heartbeats = new Heartbeats(self.build(), disks, reports, mark, tokens, metrics);
        LeaderLink link = new LeaderLink(new LeaderFinder(transport, config), heartbeats, orders, news);
        parts.register(link::close);
        leader = link;
        link.start();
        LOG.info(
                "Listening on {} with {} copies.",
                self.getAddress(),
                store.catalog().size());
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
