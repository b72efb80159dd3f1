package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.SnapshotChange;
import java.util.EnumSet;
import java.util.Objects;
import java.util.Set;

/**
 * Shows a mirror's target as its last whole round. The directory keeps its own inode number, so that a mount of it or a
 * process in it follows the rounds; all below it are numbered as in the snapshot.
 */
public final class MirrorView {
    private static final Set<MetaRequest.OpCase> FROM_SNAPSHOT = EnumSet.of(
            MetaRequest.OpCase.LOOKUP,
            MetaRequest.OpCase.LIST,
            MetaRequest.OpCase.GET_XATTR,
            MetaRequest.OpCase.LIST_XATTRS,
            MetaRequest.OpCase.CHECK_ACCESS);

    private MirrorView() {}

    /** The inode that a question is to be answered about: for a target, the top of its shown snapshot. */
    static Handle redirect(MetaState state, Handle subject, MetaRequest request) throws FsException {
        long id = subject.getInode();
        if (!state.mirrors.hasReadOnly() || !FROM_SNAPSHOT.contains(request.getOpCase())) {
            return subject;
        }
        Inode inode = state.inodes.find(id);
        MirrorTarget target = inode != null && Modes.isDirectory(inode.getMode()) ? MirrorGuard.above(state, id) : null;
        if (target == null || MirrorGuard.isRound(target, request.getCaller())) {
            return subject;
        }
        if (request.getCaller().getMirrorRound() != 0) {
            throw MirrorGuard.overtaken();
        }
        if (target.getDirectory() != id) {
            throw FsException.of(Code.ESTALE, "The directory has become part of a mirror's target; look it up again.");
        }
        ByteString name = request.getLookup().getName();
        return name.equals(Questions.DOT_DOT) || name.equals(InodeNumbers.SNAPSHOT_LIST_NAME)
                ? subject
                : Handle.newBuilder().setInode(top(target)).build();
    }

    /**
     * A directory keeps its snapshots when one above it becomes a target, and a round cannot remove it while it has them.
     * So they can be deleted through the directory as it is shown.
     */
    public static SnapshotChange inLiveTree(MetaState state, SnapshotChange change) {
        long id = change.getDirectory().getInode();
        Snapshot through = state.snapshots.find(InodeNumbers.snapshotOf(id));
        MirrorTarget target = through == null ? null : state.mirrors.readOnly(through.getDirectory());
        return target == null
                        || InodeNumbers.live(id) == target.getDirectory()
                        || !change.getNewName().isEmpty()
                ? change
                : change.toBuilder()
                        .setDirectory(Handle.newBuilder().setInode(InodeNumbers.live(id)))
                        .build();
    }

    /** Gives each target in a reply the attributes that it has in its shown snapshot. */
    public static MetaReply.Builder present(MetaState state, MetaRequest request, MetaReply.Builder reply) {
        if (!state.mirrors.hasReadOnly() || request.getCaller().getMirrorRound() != 0) {
            return reply;
        }
        for (int i = 0; i < reply.getInodesCount(); i++) {
            long seen = reply.getInodes(i).getHandle().getInode();
            long id = InodeNumbers.live(seen);
            MirrorTarget target = state.mirrors.readOnly(id);
            if (target != null && (seen == id || seen == top(target))) {
                Attributes shown =
                        Replies.attributes(id, state.past(shown(state, target)).existing(id));
                reply.setInodes(
                        i, shown.toBuilder().setParent(state.inodes.existing(id).getParent()));
            }
        }
        return reply;
    }

    /** How far a watcher of the directory may read the feed. It hears of a round's changes once they can be seen. */
    public static long lastCursor(MetaState state, long directory) {
        MirrorTarget target = state.mirrors.readOnly(directory);
        return target != null && target.getUnfinished()
                ? Math.max(state.feed.first(), target.getWholeCursor())
                : state.feed.last();
    }

    private static Snapshot shown(MetaState state, MirrorTarget target) {
        return Objects.requireNonNull(state.snapshots.find(target.getShownNumber()));
    }

    private static long top(MirrorTarget target) {
        return InodeNumbers.inSnapshot(target.getShownNumber(), target.getDirectory());
    }
}
