package io.varve.meta.leader;

import com.google.protobuf.ByteString;
import io.varve.meta.namespace.Reach;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.KeyState;
import io.varve.meta.stored.RetiredSecret;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.identity.Signer;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Confinement;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import java.util.List;
import java.util.OptionalLong;

/**
 * Signs and checks the handles of one peer that is no node. A signature spares its holder the checks of the path for an hour.
 * After that the handle is good only if its holder could get it again, so nothing fails that is still allowed. A client has
 * the handles of its open files renewed, since those must outlast a chmod or an unlink.
 */
record SignedHandles(MetaState state, Peer peer, long nowMillis) {
    private static final int MAX_RENEWED = 4096;
    private static final long UNSIGNED = Long.MIN_VALUE;
    private static final long EXPIRED = 0;

    void sign(MetaReply.Builder reply) {
        reply.getInodesBuilderList().forEach(inode -> inode.setHandle(signed(inode.getHandle(), freshExpiry())));
        if (reply.hasOpened()) {
            reply.setOpened(signed(reply.getOpened(), freshExpiry()));
        }
    }

    /** Signs those of open files again, with the present secret, unless they have expired. */
    List<Handle> renew(List<Handle> handles) {
        return handles.stream()
                .limit(MAX_RENEWED)
                .map(handle ->
                        isOpened(handle) && expiryOf(handle) >= nowMillis ? signed(handle, freshExpiry()) : handle)
                .toList();
    }

    /** Whether one of the handles is for this inode, as an open file, and has not expired. */
    boolean holdsOpen(long inode, List<Handle> handles) {
        return handles.stream()
                .anyMatch(each -> each.getInode() == inode && isOpened(each) && expiryOf(each) >= nowMillis);
    }

    /** @param renewed later signatures, of which one for the same inode and at least the same rights will do */
    void check(Handle handle, List<Handle> renewed, Caller caller) throws FsException {
        boolean root = handle.getInode() == Limits.ROOT_INODE || handle.getInode() == Limits.SYSTEM_ROOT_INODE;
        if (root && !isOpened(handle)) {
            return;
        }
        long expiry = expiryOf(handle);
        for (Handle other : renewed) {
            if (expiry < nowMillis && covers(other, handle)) {
                expiry = Math.max(expiry, expiryOf(other));
            }
        }
        if (expiry >= nowMillis || (state.trust.hasRoles() && couldObtain(handle, caller, expiry != UNSIGNED))) {
            return;
        }
        throw FsException.of(
                Code.EACCES,
                "The handle for inode %d %s.",
                handle.getInode(),
                expiry == UNSIGNED ? "was not issued to you" : "has expired, and you may no longer reach it");
    }

    private boolean couldObtain(Handle handle, Caller caller, boolean knowsNames) throws FsException {
        Confinement confinement = peer.confinement();
        // Such a host could ask as root, and its kernel has checked the user.
        boolean actsAsRoot =
                peer.kind() == Peer.Kind.CONFINED_HOST && confinement != null && !confinement.getSquashRoot();
        return Reach.couldObtain(
                state,
                actsAsRoot ? Caller.getDefaultInstance() : caller,
                handle,
                peer.kind() == Peer.Kind.CONFINED_HOST && confinement != null
                        ? confinement.getDirectory()
                        : Reach.ANY_ROOT,
                knowsNames);
    }

    private long expiryOf(Handle handle) {
        for (Signer signer : state.trust.handleSigners()) {
            OptionalLong expiry = signer.expiryOf(handle, peer);
            if (expiry.isPresent()) {
                return expiry.getAsLong();
            }
        }
        KeyState keys = state.trust.keys();
        boolean firstSecret = peer.confinement() == null
                && state.signer.hasSigned(handle, peer.self().getUid());
        if (firstSecret && (!keys.hasStatus() || keys.getFirstHandlesExpireMillis() != 0)) {
            return keys.hasStatus() ? keys.getFirstHandlesExpireMillis() : Long.MAX_VALUE;
        }
        for (RetiredSecret retired : keys.getRetiredList()) {
            ByteString secret = retired.getHandleSecret();
            if (InodeNumbers.live(handle.getInode()) <= retired.getLastInode()
                    && (secret.isEmpty()
                            ? firstSecret
                            : new Signer(secret).expiryOf(handle, peer).isPresent())) {
                return EXPIRED;
            }
        }
        return UNSIGNED;
    }

    private Handle signed(Handle handle, long expiresMillis) {
        return state.trust.hasRoles()
                ? state.trust.handleSigners().get(0).signed(handle, peer, expiresMillis)
                : state.signer.signed(handle, peer.self().getUid());
    }

    private long freshExpiry() {
        return nowMillis + Limits.HANDLE_LIFE.toMillis();
    }

    private static boolean isOpened(Handle handle) {
        return handle.getReadable() || handle.getWritable();
    }

    private static boolean covers(Handle proof, Handle handle) {
        return proof.getInode() == handle.getInode()
                && (proof.getReadable() || !handle.getReadable())
                && (proof.getWritable() || !handle.getWritable());
    }
}
