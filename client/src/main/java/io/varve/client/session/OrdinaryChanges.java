package io.varve.client.session;

import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Rename;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The changes that are not deferred and are under way. Nothing that one may affect is deferred until it has ended. The
 * cache's monitor guards it.
 */
final class OrdinaryChanges {
    private final MetaCache cache;
    private final DelegatedInodes delegated;
    private final Set<Change> underWay = new LinkedHashSet<>();

    static final class Change {
        /** Null for any. */
        final @Nullable List<Long> inodes;

        /** The delegations in its reply may have been returned, or their terms changed, since they were granted. */
        boolean outdated;

        Change(@Nullable List<Long> inodes) {
            this.inodes = inodes;
        }

        boolean overlaps(@Nullable List<Long> others) {
            return inodes == null || others == null || others.stream().anyMatch(inodes::contains);
        }
    }

    OrdinaryChanges(MetaCache cache, DelegatedInodes delegated) {
        this.cache = cache;
        this.delegated = delegated;
    }

    Change begin(MetaRequest.Builder request) {
        Change change = new Change(affectedBy(request));
        stopRelyingOn(change, request);
        underWay.add(change);
        return change;
    }

    /** A delegation that came while it was under way may have the terms from before it. */
    void end(Change change, MetaRequest.Builder request) {
        underWay.remove(change);
        stopRelyingOn(change, request);
    }

    boolean overlap(MetaRequest.Builder request) {
        if (underWay.isEmpty()) {
            return false;
        }
        List<Long> affected = affectedBy(request);
        return underWay.stream().anyMatch(change -> change.overlaps(affected));
    }

    void outdateAll() {
        underWay.forEach(change -> change.outdated = true);
    }

    /** The inodes that a change may affect, or null if that may be any. */
    private @Nullable List<Long> affectedBy(MetaRequest.Builder request) {
        List<Long> inodes = new ArrayList<>();
        Requests.handles(request).forEach(handle -> inodes.add(handle.getInode()));
        switch (request.getOpCase()) {
            case REMOVE, RENAME, PUT -> {
                for (Name name : Requests.changedNames(request)) {
                    Long bound = cache.binding(name.getInode().getInode(), name.getName());
                    if (bound == null) {
                        return null;
                    }
                    // The terms of every delegation below it may change.
                    if (request.hasRename() && movesDirectory(request.getRename(), bound)) {
                        return null;
                    }
                    if (bound != MetaCache.ABSENT) {
                        inodes.add(bound);
                    }
                }
            }
            case COMMIT -> inodes.add(request.getCommit().getFile().getInode());
            case MAKE, LINK, SET_ATTRIBUTES, SET_XATTR, ACQUIRE_WRITE, FALLOCATE, CLONE, LOCK, RECOVER_LEASE -> {}
            default -> {
                return null;
            }
        }
        return Requests.setsTerms(request) ? null : inodes;
    }

    private boolean movesDirectory(Rename rename, long bound) {
        Attributes inode = cache.committed(bound);
        return rename.getFrom().getInode().getInode()
                        != rename.getTo().getInode().getInode()
                && bound != MetaCache.ABSENT
                && (inode == null || Modes.isDirectory(inode.getMode()));
    }

    /** A change to a directory itself may alter who may use it, and what new files inherit. */
    private void stopRelyingOn(Change change, MetaRequest.Builder request) {
        if (change.inodes == null) {
            delegated.forgetAll();
        } else {
            change.inodes.forEach(delegated::disownFile);
        }
        if (change.inodes == null || request.hasSetAttributes() || request.hasSetXattr()) {
            Requests.handles(request).forEach(handle -> delegated.forgetDirectory(handle.getInode()));
            underWay.forEach(other -> other.outdated |= other.overlaps(change.inodes));
        }
    }
}
