package io.varve.protocol.rpc;

import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.wire.Code;
import java.util.concurrent.CompletableFuture;

/** The part of a {@link Network} that a client needs. */
@FunctionalInterface
public interface Dialer {
    /** Fails with UNREACHABLE, or with EACCES if an identity is refused. The service answers the server's calls. */
    CompletableFuture<Connection> connect(String address, Service service);

    /** A dialer that also fails with EACCES unless the server's certificate has the role. */
    default Dialer to(HostRole role) {
        return (address, service) -> connect(address, service).thenCompose(connection -> {
            if (connection.peer().roles().contains(role)) {
                return CompletableFuture.completedFuture(connection);
            }
            connection.close();
            return CompletableFuture.failedFuture(FsException.of(
                    Code.EACCES,
                    "The host at %s does not have the role %s; see 'varve admin roles'.",
                    address,
                    role.word()));
        });
    }
}
