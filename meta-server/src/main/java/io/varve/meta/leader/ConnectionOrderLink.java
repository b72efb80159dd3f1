package io.varve.meta.leader;

import io.varve.meta.upkeep.OrderLink;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Order;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** Orders over the connection that a chunk server sends its heartbeats on. */
record ConnectionOrderLink(Environment environment, Connection connection) implements OrderLink {
    /** A throttled copy of the largest chunk takes minutes; a frozen server is noticed in seconds regardless. */
    private static final Duration ORDER_LIMIT = Duration.ofMinutes(10);

    @Override
    public CompletableFuture<CopyList> send(Order order) {
        long sentNanos = environment.nanoTime();
        return connection.call(order, CopyList.parser(), ORDER_LIMIT).whenComplete((answer, failure) -> {
            if (failure != null
                    && environment.nanoTime() - sentNanos
                            >= ORDER_LIMIT.minusSeconds(1).toNanos()) {
                connection.close();
            }
        });
    }

    @Override
    public boolean isOpen() {
        return connection.isOpen();
    }

    @Override
    public void close() {
        connection.close();
    }
}
