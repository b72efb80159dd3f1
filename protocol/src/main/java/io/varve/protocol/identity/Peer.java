package io.varve.protocol.identity;

import com.google.common.collect.Iterables;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Confinement;
import java.security.cert.X509Certificate;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The authenticated other end of a connection. A node may act for any user, anywhere. A confined host is no node: it acts
 * for its users within its confinement. Anyone else acts only as {@code self}.
 *
 * @param certificate null on a Unix socket
 * @param confinement of a confined host, or of a user who has a pass from one
 */
public record Peer(
        Kind kind,
        Caller self,
        @Nullable X509Certificate certificate,
        Set<HostRole> roles,
        @Nullable Confinement confinement) {
    public static final Peer NODE = local(true, Caller.getDefaultInstance());

    static final Caller NOBODY = Caller.newBuilder().setUid(65534).setGid(65534).build();

    public enum Kind {
        NODE,
        CONFINED_HOST,
        USER
    }

    /** On a Unix socket. */
    public static Peer local(boolean node, Caller self) {
        return new Peer(node ? Kind.NODE : Kind.USER, self, null, node ? HostRole.ALL : Set.of(), null);
    }

    public boolean node() {
        return kind == Kind.NODE;
    }

    /** The identity's number, by which it can be revoked; zero on a Unix socket. */
    public long identity() {
        return certificate == null ? 0 : Certificates.identity(certificate);
    }

    public Peer withRoles(Set<HostRole> others) {
        return new Peer(kind, self, certificate, others, confinement);
    }

    public Caller actingAs(Caller claimed) {
        if (kind == Kind.USER) {
            return self;
        }
        if (confinement == null || !confinement.getSquashRoot()) {
            return claimed;
        }
        return Caller.newBuilder()
                .setUid(claimed.getUid() == 0 ? NOBODY.getUid() : claimed.getUid())
                .setGid(claimed.getGid() == 0 ? NOBODY.getGid() : claimed.getGid())
                .addAllGroups(Iterables.filter(claimed.getGroupsList(), group -> group != 0))
                .build();
    }

    public void requireUnconfined() throws FsException {
        if (confinement != null) {
            throw FsException.of(Code.EPERM, "This host was invited with limits, and may only work with files.");
        }
    }

    public void requireNode() throws FsException {
        requireUnconfined();
        if (!node()) {
            throw FsException.of(
                    Code.EPERM,
                    "Only root, the cluster's own user or a node's certificate may do that, and you are user %s.",
                    Integer.toUnsignedString(self.getUid()));
        }
    }

    public void require(HostRole role) throws FsException {
        requireNode();
        if (!roles.contains(role)) {
            throw FsException.of(
                    Code.EPERM,
                    "Only a host with the role %s may do that, and this one has %s; 'varve admin identities' lists the hosts.",
                    role.word(),
                    HostRole.spell(roles));
        }
    }
}
