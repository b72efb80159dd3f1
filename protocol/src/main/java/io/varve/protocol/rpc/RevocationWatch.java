package io.varve.protocol.rpc;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.identity.Revocations;
import java.security.cert.CertificateException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/** Cuts a TLS connection, whichever end made it, as soon as its peer is known to be revoked. */
final class RevocationWatch implements AutoCloseable {
    private final Revocations revocations;
    private final Map<Channel, Long> identities = new ConcurrentHashMap<>();
    private final Runnable listener = this::cutRevoked;

    RevocationWatch(Revocations revocations) {
        this.revocations = revocations;
        revocations.listen(listener);
    }

    /** Fails if the peer is revoked already. */
    CompletableFuture<Peer> admit(Channel channel, Peer peer) {
        identities.put(channel, peer.identity());
        channel.closeFuture().addListener(closed -> identities.remove(channel));
        try {
            revocations.refuseIfRevoked(peer.identity());
            return CompletableFuture.completedFuture(peer);
        } catch (CertificateException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    @Override
    public void close() {
        revocations.stopListening(listener);
    }

    private void cutRevoked() {
        identities.forEach((channel, identity) -> {
            // From the pipeline's head, so that a peer that does not read cannot draw out the goodbye.
            ChannelHandlerContext head = channel.pipeline().firstContext();
            if (head != null && revocations.contains(identity)) {
                head.close();
            }
        });
    }
}
