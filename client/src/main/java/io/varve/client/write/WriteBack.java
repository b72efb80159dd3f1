package io.varve.client.write;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import io.varve.client.session.MetaSession;
import io.varve.client.session.Suspects;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Extent;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What all of a client's writers share: the threads, the memory, and the way a batch becomes durable. */
public class WriteBack implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(WriteBack.class);
    private static final int BUFFER_BYTES = 96 << 20;
    private static final int THREADS = 48;
    private static final long TICK_MILLIS = 100;
    private static final Duration FIRST_PAUSE = Duration.ofMillis(5);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);

    final MetaSession session;
    final Pipelines pipelines;
    final Semaphore bufferBytes = new Semaphore(BUFFER_BYTES, true);
    /** First in, first out: a batch waits for earlier ones, which are therefore already running. */
    final ExecutorService threads = Threads.pool("varve-write", THREADS);

    final Set<FileWriter> dirty = ConcurrentHashMap.newKeySet();

    final AtomicLong lastSequence = new AtomicLong();
    /** The earliest batch that has made progress since the last tick. */
    private final AtomicLong advancedSinceTick = new AtomicLong(Long.MAX_VALUE);

    private final ExecutorService sealer = Threads.pool("varve-seal", 2);
    private final ScheduledExecutorService timer = Threads.timer("varve-write-timer");
    private final Suspects suspects;
    private final Meter bytesWritten;
    private final Meter resends;
    private volatile boolean refused;

    /** Commits a batch's extents, once they are synced. */
    interface Committer {
        void commit(List<Extent> extents) throws FsException;
    }

    public WriteBack(
            MetaSession session, ConnectionPool connections, Suspects suspects, String host, MetricRegistry metrics) {
        this.session = session;
        this.suspects = suspects;
        pipelines = new Pipelines(session, connections, suspects, host, sealer);
        bytesWritten = metrics.meter("client.written_bytes");
        resends = metrics.meter("client.resent_batches");
        timer.scheduleWithFixedDelay(this::tick, TICK_MILLIS, TICK_MILLIS, TimeUnit.MILLISECONDS);
    }

    public List<Long> chunksBeingWritten() {
        return pipelines.busyChunks();
    }

    public void sessionExpired() {
        pipelines.retireAll();
    }

    @Override
    public void close() {
        timer.shutdownNow();
        threads.shutdownNow();
        sealer.shutdownNow();
    }

    /** A shell cannot see an error at close, so once the cluster has refused a batch, writes ask it first. */
    void requireWritable(ChunkStream.Key key) throws FsException {
        if (refused) {
            pipelines.open(key, session.deadlineNanos()).retire();
            refused = false;
        }
    }

    /** A broken pipeline is not repaired: the whole batch goes again, into fresh chunks. */
    void store(Batch batch, ChunkStream stream, Committer committer) throws FsException {
        for (Backoff backoff = new Backoff(FIRST_PAUSE, LONGEST_PAUSE); ; backoff.pause()) {
            List<Batch.Placed> places = new ArrayList<>();
            boolean synced = false;
            try {
                stream.send(batch, places);
                batch.sent.complete(null);
                awaitAcknowledgements(batch, places);
                synced = true;
                committer.commit(batch.extents(places));
                bytesWritten.mark(batch.bytes());
                return;
            } catch (FsException e) {
                places.forEach(placed -> placed.pipeline().retire());
                long culprit = e.failure().getCulprit();
                if (culprit != 0) {
                    suspects.add(culprit);
                }
                // After any other failure of a commit, nobody knows whether it took effect.
                boolean again = e.code() == Code.CHUNK_SEALED
                        || (!synced && (culprit != 0 || e.code() == Code.TOO_FEW_SERVERS));
                if (!again || System.nanoTime() - batch.deadlineNanos > 0) {
                    refused |= e.code() == Code.ENOSPC || e.code() == Code.TOO_FEW_SERVERS;
                    throw e;
                }
                LOG.debug("Sending a batch again: {}", e.getMessage());
                resends.mark();
            } finally {
                places.forEach(placed -> placed.pipeline().settle());
            }
        }
    }

    private void awaitAcknowledgements(Batch batch, List<Batch.Placed> places) throws FsException {
        int acknowledged = 0;
        for (Batch.Placed placed : places) {
            try {
                Waits.await(placed.acknowledged());
            } catch (FsException e) {
                // A chunk server that was told to seal has done nothing wrong.
                throw e.code() == Code.CHUNK_SEALED || e.code() == Code.EINTR
                        ? FsException.of(e.code(), "%s", e.getMessage())
                        : e.blaming(placed.pipeline().firstServer());
            }
            acknowledged += placed.length();
            // Getting as far as an earlier attempt is no progress, or a batch that always fails late would never end.
            if (acknowledged > batch.furthestAcknowledged) {
                batch.furthestAcknowledged = acknowledged;
                batch.deadlineNanos = session.deadlineNanos();
                advancedSinceTick.accumulateAndGet(batch.sequence, Math::min);
            }
        }
    }

    private void tick() {
        long advanced = advancedSinceTick.getAndSet(Long.MAX_VALUE);
        if (advanced != Long.MAX_VALUE) {
            dirty.forEach(writer -> writer.restartWaitsAfter(advanced));
        }
        dirty.forEach(FileWriter::commitIfDue);
        pipelines.retireStale();
    }
}
