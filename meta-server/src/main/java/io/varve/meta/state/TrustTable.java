package io.varve.meta.state;

import com.google.protobuf.ByteString;
import io.varve.meta.stored.Superblock;
import io.varve.meta.stored.Trust;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.Invitation;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The CA's key, the identities that it has certified, and the invitations to join. */
public final class TrustTable {
    private static final int MAX_IDENTITIES = 10_000;
    private static final int MAX_INVITATIONS = 1000;
    /** What has expired is remembered for a while, for clocks that are behind and to tell a latecomer why. */
    private static final long REMEMBERED_MILLIS = Duration.ofDays(1).toMillis();

    private final Map<Long, Identity> identities = new LinkedHashMap<>();
    private final Map<ByteString, Invitation> invitations = new LinkedHashMap<>();
    private volatile ByteString authority = ByteString.EMPTY;
    private volatile List<Long> revoked = List.of();

    TrustTable(Superblock block) {
        put(block.getTrust());
    }

    /** Empty in a cluster that is older than this table and has not needed it yet. */
    public ByteString authority() {
        return authority;
    }

    public List<Identity> identities() {
        return List.copyOf(identities.values());
    }

    public List<Invitation> invitations() {
        return List.copyOf(invitations.values());
    }

    public @Nullable Identity identity(long id) {
        return identities.get(id);
    }

    public @Nullable Invitation invitation(ByteString digest) {
        return invitations.get(digest);
    }

    /** This and the CA's key may be read without the state's lock. */
    public List<Long> revoked() {
        return revoked;
    }

    /** Refuses a change that another has overtaken, so that a token is used once and a revocation is never undone. */
    public void apply(Trust change, long nowMillis) throws FsException {
        for (Invitation invitation : change.getInvitationsList()) {
            check(invitation, nowMillis);
        }
        for (Identity identity : change.getIdentitiesList()) {
            check(identity, nowMillis);
        }
        long forgotten = nowMillis - REMEMBERED_MILLIS;
        invitations.values().removeIf(invitation -> invitation.getExpiresMillis() < forgotten);
        // Hosts and the revoked stay, since a meta server can outlive its certificate.
        identities.values().removeIf(identity -> identity.getExpiresMillis() < forgotten && !isKept(identity));
        put(change);
    }

    void save(Superblock.Builder block) {
        block.getTrustBuilder()
                .setAuthority(authority)
                .addAllIdentities(identities.values())
                .addAllInvitations(invitations.values());
    }

    private void check(Invitation invitation, long nowMillis) throws FsException {
        Invitation known = invitations.get(invitation.getDigest());
        if (known != null && known.getUsedBy() != 0 && known.getUsedBy() != invitation.getUsedBy()) {
            throw usedAlready();
        }
        if (known != null && known.getUsedBy() != invitation.getUsedBy() && known.getExpiresMillis() < nowMillis) {
            throw FsException.of(Code.EACCES, "That token has expired; 'varve admin invite' makes a new one.");
        }
        long remembered = invitations.values().stream()
                .filter(each -> each.getExpiresMillis() >= nowMillis - REMEMBERED_MILLIS)
                .count();
        if (known == null && remembered >= MAX_INVITATIONS) {
            throw FsException.of(Code.ENOSPC, "A cluster gives out at most %d tokens a day.", MAX_INVITATIONS);
        }
    }

    private void check(Identity identity, long nowMillis) throws FsException {
        Identity known = identities.get(identity.getId());
        if (identity.getRevoked()) {
            return;
        }
        if (known != null) {
            if (known.getRevoked()) {
                throw FsException.of(Code.EACCES, "The identity %s has been revoked.", known.getName());
            }
            if (!known.getName().equals(identity.getName())
                    || !known.getSubject().equals(identity.getSubject())
                    || !known.getAddress().equals(identity.getAddress())) {
                throw usedAlready();
            }
            return;
        }
        List<Identity> current = identities.values().stream()
                .filter(each -> each.getExpiresMillis() > nowMillis || each.getRevoked())
                .toList();
        if (current.size() >= MAX_IDENTITIES) {
            throw FsException.of(
                    Code.ENOSPC, "A cluster has at most %d identities, the revoked ones included.", MAX_IDENTITIES);
        }
        for (Identity other : current) {
            if (!identity.getAddress().isEmpty()
                    && !other.getRevoked()
                    && (other.getName().equals(identity.getName())
                            || other.getAddress().equals(identity.getAddress()))) {
                throw FsException.of(
                        Code.EEXIST,
                        "The cluster already has the host %s at %s; choose another --name and --address, or revoke"
                                + " that host if this one replaces it.",
                        other.getName(),
                        other.getAddress());
            }
        }
    }

    private static boolean isKept(Identity identity) {
        return identity.getRevoked() || !identity.getAddress().isEmpty();
    }

    private static FsException usedAlready() {
        return FsException.of(Code.EACCES, "That token has been used already; 'varve admin invite' makes a new one.");
    }

    private void put(Trust change) {
        if (authority.isEmpty()) {
            authority = change.getAuthority();
        }
        change.getIdentitiesList().forEach(identity -> identities.put(identity.getId(), identity));
        change.getInvitationsList().forEach(invitation -> invitations.put(invitation.getDigest(), invitation));
        revoked = identities.values().stream()
                .filter(Identity::getRevoked)
                .map(Identity::getId)
                .toList();
    }
}
