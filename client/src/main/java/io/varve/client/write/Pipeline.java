package io.varve.client.write;

import com.google.protobuf.ByteString;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Empty;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** An open chunk and the connection to its first copy. It is sealed once it is retired and no batch needs it. */
final class Pipeline {
    private static final Duration APPEND_LIMIT = Duration.ofSeconds(45);
    private static final long MAX_IDLE_NANOS = Duration.ofSeconds(5).toNanos();
    /** Well within the life of its token. */
    private static final long MAX_AGE_NANOS = Duration.ofMinutes(5).toNanos();

    private final ChunkToken token;
    private final ByteString tokenBytes;
    private final Connection connection;
    private final Runnable seal;
    private final long openedNanos = System.nanoTime();
    private long usedNanos = openedNanos;
    private long length;
    private int uncommitted;
    private boolean retired;

    Pipeline(ChunkToken token, Connection connection, Runnable seal) {
        this.token = token;
        tokenBytes = token.toByteString();
        this.connection = connection;
        this.seal = seal;
    }

    long chunk() {
        return token.getChunk();
    }

    long firstServer() {
        return token.getPipeline(0).getId();
    }

    /**
     * Sends as much of the frame from the index as the chunk has room for, or returns null if it is retired. The caller
     * must {@link #settle} what is returned.
     */
    synchronized Batch.@Nullable Placed append(ByteBuf frame, int index, boolean lastOfBatch) {
        if (retired) {
            return null;
        }
        long room = token.getEnd() - length;
        int remaining = frame.writerIndex() - index;
        int step = (int) Math.min(room, remaining);
        ChunkRequest request = ChunkRequest.newBuilder()
                .setAppend(Append.newBuilder()
                        .setToken(tokenBytes)
                        .setOffset(length)
                        .addAllChecksums(Checksums.of(frame, index, step))
                        .setSync(lastOfBatch || step == room))
                .build();
        Batch.Placed placed = new Batch.Placed(
                this,
                length,
                step,
                connection.exchange(request, frame.retainedSlice(index, step), Empty.parser(), APPEND_LIMIT));
        length += step;
        uncommitted++;
        retired = step == room;
        return placed;
    }

    synchronized boolean isFull() {
        return length == token.getEnd();
    }

    synchronized boolean isBusy() {
        return uncommitted > 0;
    }

    synchronized void settle() {
        usedNanos = System.nanoTime();
        if (--uncommitted == 0 && retired) {
            seal.run();
        }
    }

    synchronized void retire() {
        if (!retired && uncommitted == 0) {
            seal.run();
        }
        retired = true;
    }

    /** Sealing lets dead ranges be reclaimed and missing copies be made. Returns whether it is done with. */
    synchronized boolean retireIfStale() {
        long now = System.nanoTime();
        if (now - openedNanos > MAX_AGE_NANOS || (uncommitted == 0 && now - usedNanos > MAX_IDLE_NANOS)) {
            retire();
        }
        return retired && uncommitted == 0;
    }
}
