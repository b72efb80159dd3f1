package io.varve.client.write;

import io.varve.client.async.Async;
import io.varve.client.async.SerialExecutor;
import io.varve.client.session.MetaSession;
import io.varve.client.session.Suspects;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.wire.Allocate;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Server;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Opens and seals chunks, on the background executor. It also hands out the streams, to any thread: a shared one for
 * small writes, and spare ones for files that stream.
 */
final class Pipelines {
    private static final Logger LOG = LoggerFactory.getLogger(Pipelines.class);
    private static final int WRITE_LANE = 1;

    private final Environment environment;
    private final SerialExecutor background;
    private final MetaSession session;
    private final ConnectionPool connections;
    private final Suspects suspects;
    private final String host;
    private final Map<Long, Pipeline> open = new LinkedHashMap<>();
    private final Map<ChunkStream.Key, ChunkStream> shared = new ConcurrentHashMap<>();
    private final Map<ChunkStream.Key, Queue<ChunkStream>> spare = new ConcurrentHashMap<>();

    Pipelines(
            Environment environment,
            SerialExecutor background,
            MetaSession session,
            ConnectionPool connections,
            Suspects suspects,
            String host) {
        this.environment = environment;
        this.background = background;
        this.session = session;
        this.connections = connections;
        this.suspects = suspects;
        this.host = host;
    }

    ChunkStream shared(ChunkStream.Key key) {
        return shared.computeIfAbsent(key, absent -> new ChunkStream(key, this, background));
    }

    /** A stream of its own keeps a large file's bytes together, so that its extents merge. */
    ChunkStream borrow(ChunkStream.Key key) {
        ChunkStream stream = spare(key).poll();
        return stream != null ? stream : new ChunkStream(key, this, background);
    }

    void giveBack(ChunkStream stream) {
        spare(stream.key()).add(stream);
    }

    CompletableFuture<Pipeline> open(ChunkStream.Key key, long deadlineNanos) {
        MetaRequest.Builder allocate = MetaRequest.newBuilder()
                .setCaller(key.user())
                .setAllocate(Allocate.newBuilder()
                        .setReplication(key.replication())
                        .setTier(Policies.tierWhileYoung(key.policy()))
                        .setHost(host)
                        .addAllAvoid(suspects.current()));
        return session.change(background, allocate, deadlineNanos)
                .thenCompose(answer -> connect(key, answer.reply().getChunk()));
    }

    boolean hasOpen() {
        return !open.isEmpty();
    }

    List<Long> busyChunks() {
        return open.values().stream()
                .filter(Pipeline::isBusy)
                .map(Pipeline::chunk)
                .toList();
    }

    /** For any thread, when somebody has started to wait for batches that were unhurried. */
    void hurry() {
        background.execute(() -> List.copyOf(open.values()).forEach(Pipeline::hurry));
    }

    void retireStale() {
        List.copyOf(open.values()).forEach(Pipeline::retireIfStale);
    }

    void retireAll() {
        List.copyOf(open.values()).forEach(Pipeline::retire);
    }

    private CompletableFuture<Pipeline> connect(ChunkStream.Key key, ChunkToken token) {
        Server first = token.getPipeline(0);
        return background
                .await(connections.get(first.getAddress(), WRITE_LANE))
                .thenApply(connection -> {
                    Pipeline pipeline = new Pipeline(
                            environment,
                            background,
                            token,
                            connection,
                            session.featureLevel() >= FeatureLevel.SECOND,
                            () -> seal(key, token.getChunk()));
                    open.put(token.getChunk(), pipeline);
                    return pipeline;
                })
                .exceptionallyCompose(Async.recovering(failure -> {
                    seal(key, token.getChunk());
                    throw failure.blaming(first.getId());
                }));
    }

    private Queue<ChunkStream> spare(ChunkStream.Key key) {
        return spare.computeIfAbsent(key, absent -> new ConcurrentLinkedQueue<>());
    }

    private void seal(ChunkStream.Key key, long chunk) {
        open.remove(chunk);
        session.change(
                        background,
                        MetaRequest.newBuilder().setCaller(key.user()).setSeal(chunk))
                .exceptionally(failure -> {
                    LOG.debug("The leader will seal the chunk when it has sat idle: {}", failure.getMessage());
                    return null;
                });
    }
}
