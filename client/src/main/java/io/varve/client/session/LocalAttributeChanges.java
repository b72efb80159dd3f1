package io.varve.client.session;

import io.varve.client.session.DelegatedInodes.Directory;
import io.varve.client.session.Predictions.Prediction;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import java.util.List;
import java.util.Objects;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** As {@link LocalNameChanges}, for the mode, owner and times of a new file or a delegated directory. */
final class LocalAttributeChanges {
    private final MetaSession session;
    private final MetaCache cache;
    private final ChangeQueue queue;
    private final DelegatedInodes delegated;
    private final boolean writeback;

    LocalAttributeChanges(MetaSession session, ChangeQueue queue, DelegatedInodes delegated, boolean writeback) {
        this.session = session;
        this.queue = queue;
        this.delegated = delegated;
        this.writeback = writeback;
        cache = session.cache();
    }

    boolean canTake(MetaRequest asked) {
        MetaRequest request = asChangeOfMode(asked);
        SetAttributes change = request.getSetAttributes();
        long id = change.getInode().getInode();
        Attributes inode = cache.committed(id);
        if (inode == null
                || !(delegated.newFile(id) != null
                        || (writeback && delegated.directory(id) != null && !inode.getHasXattrs()))) {
            return false;
        }
        Caller caller = request.getCaller();
        boolean isOwner = caller.getUid() == inode.getUid();
        int gid = change.hasGid() ? change.getGid() : inode.getGid();
        boolean mayChown = Capability.CHOWN.isHeldBy(caller)
                || (isOwner
                        && (!change.hasUid() || change.getUid() == inode.getUid())
                        && (gid == inode.getGid() || gid == caller.getGid()));
        return (isOwner || Capability.FOWNER.isHeldBy(caller))
                && (mayChown || !(change.hasUid() || change.hasGid()))
                && !(change.hasMode() && (Modes.isSymlink(inode.getMode()) || (change.getMode() & Modes.SET_ID) != 0))
                && !change.hasSize()
                && !Requests.setsTerms(request);
    }

    @Nullable
    Answer take(MetaRequest asked) {
        MetaRequest request = asChangeOfMode(asked);
        if (!canTake(request)) {
            return null;
        }
        SetAttributes change = request.getSetAttributes();
        long id = change.getInode().getInode();
        NewFile file = delegated.newFile(id);
        Directory directory = delegated.directory(id);
        Attributes inode = cache.committed(id);
        // The lease can run out at any moment.
        if (inode == null || (file == null && directory == null)) {
            return null;
        }
        long now = QueuedChange.timeAfter(session.environment, inode);
        Prediction prediction = cache.predictions.begin(id);
        prediction.affectsLookups = true;
        prediction.ctimeNanos = now;
        if (change.hasMode()) {
            prediction.mode = (inode.getMode() & Modes.TYPE) | (change.getMode() & Modes.PERMISSIONS);
        }
        if (change.hasUid()) {
            prediction.uid = change.getUid();
        }
        if (change.hasGid()) {
            prediction.gid = change.getGid();
        }
        if (change.getAtimeNow() || change.hasAtimeNanos()) {
            prediction.atimeNanos = change.getAtimeNow() ? now : change.getAtimeNanos();
        }
        if (change.getMtimeNow() || change.hasMtimeNanos()) {
            prediction.mtimeNanos = change.getMtimeNow() ? now : change.getMtimeNanos();
        }
        long sessionId =
                file != null ? file.session : Objects.requireNonNull(directory).session();
        QueuedChange queued = new QueuedChange(
                sessionId, List.of(id), file, QueuedChange.wire(request, now).build());
        if (file != null) {
            file.add(queued);
        } else {
            queue.add(queued, List.of(id));
        }
        if (directory != null && (change.hasMode() || change.hasUid() || change.hasGid())) {
            directory.callers().clear();
        }
        return cache.answer(MetaReply.newBuilder(), id, 0, sessionId);
    }

    /** cp -p sets a file's mode by giving it an ACL that says no more than a mode does. Other requests stay as they are. */
    private MetaRequest asChangeOfMode(MetaRequest request) {
        SetXattr xattr = request.getSetXattr();
        Handle handle = xattr.getName().getInode();
        OptionalInt bits = xattr.getName().getName().equals(XattrNames.ACCESS_ACL)
                ? PlainAcls.modeBits(xattr.getValue())
                : OptionalInt.empty();
        Attributes inode = bits.isEmpty() ? null : cache.committed(handle.getInode());
        return inode == null || inode.getHasXattrs() || xattr.getMustCreate() || xattr.getMustReplace()
                ? request
                : request.toBuilder()
                        .setSetAttributes(SetAttributes.newBuilder()
                                .setInode(handle)
                                .setMode((inode.getMode() & Modes.PERMISSIONS & ~0777) | bits.getAsInt()))
                        .build();
    }
}
