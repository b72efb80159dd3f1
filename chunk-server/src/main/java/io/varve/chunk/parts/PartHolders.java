package io.varve.chunk.parts;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.chunk.format.RangeReader;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.wire.Check;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.Server;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.RejectedExecutionException;

/** Reads parts' stored bytes from this server and from others, and has any copy that proves damaged checked. */
public final class PartHolders {
    private static final int READ_LANE = 0;
    private static final Duration READ_LIMIT = Duration.ofSeconds(20);
    private static final Duration SUSPECT_FOR = Duration.ofSeconds(10);
    private static final int MAX_CHECKS = 32;

    private final ChunkStore store;
    private final ConnectionPool connections;
    private final Tokens tokens;
    private final LocalCheck localCheck;
    private final Map<Long, Long> suspectedNanos = new ConcurrentHashMap<>();
    private final Set<Suspicion> checking = ConcurrentHashMap.newKeySet();

    /** Makes the tokens with which this server reads from others. They never leave the servers. */
    @FunctionalInterface
    public interface Tokens {
        ChunkToken forReading(long chunk, long start, long end) throws FsException;
    }

    /** Verifies a range of a copy here, and tells the leader if it is damaged. */
    @FunctionalInterface
    public interface LocalCheck {
        void check(long chunk, long from, long to) throws FsException;
    }

    private record Suspicion(long server, long chunk) {}

    public PartHolders(ChunkStore store, ConnectionPool connections, Tokens tokens, LocalCheck localCheck) {
        this.store = store;
        this.connections = connections;
        this.tokens = tokens;
        this.localCheck = localCheck;
    }

    Environment environment() {
        return store.disks().environment();
    }

    boolean isLocal(Server server) {
        return server.getId() == store.disks().serverId();
    }

    /** It has been slow or out of reach, and is asked last for a while. */
    void suspect(Server server) {
        suspectedNanos.put(server.getId(), environment().nanoTime());
    }

    boolean isSuspect(Server server) {
        Long since = suspectedNanos.get(server.getId());
        return since != null && environment().nanoTime() - since < SUSPECT_FOR.toNanos();
    }

    /** A part is sealed before anything names it. The length in its file's name holds even if the file is cut short. */
    long localLength(long part) throws FsException {
        StoredCopy copy = store.catalog().require(part);
        if (!copy.isSealed()) {
            throw damaged(part);
        }
        return copy.sealedLength();
    }

    /** As {@link StoredBytes#read}, on the caller's thread. */
    ByteBuf readLocal(long part, long offset, int length) throws FsException {
        ByteBuf bytes = StoredBytes.verified(
                store.read(part, open -> new RangeReader(open.file(), offset, length, false).toBuffer()),
                offset,
                length);
        if (bytes == null) {
            localCheck.check(part, offset, offset + length);
            throw damaged(part);
        }
        return bytes;
    }

    /** As {@link StoredBytes#read}. It does not block. */
    CompletableFuture<ByteBuf> read(Server server, long part, long offset, int length) {
        try {
            return isLocal(server) ? startLocal(part, offset, length) : startRemote(server, part, offset, length);
        } catch (FsException | RejectedExecutionException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private CompletableFuture<ByteBuf> startLocal(long part, long offset, int length) throws FsException {
        CompletableFuture<ByteBuf> bytes = new CompletableFuture<>();
        store.catalog().require(part).disk().readers().execute(() -> {
            try {
                bytes.complete(readLocal(part, offset, length));
            } catch (FsException | RuntimeException | Error e) {
                bytes.completeExceptionally(e);
            }
        });
        return bytes;
    }

    private CompletableFuture<ByteBuf> startRemote(Server server, long part, long offset, int length)
            throws FsException {
        ChunkToken token = tokens.forReading(part, offset, offset + length);
        ChunkRequest request = ChunkRequest.newBuilder()
                .setRead(Read.newBuilder().setToken(token).setOffset(offset).setLength(length))
                .build();
        return connections
                .get(server.getAddress(), READ_LANE)
                .thenCompose(connection ->
                        connection.exchange(request, Unpooled.EMPTY_BUFFER, ReadReply.parser(), READ_LIMIT))
                .thenCompose(reply -> {
                    ByteBuf bytes = StoredBytes.verified(reply, offset, length);
                    if (bytes != null) {
                        return CompletableFuture.completedFuture(bytes);
                    }
                    askToCheck(server, token);
                    return CompletableFuture.failedFuture(damaged(part));
                });
    }

    private void askToCheck(Server server, ChunkToken token) {
        Suspicion suspicion = new Suspicion(server.getId(), token.getChunk());
        if (checking.size() < MAX_CHECKS && checking.add(suspicion)) {
            ChunkRequest request = ChunkRequest.newBuilder()
                    .setCheck(Check.newBuilder().setToken(token))
                    .build();
            connections
                    .get(server.getAddress(), READ_LANE)
                    .thenCompose(connection -> connection.call(request, Damage.parser(), READ_LIMIT))
                    .whenComplete((done, failure) -> checking.remove(suspicion));
        }
    }

    private static FsException damaged(long part) {
        return FsException.of(Code.CHUNK_DAMAGED, "A copy of chunk %016x is damaged.", part);
    }
}
