package io.varve.meta.namespace;

import com.google.common.collect.Lists;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.TrashTable;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.TrashEntry;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.TrashItem;
import io.varve.protocol.wire.TrashPage;
import io.varve.protocol.wire.TrashPosition;
import io.varve.protocol.wire.TrashQuery;
import java.security.MessageDigest;

/** The calls that only read the trash. */
public final class TrashQuestions {
    private static final int ENTRIES_PER_PAGE = 1024;
    private static final int BYTES_PER_PAGE = 512 << 10;

    private TrashQuestions() {}

    public static MetaReply.Builder time(MetaState state, Handle directory) throws FsException {
        DirectoryName.requireDirectory(state.inodes, directory.getInode());
        return MetaReply.newBuilder().setTrashTime(Trashing.timeIn(state, directory.getInode()));
    }

    /** A page ends after a bounded amount of work, so it can be empty without being the last. */
    public static MetaReply.Builder list(MetaState state, Caller caller, TrashQuery query) throws FsException {
        TrashAccess access = TrashAccess.of(state.inodes, caller, query.getPath(), query.getWithin());
        if (query.hasFrom()
                && !MessageDigest.isEqual(
                        signature(state, query.getFrom()),
                        query.getFrom().getSignature().toByteArray())) {
            throw FsException.of(Code.EINVAL, "The position in the trash is not one that the cluster gave out.");
        }
        TrashPage.Builder page = TrashPage.newBuilder();
        TrashPosition.Builder next = query.getFrom().toBuilder();
        TrashEntry passed = state.trash.find(next.getPassed());
        int[] entries = {0};
        int[] bytes = {0};
        boolean complete = state.trash.scan(
                access.path(),
                query.getExact(),
                passed == null ? next.getShown().toByteArray() : TrashTable.pathKey(passed),
                entry -> {
                    if (access.isVisible(entry)
                            && (!query.getExact()
                                    || entry.getPathCount() == access.path().size())) {
                        page.addItems(describe(state, entry).setMayTake(access.mayTake(entry)));
                        next.clearPassed().setShown(ByteString.copyFrom(TrashTable.pathKey(entry)));
                    } else {
                        next.setPassed(entry.getId());
                    }
                    bytes[0] += entry.getSerializedSize();
                    return ++entries[0] < ENTRIES_PER_PAGE && bytes[0] < BYTES_PER_PAGE;
                });
        next.setSignature(ByteString.copyFrom(signature(state, next.build())));
        return MetaReply.newBuilder().setTrashPage(complete ? page : page.setNext(next));
    }

    private static byte[] signature(MetaState state, TrashPosition position) {
        return Hashing.hmacSha256(
                        state.secret.concat(ByteString.copyFromUtf8("trash")).toByteArray())
                .hashBytes(position.toBuilder().clearSignature().build().toByteArray())
                .asBytes();
    }

    private static TrashItem.Builder describe(MetaState state, TrashEntry entry) {
        Inode inode = state.inodes.existing(entry.getInode());
        return TrashItem.newBuilder()
                .setId(entry.getId())
                .setPath(PathBytes.fromTheBottom(Lists.reverse(TrashTable.names(entry))))
                .setHasGap(Trashing.hasGap(entry))
                .setInode(entry.getInode())
                .setMode(inode.getMode())
                .setSize(inode.getSize())
                .setDirectory(TrashTable.lastStep(entry).getDirectory())
                .setUid(entry.getUid())
                .setRemoval(entry.getRemoval())
                .setReplaced(entry.getReplaced())
                .setRemovedNanos(entry.getRemovedNanos())
                .setExpiresNanos(entry.getExpiresNanos());
    }
}
