package io.varve.chunk.upkeep;

import com.google.common.collect.Range;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.chunk.format.RangeReader;
import io.varve.chunk.parts.PartReads;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.OpenCopy;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.Check;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.Source;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Reads ranges for one job. It takes each block from whichever server has it sound. */
public final class SourceReader {
    private static final int READ_LANE = 0;
    private static final Duration READ_LIMIT = Duration.ofSeconds(20);
    private static final int NARROWING = 16;

    private final ChunkStore store;
    private final ConnectionPool connections;
    private final PartReads parts;
    private final Throttle throttle;
    /** Servers that are not asked again in this job, so that a dead one costs a single wait. */
    private final Map<Long, FsException> unreachable = new HashMap<>();

    private final Set<Long> askedToCheck = new HashSet<>();
    private final Map<Server, OpenCopy> spares = new HashMap<>();

    /** Takes verified bytes in rising order. Any that it is not given have been reclaimed. */
    @FunctionalInterface
    public interface Sink {
        void accept(long offset, ByteBuf bytes, List<Integer> checksums) throws FsException;
    }

    public SourceReader(ChunkStore store, ConnectionPool connections, PartReads parts, Throttle throttle) {
        this.store = store;
        this.connections = connections;
        this.parts = parts;
        this.throttle = throttle;
    }

    public List<Server> ownFirst(Source source) {
        return source.getServersList().stream()
                .sorted(Comparator.comparing(
                        server -> server.getId() != store.disks().serverId()))
                .toList();
    }

    /** Returns a made-up server, from which {@link #read} takes the bytes of this spare local file. */
    Server serve(OpenCopy spare) {
        Server standIn = Server.newBuilder().setId(-1L - spares.size()).build();
        spares.put(standIn, spare);
        return standIn;
    }

    /** Reads the range, which lies within the token's. A token with a stripe is read from the servers that that names. */
    public void read(ChunkToken token, Range<Long> range, List<Server> bestFirst, boolean skipGone, Sink sink)
            throws FsException {
        long end = range.upperEndpoint();
        List<Server> servers = new ArrayList<>(token.hasStripe() ? List.of(Server.getDefaultInstance()) : bestFirst);
        int window = Checksums.MAX_FRAME_BYTES;
        for (long at = range.lowerEndpoint(); at < end; ) {
            Read read = Read.newBuilder()
                    .setToken(token)
                    .setOffset(at)
                    .setLength((int) Math.min(window, end - at))
                    .setSkipGone(skipGone)
                    .build();
            List<FsException> failures = new ArrayList<>();
            long reached = readFromAny(servers, read, end, sink, failures);
            if (reached == at && read.getLength() == 1) {
                throw mostTelling(failures, token.getChunk(), at);
            }
            // A server refuses a whole read for one lost frame, so damage is approached in smaller steps.
            window = reached >= at + read.getLength()
                    ? Math.min(Checksums.MAX_FRAME_BYTES, window * 2)
                    : Math.max(1, read.getLength() / NARROWING);
            at = reached;
        }
    }

    /** Returns how far it got. A server that fails goes to the back of the list. */
    private long readFromAny(List<Server> servers, Read read, long end, Sink sink, List<FsException> failures)
            throws FsException {
        for (int tries = 0; tries < servers.size(); tries++, Collections.rotate(servers, -1)) {
            Server server = servers.get(0);
            FsException known = unreachable.get(server.getId());
            if (known != null) {
                failures.add(known);
                continue;
            }
            throttle.step(read.getLength()
                    * (PartReads.needsDecoding(read.getToken())
                            ? read.getToken().getStripe().getDataParts()
                            : 1));
            Reply<ReadReply> reply;
            try {
                reply = request(server, read);
            } catch (FsException e) {
                failures.add(e);
                if (e.code() == Code.UNREACHABLE && read.getToken().hasStripe()) {
                    throw e;
                } else if (e.code() == Code.UNREACHABLE) {
                    unreachable.put(server.getId(), e);
                }
                continue;
            }
            try {
                long reached = takeSoundPart(server, read, end, reply, sink);
                if (reached > read.getOffset()) {
                    return reached;
                }
            } finally {
                reply.payload().release();
            }
        }
        return read.getOffset();
    }

