package io.varve.meta.raft;

import io.varve.meta.raft.grpc.GrpcLink;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Dialer;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.wire.Code;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.ratis.protocol.RaftPeer;

/** Keeps a connection to each other member, and makes a new one when it has closed. */
final class PeerLinks {
    private final Dialer dialer;
    private final TlsIdentity identity;
    private final Map<String, CompletableFuture<PeerLink>> links = new ConcurrentHashMap<>();

    PeerLinks(Dialer dialer, TlsIdentity identity) {
        this.dialer = dialer.to(HostRole.META);
        this.identity = identity;
    }

    CompletableFuture<PeerLink> to(RaftPeer peer) {
        String address = peer.getClientAddress();
        CompletableFuture<PeerLink> link = new CompletableFuture<>();
        CompletableFuture<PeerLink> known = links.putIfAbsent(address, link);
        if (known != null) {
            return known;
        }
        dialer.connect(address, Service.NONE)
                .thenCompose(connection -> {
                    connection.closed().thenRun(() -> links.remove(address, link));
                    return greet(connection, peer);
                })
                .whenComplete((greeted, failure) -> {
                    if (failure == null) {
                        link.complete(greeted);
                    } else {
                        links.remove(address, link);
                        link.completeExceptionally(failure);
                    }
                });
        return link;
    }

    private CompletableFuture<PeerLink> greet(Connection connection, RaftPeer peer) {
        return RaftWire.hello(connection)
                .<PeerLink>thenApply(answered -> new RaftWire(connection))
                .exceptionallyCompose(failure -> {
                    Code code = FsException.from(failure).code();
                    // The last release takes the greeting for a client's request.
                    return code == Code.NOT_LEADER || code == Code.MALFORMED
                            ? GrpcLink.open(peer.getAddress(), identity, connection)
                            : CompletableFuture.failedFuture(failure);
                })
                .whenComplete((link, failure) -> {
                    if (failure != null) {
                        connection.close();
                    }
                });
    }
}
