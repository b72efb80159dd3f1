package io.varve.client.read;

import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.SharedCopy;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Opens the copies on this machine that are being read a lot. It is only ever a short cut: where it fails, as it does
 * for anyone but a node and in the Hadoop jar, which has no jnr-ffi, reads go on through the server.
 */
final class LocalCopies {
    /** An open file holds on to a deleted copy's space, and to its disk. */
    private static final Duration LIFE = Duration.ofSeconds(2);

    private static final int MAX_CHUNKS = 256;
    private static final int READS_BEFORE_OPENING = 8;
    private static final long LARGE_EXTENT_BYTES = 16 << 20;

    /** A call that is stuck on one disk holds up no other. It keeps its place in {@link #uses}, which bounds the threads. */
    private final Executor threads = Executors.newCachedThreadPool(Threads.named("varve-open"));

    private final Executor afterLife =
            CompletableFuture.delayedExecutor(LIFE.toMillis(), TimeUnit.MILLISECONDS, threads);
    private final Map<Long, Use> uses = new ConcurrentHashMap<>();
    private volatile boolean impossible;

    private static final class Use {
        final AtomicInteger reads = new AtomicInteger();
        volatile @Nullable LocalCopy copy;

        // Guarded by this.
        Runnable close = () -> {};
        boolean over;
    }

    @Nullable
    LocalCopy find(long chunk) {
        Use use = uses.get(chunk);
        return use == null ? null : use.copy;
    }

    /** Takes note of a read that goes to a server. */
    void reading(Server server, Connection connection, ChunkToken token) {
        if (impossible || !connection.isLocal() || uses.size() >= MAX_CHUNKS) {
            return;
        }
        Use use = uses.computeIfAbsent(token.getChunk(), this::begin);
        int weight = token.getEnd() - token.getStart() >= LARGE_EXTENT_BYTES ? READS_BEFORE_OPENING : 1;
        int before = use.reads.getAndAdd(weight);
        if (before < READS_BEFORE_OPENING && before + weight >= READS_BEFORE_OPENING) {
            connection
                    .call(ChunkRequest.newBuilder().setShare(token).build(), SharedCopy.parser(), LIFE)
                    .thenAcceptAsync(shared -> open(use, server, connection, token.getChunk(), shared), threads)
                    .exceptionally(failure -> {
                        impossible |= failure.getCause() instanceof LinkageError
                                || FsException.from(failure).code() == Code.EPERM;
                        return null;
                    });
        }
    }

    private Use begin(long chunk) {
        Use use = new Use();
        afterLife.execute(() -> {
            synchronized (use) {
                use.over = true;
                use.copy = null;
                use.close.run();
            }
            uses.remove(chunk);
        });
        return use;
    }

    private static void open(Use use, Server server, Connection connection, long chunk, SharedCopy shared) {
        synchronized (use) {
            CachedFile file = use.over ? null : CachedFile.open(shared.getPath());
            if (file != null) {
                LocalCopy copy = new LocalCopy(server, chunk, file, shared);
                use.copy = copy;
                use.close = () -> {
                    file.release();
                    connection.call(
                            ChunkRequest.newBuilder()
                                    .setReadInPlace(copy.bytesRead.get())
                                    .build(),
                            Empty.parser(),
                            LIFE);
                };
            }
        }
    }
}