    private long takeSoundPart(Server server, Read read, long end, Reply<ReadReply> reply, Sink sink)
            throws FsException {
        long at = read.getOffset();
        int index = 0;
        for (Piece piece : reply.header().getPiecesList()) {
            if (piece.getOffset() > at && !read.getSkipGone()) {
                return at;
            }
            int sound = soundBytes(piece, reply.payload(), index);
            long from = Math.max(at, piece.getOffset());
            long to = Math.min(end, piece.getOffset() + sound);
            if (from < to) {
                ByteBuf bytes = reply.payload().slice(index + (int) (from - piece.getOffset()), (int) (to - from));
                // New checksums are only ever taken over bytes that have just passed their old ones.
                boolean whole = to - from == piece.getLength();
                sink.accept(from, bytes, whole ? piece.getChecksumsList() : Checksums.of(bytes, 0, bytes.capacity()));
                at = to;
            }
            if (sound < piece.getLength()) {
                askToCheck(server, read);
                return Math.max(at, from);
            }
            index += piece.getLength();
        }
        return read.getSkipGone() ? Math.max(at, read.getOffset() + read.getLength()) : at;
    }

    private static int soundBytes(Piece piece, ByteBuf payload, int index) {
        if (piece.getLength() <= 0
                || piece.getLength() > payload.writerIndex() - index
                || piece.getChecksumsCount() != Checksums.blocks(piece.getLength())) {
            return 0;
        }
        List<Integer> actual = Checksums.of(payload, index, piece.getLength());
        int block = 0;
        while (block < actual.size() && actual.get(block) == piece.getChecksums(block)) {
            block++;
        }
        return Math.min(piece.getLength(), block * Checksums.BLOCK_BYTES);
    }

    private Reply<ReadReply> request(Server server, Read read) throws FsException {
        if (read.getToken().hasStripe()) {
            return parts.read(read, true);
        }
        OpenCopy spare = spares.get(server);
        if (spare != null) {
            return new RangeReader(spare.file(), read.getOffset(), read.getLength(), read.getSkipGone()).toBuffer();
        }
        if (server.getId() == store.disks().serverId()) {
            return store.read(
                    read.getToken().getChunk(),
                    open -> new RangeReader(open.file(), read.getOffset(), read.getLength(), read.getSkipGone())
                            .toBuffer());
        }
        ChunkRequest request = ChunkRequest.newBuilder().setRead(read).build();
        CompletableFuture<Reply<ReadReply>> reply = connections
                .get(server.getAddress(), READ_LANE)
                .thenCompose(connection ->
                        connection.exchange(request, Unpooled.EMPTY_BUFFER, ReadReply.parser(), READ_LIMIT));
        store.disks().environment().yieldUntil(reply::isDone);
        return Waits.await(reply);
    }

    /** The server looks for itself and tells the leader, as it does for any reader. */
    private void askToCheck(Server server, Read read) {
        ChunkToken token = read.getToken();
        StoredCopy own =
                server.getId() == store.disks().serverId() ? store.catalog().find(token.getChunk()) : null;
        // A copy that is known to be damaged may be about to be replaced, and the answer would then be stale.
        if ((own == null || !own.isDamaged()) && !spares.containsKey(server) && askedToCheck.add(server.getId())) {
            Check.Builder check = Check.newBuilder().setToken(token);
            check.getPartBuilder().setOffset(read.getOffset()).setLength(read.getLength());
            ChunkRequest request = ChunkRequest.newBuilder().setCheck(check).build();
            connections
                    .get(server.getAddress(), READ_LANE)
                    .thenCompose(connection -> connection.call(request, Empty.parser(), READ_LIMIT));
        }
    }

    /** A server that could not be asked may yet have the bytes, so its failure is the one to report. */
    private static FsException mostTelling(List<FsException> failures, long chunk, long offset) {
        return failures.stream()
                .filter(failure -> failure.code() != Code.CHUNK_DAMAGED && failure.code() != Code.CHUNK_ABSENT)
                .findFirst()
                .orElseGet(() -> FsException.of(
                        Code.CHUNK_DAMAGED, "No server has a sound copy of byte %d of chunk %016x.", offset, chunk));
    }
}
