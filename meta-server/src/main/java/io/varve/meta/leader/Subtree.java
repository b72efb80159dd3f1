package io.varve.meta.leader;

import com.google.common.collect.Sets;
import com.google.protobuf.ByteString;
import io.varve.meta.namespace.Questions;
import io.varve.meta.namespace.Reach;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Requests;
import io.varve.protocol.meta.XattrNames;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.ListDirectory;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MetaRequest.OpCase;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.Name;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Holds a confined host to its subtree. Paths are the same there as everywhere: each directory above the subtree can only
 * be looked at, and shows only the name that leads to it.
 */
record Subtree(MetaState state, long top) {
    /** Any other request that names no inode is about the whole cluster. */
    private static final Set<OpCase> WITHOUT_INODE = EnumSet.of(
            OpCase.PROBE,
            OpCase.ATTACH,
            OpCase.RENEW,
            OpCase.DETACH,
            OpCase.STATUS,
            OpCase.SPACE,
            OpCase.ALLOCATE,
            OpCase.SEAL,
            OpCase.COMMIT,
            OpCase.TRUST,
            OpCase.EMPTY_TRASH);

    private static final Set<OpCase> ABOVE =
            EnumSet.of(OpCase.GET_ATTRIBUTES, OpCase.LIST, OpCase.SPACE, OpCase.CHECK_ACCESS, OpCase.LIST_TRASH);
    /** What a kernel asks for before it lets anyone through a directory. */
    private static final Set<ByteString> XATTRS_ABOVE =
            Sets.union(Set.copyOf(XattrNames.ACLS), Set.of(XattrNames.SELINUX_LABEL));

    private static final ByteString DOT_DOT = ByteString.copyFromUtf8("..");

    void check(MetaRequest request, SignedHandles signatures, Caller caller) throws FsException {
        List<Handle> handles = Requests.handles(request);
        // A daemon would run a standing mirror with a node's rights, into any path.
        MirrorStep step = request.getMirror().getStep();
        boolean standing = step.hasStand() || step.hasStop() || step.hasReport();
        if (standing || (handles.isEmpty() && !WITHOUT_INODE.contains(request.getOpCase()))) {
            throw outside();
        }
        boolean squashed = request.hasCaller() && request.getCaller().getUid() != caller.getUid();
        List<Handle> shown = Stream.concat(handles.stream(), request.getRenewedHandlesList().stream())
                .toList();
        for (Handle handle : handles) {
            long id = handle.getInode();
            if (Reach.isWithin(state, id, top) || signatures.holdsOpen(id, shown) || isRemoved(id)) {
                signatures.check(handle, request.getRenewedHandlesList(), caller);
                // The host's users share its cache, and its kernel lets root through any directory that is in it.
                if (squashed
                        && !request.hasGetAttributes()
                        && !signatures.holdsOpen(id, shown)
                        && !Reach.couldObtain(state, caller, handle, top, true)) {
                    throw FsException.of(Code.EACCES, "Permission denied.");
                }
            } else if (!isAllowedAbove(request, Reach.stepTowards(state, id, top))) {
                throw outside();
            }
        }
    }

    /** What is in the trash has no handle to check, so the request itself names the subtree. */
    void confineTrash(MetaRequest.Builder request) {
        switch (request.getOpCase()) {
            case LIST_TRASH -> request.getListTrashBuilder().setWithin(top);
            case RESTORE_TRASH -> request.getRestoreTrashBuilder().setWithin(top);
            case EMPTY_TRASH -> request.getEmptyTrashBuilder().setWithin(top);
            default -> {}
        }
    }

    /** The listing of a directory above the subtree; null for any other request. */
    MetaReply.@Nullable Builder listAbove(MetaRequest request) throws FsException {
        ListDirectory list = request.getList();
        ByteString step =
                request.hasList() ? Reach.stepTowards(state, list.getDirectory().getInode(), top) : null;
        if (step == null) {
            return null;
        }
        MetaRequest lookup = request.toBuilder()
                .setLookup(Name.newBuilder().setInode(list.getDirectory()).setName(step))
                .build();
        MetaReply.Builder found =
                Questions.answer(state, list.getDirectory(), lookup, (copies, extents) -> Layout.newBuilder());
        MetaReply.Builder page = MetaReply.newBuilder()
                .addInodes(found.getInodes(found.getInodesCount() - 1))
                .setLastPage(true);
        if (ByteString.unsignedLexicographicalComparator().compare(list.getAfter(), step) < 0) {
            page.addAllBindings(found.getBindingsList());
            if (list.getWithAttributes()) {
                page.addInodes(found.getInodes(0));
            }
        }
        return page;
    }

    /** A removed inode has no path to check, so its signature decides. */
    private boolean isRemoved(long id) {
        Inode inode = InodeNumbers.snapshotOf(id) == 0 ? state.inodes.find(id) : null;
        return inode != null && inode.getLinks() == 0;
    }

    private static boolean isAllowedAbove(MetaRequest request, @Nullable ByteString step) {
        ByteString name = request.getLookup().getName();
        return step != null
                && (ABOVE.contains(request.getOpCase())
                        || name.equals(step)
                        || name.equals(DOT_DOT)
                        || XATTRS_ABOVE.contains(request.getGetXattr().getName()));
    }

    private static FsException outside() {
        return FsException.of(Code.EACCES, "That lies outside the subtree to which this host is confined.");
    }
}
