package io.varve.protocol.rpc;

import java.util.concurrent.CompletableFuture;

/** The part of a {@link Network} that a client needs. */
@FunctionalInterface
public interface Dialer {
    /** Fails with UNREACHABLE, or with EACCES if an identity is refused. The service answers the server's calls. */
    CompletableFuture<Connection> connect(String address, Service service);
}
