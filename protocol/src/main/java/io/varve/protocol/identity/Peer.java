package io.varve.protocol.identity;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.security.cert.X509Certificate;
import org.jspecify.annotations.Nullable;

/**
 * The authenticated other end of a connection. A node may act for any user; anyone else acts only as {@code self}.
 *
 * @param certificate null on a Unix socket
 */
public record Peer(boolean node, Caller self, @Nullable X509Certificate certificate) {
    public static final Peer NODE = new Peer(true, Caller.getDefaultInstance(), null);

    /** The identity's number, by which it can be revoked; zero on a Unix socket. */
    public long identity() {
        return certificate == null ? 0 : Certificates.identity(certificate);
    }

    public Caller actingAs(Caller claimed) {
        return node ? claimed : self;
    }

    public void requireNode() throws FsException {
        if (!node) {
            throw FsException.of(
                    Code.EPERM,
                    "Only root, the cluster's own user or a node's certificate may do that, and you are user %s.",
                    Integer.toUnsignedString(self.getUid()));
        }
    }
}
