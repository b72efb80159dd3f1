package io.varve.compute.shuffle;

import com.google.protobuf.ByteString;
import io.netty.buffer.Unpooled;
import io.varve.compute.wire.ComputeRequest;
import io.varve.compute.wire.Fetch;
import io.varve.compute.wire.Fetched;
import io.varve.compute.wire.MapOutput;
import io.varve.protocol.rpc.ConnectionPool;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** One reply's worth of a partition of a task's output. */
record Piece(long segmentBytes, ByteBuffer bytes, ByteString stderr) {
    private static final Duration FETCH_LIMIT = Duration.ofSeconds(60);

    static CompletableFuture<Piece> request(ConnectionPool connections, MapOutput output, int partition, long offset) {
        ComputeRequest request = ComputeRequest.newBuilder()
                .setFetch(Fetch.newBuilder()
                        .setAttempt(output.getAttempt())
                        .setPartition(partition)
                        .setOffset(offset))
                .build();
        return connections
                .get(output.getAddress(), 0)
                .thenCompose(connection ->
                        connection.exchange(request, Unpooled.EMPTY_BUFFER, Fetched.parser(), FETCH_LIMIT))
                .thenApply(reply -> {
                    // Copied to the heap, so that a prefetched piece that is never used leaks no Netty buffer.
                    ByteBuffer bytes = ByteBuffer.allocate(reply.payload().readableBytes());
                    reply.payload().readBytes(bytes).release();
                    return new Piece(
                            reply.header().getLength(),
                            bytes.flip(),
                            reply.header().getStderr());
                });
    }
}
