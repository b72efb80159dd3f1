package io.varve.meta.server;

import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Timer;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.leader.Housing;
import io.varve.meta.raft.Membership;
import io.varve.meta.state.CheckpointFile;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Software;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The work that reads a frozen state or watches the disk, on one background thread: checkpoints and surveys. */
final class Maintenance implements Housing, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Maintenance.class);
    private static final long MIN_LOG_BYTES = 8 << 20;
    /** Given back when the disk fills, so that the log has room for the changes that delete. */
    private static final int BALLAST_BYTES = 24 << 20;

    private static final long LOW_SPACE_BYTES = 16 << 20;
    private static final Duration PROBE_LIMIT = Duration.ofSeconds(3);
    private static final Duration PAUSE_AFTER_FAILURE = Duration.ofSeconds(10);

    private final MetaFolder folder;
    private final Replica replica;
    private final Membership group;
    private final Config config;
    private final Transport transport;
    private final AuditLog audit;
    private final MetricRegistry metrics = new MetricRegistry();
    private final ExecutorService thread = Threads.pool("varve-maintenance", 1);
    private final AtomicBoolean checkpointDue = new AtomicBoolean();
    private volatile long loggedAtCheckpoint;
    private volatile long purgeAgainAfterBytes = Long.MAX_VALUE;
    private volatile long checkpointBytes;
    private volatile long failedNanos = System.nanoTime() - PAUSE_AFTER_FAILURE.toNanos();
    private volatile boolean lowOnSpace;

    Maintenance(Config config, MetaFolder folder, Replica replica, Membership group, Transport transport)
            throws IOException {
        this.transport = transport;
        this.config = config;
        this.folder = folder;
        this.replica = replica;
        this.group = group;
        var checkpoint = folder.shelf.getLatestSnapshot();
        checkpointBytes =
                checkpoint == null ? 0 : Files.size(checkpoint.getFile().getPath());
        audit = new AuditLog(folder.path().resolve("audit"), config.get(Setting.AUDIT_KEEP), () -> lowOnSpace);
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
        return lowOnSpace;
    }

    @Override
    public <T> CompletableFuture<T> withFrozenState(Reading<T> reading) {
        return inBackground(() -> replica.view((state, position) -> reading.read(state)));
    }

    @Override
    public CompletableFuture<FileChannel> openFreshCheckpoint() {
        return inBackground(() -> FileChannel.open(checkpoint()));
    }

    @Override
    public CompletableFuture<Software> softwareOf(String address) {
        MetaRequest probe =
                MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()).build();
        return transport
                .connect(address, Service.NONE)
                .thenCompose(member -> member.call(probe, MetaReply.parser(), PROBE_LIMIT)
                        .whenComplete((reply, failure) -> member.close()))
                .thenApply(reply -> reply.getLeadership().getSoftware());
    }

    void tick() {
        watchSpace();
        if (replica.loggedBytes() > purgeAgainAfterBytes) {
            purgeAgainAfterBytes = Long.MAX_VALUE;
            group.purgeLog();
        }
        // Replaying a byte of log costs about a hundred times what loading a byte of checkpoint does.
        if (replica.loggedBytes() - loggedAtCheckpoint > Math.max(MIN_LOG_BYTES, checkpointBytes / 64)
                && System.nanoTime() - failedNanos > PAUSE_AFTER_FAILURE.toNanos()
                && !checkpointDue.getAndSet(true)) {
            inBackground(this::checkpoint).whenComplete((file, failure) -> {
                if (failure != null) {
                    LOG.warn("Could not write a checkpoint: {}", failure.getMessage());
                    failedNanos = System.nanoTime();
                }
                checkpointDue.set(false);
            });
        }
    }

    /** Writes that would grow the metadata are refused while the next checkpoint would barely fit. */
    void watchSpace() {
        Path ballast = folder.path().resolve("ballast");
        long spare = folder.path().toFile().getUsableSpace() - checkpointBytes;
        try {
            if (spare < LOW_SPACE_BYTES) {
                lowOnSpace = true;
                Files.deleteIfExists(ballast);
            } else if (Files.exists(ballast)) {
                lowOnSpace = false;
            } else if (spare > 2 * LOW_SPACE_BYTES + BALLAST_BYTES) {
                try (OutputStream out = Files.newOutputStream(ballast)) {
                    byte[] block = new byte[1 << 20];
                    // Not zeros, which some file systems do not store.
                    ThreadLocalRandom.current().nextBytes(block);
                    for (int written = 0; written < BALLAST_BYTES; written += block.length) {
                        out.write(block);
                    }
                }
                lowOnSpace = false;
            } else {
                lowOnSpace = true;
            }
        } catch (IOException e) {
            LOG.warn("Could not set space aside in {}: {}", folder.path(), e.toString());
        }
    }

    @Override
    public void close() {
        thread.shutdownNow();
        audit.close();
    }

    private Path checkpoint() throws IOException {
        long logged = replica.loggedBytes();
        try (Timer.Context ignored = metrics.timer("meta.checkpoints").time()) {
            replica.view((state, position) -> {
                CheckpointFile.write(state, folder.cluster, folder.draft());
                checkpointBytes = Files.size(folder.draft());
                folder.shelf.publish(folder.draft(), position);
                return position;
            });
        } finally {
            Files.deleteIfExists(folder.draft());
        }
        loggedAtCheckpoint = logged;
        // Ratis ignores the request while nothing has been applied since the checkpoint.
        purgeAgainAfterBytes = replica.loggedBytes();
        group.purgeLog();
        return Objects.requireNonNull(folder.shelf.getLatestSnapshot())
                .getFile()
                .getPath();
    }

    private <T> CompletableFuture<T> inBackground(Callable<T> work) {
        CompletableFuture<T> result = new CompletableFuture<>();
        thread.execute(() -> {
            try {
                result.complete(work.call());
            } catch (Throwable e) {
                result.completeExceptionally(e);
            }
        });
        return result;
    }
}
