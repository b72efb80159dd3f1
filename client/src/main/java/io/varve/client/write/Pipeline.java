package io.varve.client.write;

import com.google.protobuf.ByteString;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Empty;
import java.time.Duration;

/**
 * An open chunk and the connection to its first copy. Once retired it takes no more appends, and it is sealed when no
 * batch can still commit bytes in it. Runs on the background executor.
 */
final class Pipeline {
    private static final Duration APPEND_LIMIT = Duration.ofSeconds(45);
    private static final long MAX_IDLE_NANOS = Duration.ofSeconds(5).toNanos();
    /** Well within the life of its token. */
    private static final long MAX_AGE_NANOS = Duration.ofMinutes(5).toNanos();

    private final Environment environment;
    private final ChunkToken token;
    private final ByteString tokenBytes;
    private final Connection connection;
    private final Runnable seal;
    private final long openedNanos;
    private long usedNanos;
    private long length;
    private int uncommittedAppends;
    private boolean retired;

    Pipeline(Environment environment, ChunkToken token, Connection connection, Runnable seal) {
        this.environment = environment;
        this.token = token;
        this.connection = connection;
        this.seal = seal;
        tokenBytes = token.toByteString();
        openedNanos = environment.nanoTime();
        usedNanos = openedNanos;
    }

    long chunk() {
        return token.getChunk();
    }

    long firstServer() {
        return token.getPipeline(0).getId();
    }

    boolean isRetired() {
        return retired;
    }

    boolean isFull() {
        return length == token.getEnd();
    }

    boolean isBusy() {
        return uncommittedAppends > 0;
    }

    /** Sends the batch from the position to the end of its frame, or of the chunk. {@link #endAppend} must follow. */
    Batch.Placed append(Batch batch, int position) {
        long room = token.getEnd() - length;
        int step = (int) Math.min(room, batch.frames.restOfFrame(position));
        ChunkRequest request = ChunkRequest.newBuilder()
                .setAppend(Append.newBuilder()
                        .setToken(tokenBytes)
                        .setOffset(length)
                        .addAllChecksums(batch.frames.checksums(position, step))
                        .setSync(position + step == batch.bytes() || step == room))
                .build();
        Batch.Placed placed;
        try {
            ByteBuf bytes = batch.frames.retainedSlice(position, step);
            placed = new Batch.Placed(
                    this, length, step, connection.exchange(request, bytes, Empty.parser(), APPEND_LIMIT));
        } catch (RuntimeException | Error e) {
            // The append may have left, so the chunk's length is not known.
            retire();
            throw e;
        }
        length += step;
        uncommittedAppends++;
        retired = step == room;
        return placed;
    }

    /** An append has been committed, or never will be. */
    void endAppend() {
        usedNanos = environment.nanoTime();
        if (--uncommittedAppends == 0 && retired) {
            seal.run();
        }
    }

    void retire() {
        boolean sealsNow = !retired && !isBusy();
        retired = true;
        if (sealsNow) {
            seal.run();
        }
    }

    /** Only a sealed chunk has its dead ranges reclaimed and its missing copies made, so none stays open for long. */
    void retireIfStale() {
        long now = environment.nanoTime();
        if (now - openedNanos > MAX_AGE_NANOS || (!isBusy() && now - usedNanos > MAX_IDLE_NANOS)) {
            retire();
        }
    }
}
