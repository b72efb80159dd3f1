package io.varve.chunk.server;

import io.netty.buffer.ByteBuf;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.ConnectionPool;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Server;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Passes appends to the next server of their pipeline, in the order in which they are handed over. */
final class Forwarder {
    private static final Duration LIMIT = Duration.ofSeconds(30);

    private final ConnectionPool connections;
    private final Map<Route, Lane> lanes = new ConcurrentHashMap<>();

    /** A call waits only on calls with fewer servers to go, so connections that are kept apart by it never deadlock. */
    private record Route(String address, int serversToGo) {}

    Forwarder(ConnectionPool connections) {
        this.connections = connections;
    }

    /** For an append that begins here. Takes over the payload. */
    CompletableFuture<Void> send(ChunkToken token, Append append, ByteBuf payload) {
        return forward(
                token.getPipeline(0),
                token.getPipelineCount(),
                ChunkRequest.newBuilder().setAppend(append).build(),
                payload);
    }

    /** Takes over the payload. A failure names its culprit. */
    CompletableFuture<Void> forward(Server next, int serversToGo, ChunkRequest request, ByteBuf payload) {
        CompletableFuture<Void> answered = new CompletableFuture<>();
        BiConsumer<Object, @Nullable Throwable> answer = (reply, failure) -> {
            if (failure == null) {
                answered.complete(null);
            } else {
                answered.completeExceptionally(FsException.from(failure).blaming(next.getId()));
            }
        };
        lanes.computeIfAbsent(new Route(next.getAddress(), serversToGo), Lane::new)
                .whenConnected((connection, failure) -> {
                    if (failure != null) {
                        payload.release();
                        answer.accept(request, failure);
                    } else {
                        connection
                                .exchange(request, payload, Empty.parser(), LIMIT)
                                .thenApply(reply -> reply.payload().release())
                                .whenComplete(answer);
                    }
                });
        return answered;
    }

    private final class Lane {
        private final Route route;
        private CompletableFuture<Connection> connecting = new CompletableFuture<>();
        private CompletableFuture<Connection> lastSend = connecting;

        Lane(Route route) {
            this.route = route;
        }

        /** Each send hangs on the one before, since a future runs its several dependents in no set order. */
        synchronized void whenConnected(BiConsumer<Connection, @Nullable Throwable> send) {
            CompletableFuture<Connection> current = connections.get(route.address(), route.serversToGo());
            if (current != connecting) {
                connecting = current;
                lastSend = current;
            }
            lastSend = lastSend.whenComplete(send);
        }
    }
}
