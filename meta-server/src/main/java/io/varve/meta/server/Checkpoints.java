package io.varve.meta.server;

import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Timer;
import io.varve.meta.raft.Membership;
import io.varve.meta.state.CheckpointFile;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.meta.FeatureLevel;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes checkpoints in the background. The leader asks for them through the log, so that all members take theirs at the
 * same entry and can compare them; a member that falls too far behind that takes one by itself.
 */
final class Checkpoints implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Checkpoints.class);
    private static final long MIN_LOG_BYTES = 8 << 20;

    private final MetaFolder folder;
    private final Replica replica;
    private final Membership group;
    private final MetricRegistry metrics;
    /** This one's tasks wait for the view that the other's tasks hold. */
    private final ExecutorService ownThread = Threads.pool("varve-checkpoint", 1);

    private final ExecutorService entryThread = Threads.pool("varve-checkpoint-entry", 1);
    private final AtomicBoolean catchingUp = new AtomicBoolean();
    private final Backoff retries = new Backoff(Duration.ofSeconds(10), Duration.ofMinutes(5));
    private volatile long loggedAtLast;
    private volatile long purgeAgainAfterBytes = Long.MAX_VALUE;
    private volatile long sizeBytes;
    private volatile long notBeforeNanos = System.nanoTime();

    Checkpoints(MetaFolder folder, Replica replica, Membership group, DigestCheck digests, MetricRegistry metrics)
            throws IOException {
        this.folder = folder;
        this.replica = replica;
        this.group = group;
        this.metrics = metrics;
        var latest = folder.shelf.getLatestSnapshot();
        sizeBytes = latest == null ? 0 : Files.size(latest.getFile().getPath());
        replica.onCheckpointEntry(view -> Threads.call(entryThread, () -> {
            try (view) {
                digests.add(view.position.getIndex(), write(view));
                return view.position;
            }
        }));
    }

    long sizeBytes() {
        return sizeBytes;
    }

    /** Whether a leader should ask for one now. */
    boolean isDue() {
        return isBehind(1) && !replica.isBeingViewed();
    }

    /** For the caller to close. */
    CompletableFuture<FileChannel> openFresh() {
        return Threads.call(ownThread, () -> {
            try (Replica.View view = replica.view()) {
                write(view);
                return FileChannel.open(Objects.requireNonNull(folder.shelf.getLatestSnapshot())
                        .getFile()
                        .getPath());
            }
        });
    }

    void tick() {
        if (replica.loggedBytes() > purgeAgainAfterBytes) {
            purgeAgainAfterBytes = Long.MAX_VALUE;
            group.purgeLog();
        }
        int patience = replica.featureLevel() >= FeatureLevel.SECOND ? 2 : 1;
        if (isBehind(patience) && !catchingUp.getAndSet(true)) {
            Threads.call(ownThread, () -> {
                        try (Replica.View view = replica.view()) {
                            return isBehind(patience) ? write(view) : 0;
                        }
                    })
                    .whenComplete((digest, failure) -> catchingUp.set(false));
        }
    }

    @Override
    public void close() {
        replica.onCheckpointEntry(Replica.View::close);
        ownThread.shutdownNow();
        entryThread.shutdownNow();
    }

    private boolean isBehind(int times) {
        // Replaying a byte of log costs about a hundred times what loading a byte of checkpoint does.
        return replica.loggedBytes() - loggedAtLast > times * Math.max(MIN_LOG_BYTES, sizeBytes / 64)
                && System.nanoTime() - notBeforeNanos >= 0;
    }

    /** Returns the digest. Holding the view keeps any other write out. */
    private long write(Replica.View view) throws IOException {
        try (Timer.Context ignored = metrics.timer("meta.checkpoints").time()) {
            long digest = CheckpointFile.write(view.state, folder.cluster, folder.draft());
            sizeBytes = Files.size(folder.draft());
            folder.shelf.publish(folder.draft(), view.position);
            loggedAtLast = view.loggedBytes;
            retries.reset();
            // Ratis ignores the request while nothing has been applied since the checkpoint.
            purgeAgainAfterBytes = replica.loggedBytes();
            group.purgeLog();
            return digest;
        } catch (Throwable e) {
            LOG.warn("Could not write a checkpoint: {}", e.toString());
            notBeforeNanos = System.nanoTime() + retries.next().toNanos();
            Files.deleteIfExists(folder.draft());
            throw e;
        }
    }
}
