package io.varve.protocol.rpc;

import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Shares a connection to each address, and makes a new one when it has closed. Calls that wait on other calls need
 * lanes of their own: pipelines that cross would otherwise fill each other's connections and stop for good.
 */
public final class ConnectionPool implements AutoCloseable {
    private record Key(String address, int lane) {}

    private final Dialer dialer;
    private final Map<Key, CompletableFuture<Connection>> connections = new ConcurrentHashMap<>();

    public ConnectionPool(Dialer dialer) {
        this.dialer = dialer;
    }

    public CompletableFuture<Connection> get(String address, int lane) {
        Key key = new Key(address, lane);
        CompletableFuture<Connection> shared = connections.get(key);
        return shared != null && usable(shared)
                ? shared
                : connections.compute(
                        key,
                        (same, known) ->
                                known != null && usable(known) ? known : dialer.connect(address, Service.NONE));
    }

    @Override
    public void close() {
        connections.values().forEach(future -> future.thenAccept(Connection::close));
        connections.clear();
    }

    private static boolean usable(CompletableFuture<Connection> future) {
        return !future.isDone()
                || (!future.isCompletedExceptionally() && future.join().isOpen());
    }
}
