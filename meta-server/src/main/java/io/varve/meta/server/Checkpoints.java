package io.varve.meta.server;

import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Timer;
import io.varve.meta.raft.Membership;
import io.varve.meta.state.CheckpointFile;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.meta.FeatureLevel;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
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

    private final Environment environment;
    private final Path draft;
    private final Replica replica;
    private final Membership group;
    private final MetricRegistry metrics;
    /** Apart from the other thread, because its tasks wait for the view that a task queued there may hold. */
    private final ExecutorService ownThread;

    private final ExecutorService entryThread;
    private final AtomicBoolean catchingUp = new AtomicBoolean();
    private final Backoff retries = new Backoff(Duration.ofSeconds(10), Duration.ofMinutes(5));
    private volatile long loggedAtLast;
    private volatile long purgeAgainAfterBytes = Long.MAX_VALUE;
    private volatile long sizeBytes;
    private volatile long notBeforeNanos;

    Checkpoints(Path folder, Replica replica, Membership group, DigestCheck digests, MetricRegistry metrics)
            throws IOException {
        environment = replica.environment;
        draft = MetaFolder.draftIn(folder);
        ownThread = environment.pool("varve-checkpoint", 1);
        entryThread = environment.pool("varve-checkpoint-entry", 1);
        notBeforeNanos = environment.nanoTime();
        this.replica = replica;
        this.group = group;
        this.metrics = metrics;
        var latest = replica.checkpoints.getLatestSnapshot();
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
                return FileChannel.open(Objects.requireNonNull(replica.checkpoints.getLatestSnapshot())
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
                && environment.nanoTime() - notBeforeNanos >= 0;
    }

    /** Returns the digest. Holding the view keeps any other write out. */
    private long write(Replica.View view) throws IOException {
        try (Timer.Context ignored = metrics.timer("meta.checkpoints").time()) {
            long digest = CheckpointFile.write(view.state, replica.keys, environment.secureRandom(), draft);
            sizeBytes = Files.size(draft);
            replica.checkpoints.publish(draft, view.position);
            loggedAtLast = view.loggedBytes;
            retries.reset();
            // Ratis ignores the request while nothing has been applied since the checkpoint.
            purgeAgainAfterBytes = replica.loggedBytes();
            group.purgeLog();
            return digest;
        } catch (Throwable e) {
            if (e instanceof IOException) {
                LOG.warn("Could not write a checkpoint: {}", e.toString());
            } else {
                LOG.error("Could not write a checkpoint", e);
            }
            notBeforeNanos = environment.nanoTime() + retries.next().toNanos();
            Files.deleteIfExists(draft);
            throw e;
        }
    }
}
