package io.varve.client.write;

import io.varve.client.session.MetaSession;
import io.varve.client.session.Suspects;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.wire.Allocate;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Server;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens chunks, and keeps the streams: a shared one for small writes, and spare ones for files that stream. */
final class Pipelines {
    private static final Logger LOG = LoggerFactory.getLogger(Pipelines.class);
    private static final int WRITE_LANE = 1;

    private final MetaSession session;
    private final ConnectionPool connections;
    private final Suspects suspects;
    private final String host;
    private final Executor background;
    private final Set<Pipeline> open = ConcurrentHashMap.newKeySet();
    private final Map<ChunkStream.Key, ChunkStream> shared = new ConcurrentHashMap<>();
    private final Map<ChunkStream.Key, Queue<ChunkStream>> spare = new ConcurrentHashMap<>();

    Pipelines(MetaSession session, ConnectionPool connections, Suspects suspects, String host, Executor background) {
        this.session = session;
        this.connections = connections;
        this.suspects = suspects;
        this.host = host;
        this.background = background;
    }

    ChunkStream shared(ChunkStream.Key key) {
        return shared.computeIfAbsent(key, absent -> new ChunkStream(key, this));
    }

    /** A stream of its own keeps a large file's bytes together, so that its extents merge. */
    ChunkStream borrow(ChunkStream.Key key) {
        ChunkStream stream = spare(key).poll();
        return stream != null ? stream : new ChunkStream(key, this);
    }

    void giveBack(ChunkStream stream) {
        spare(stream.key()).add(stream);
    }

    Pipeline open(ChunkStream.Key key, long deadlineNanos) throws FsException {
        ChunkToken chunk = session.change(
                        MetaRequest.newBuilder()
                                .setCaller(key.user())
                                .setAllocate(Allocate.newBuilder()
                                        .setReplication(key.replication())
                                        .setHost(host)
                                        .addAllAvoid(suspects.current())),
                        deadlineNanos)
                .reply()
                .getChunk();
        Runnable seal = () -> background.execute(() -> seal(key, chunk));
        Server first = chunk.getPipeline(0);
        try {
            Pipeline pipeline = new Pipeline(chunk, Waits.await(connections.get(first.getAddress(), WRITE_LANE)), seal);
            open.add(pipeline);
            return pipeline;
        } catch (FsException e) {
            seal.run();
            throw e.blaming(first.getId());
        }
    }

    void retireStale() {
        open.removeIf(Pipeline::retireIfStale);
    }

    List<Long> busyChunks() {
        return open.stream().filter(Pipeline::isBusy).map(Pipeline::chunk).toList();
    }

    void retireAll() {
        open.forEach(Pipeline::retire);
    }

    private Queue<ChunkStream> spare(ChunkStream.Key key) {
        return spare.computeIfAbsent(key, absent -> new ConcurrentLinkedQueue<>());
    }

    private void seal(ChunkStream.Key key, ChunkToken chunk) {
        try {
            session.change(MetaRequest.newBuilder().setCaller(key.user()).setSeal(chunk.getChunk()));
        } catch (FsException e) {
            LOG.debug("The leader will seal the chunk when it has sat idle: {}", e.getMessage());
        }
    }
}
