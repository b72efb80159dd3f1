package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.InodeView;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.SnapshotTable;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.util.NavigableMap;
import org.jspecify.annotations.Nullable;

/** Resolves the virtual {@code .snapshot} directory, and the inode numbers of what lies below it. */
final class SnapshotPaths {
    private SnapshotPaths() {}

    static boolean leadsToSnapshots(MetaState state, long directory, ByteString name) {
        return name.equals(InodeNumbers.SNAPSHOT_LIST_NAME)
                && !state.snapshots.of(directory).isEmpty();
    }

    /** Where the inode is to be read. */
    static InodeView view(MetaState state, Handle handle) throws FsException {
        int number = InodeNumbers.snapshotOf(handle.getInode());
        Snapshot snapshot = state.snapshots.find(number);
        // The number may have passed to a snapshot of another directory.
        if (number != 0
                && (snapshot == null
                        || !Links.isShownBy(
                                state.past(snapshot),
                                snapshot,
                                InodeNumbers.live(handle.getInode()),
                                state.snapshots.knownToBeShown()))) {
            throw FsException.of(Code.ESTALE, "The snapshot no longer exists.");
        }
        return snapshot == null ? state.inodes : state.past(snapshot);
    }

    /** Answers what cannot be read from a view, and returns null for the rest. */
    static MetaReply.@Nullable Builder answer(MetaState state, Handle subject, MetaRequest request) throws FsException {
        long id = subject.getInode();
        ByteString name = request.getLookup().getName();
        Snapshot snapshot = state.snapshots.find(InodeNumbers.snapshotOf(id));
        if (InodeNumbers.isSnapshotList(id)) {
            return aboutList(state, id, request);
        }
        if (snapshot != null && request.getOpen().getWrite()) {
            throw SnapshotTable.readOnly();
        }
        if (snapshot != null && name.equals(Questions.DOT_DOT) && InodeNumbers.live(id) == snapshot.getDirectory()) {
            return MetaReply.newBuilder().addInodes(listAttributes(state, snapshot.getDirectory()));
        }
        if (leadsToSnapshots(state, id, name)) {
            DirectoryName entry = DirectoryName.find(state.inodes, request.getLookup(), request.getCaller());
            Attributes list = listAttributes(state, id);
            return MetaReply.newBuilder()
                    .addInodes(list)
                    .addBindings(entry.boundTo(list.getHandle().getInode()));
        }
        return null;
    }

    /** Gives everything in a reply the snapshot's number. */
    static MetaReply.Builder seenThrough(int snapshot, MetaReply.Builder reply) {
        if (snapshot == 0) {
            return reply;
        }
        for (Attributes.Builder inode : reply.getInodesBuilderList()) {
            inode.setReadOnly(true)
                    .getHandleBuilder()
                    .setInode(
                            InodeNumbers.inSnapshot(snapshot, inode.getHandle().getInode()));
            inode.setParent(inode.getParent() == 0 ? 0 : InodeNumbers.inSnapshot(snapshot, inode.getParent()));
        }
        for (Binding.Builder binding : reply.getBindingsBuilderList()) {
            binding.setInode(binding.getInode() == 0 ? 0 : InodeNumbers.inSnapshot(snapshot, binding.getInode()));
        }
        return reply;
    }

    private static MetaReply.Builder aboutList(MetaState state, long id, MetaRequest request) throws FsException {
        long directoryId = InodeNumbers.live(id);
        Inode directory = DirectoryName.requireDirectory(state.inodes, directoryId);
        NavigableMap<ByteString, Snapshot> snapshots = state.snapshots.of(directoryId);
        MetaReply.Builder reply = MetaReply.newBuilder();
        switch (request.getOpCase()) {
            case GET_ATTRIBUTES -> reply.addInodes(listAttributes(state, directoryId));
            case LOOKUP -> {
                Permissions.require(directory, request.getCaller(), Permissions.EXECUTE);
                ByteString name = request.getLookup().getName();
                Snapshot snapshot = snapshots.get(name);
                if (name.equals(Questions.DOT_DOT)) {
                    return Replies.about(directoryId, directory);
                } else if (snapshot == null) {
                    reply.addBindings(Binding.newBuilder().setDirectory(id).setName(name));
                } else {
                    addEntry(state, reply, id, snapshot);
                }
            }
            case LIST -> {
                Permissions.require(directory, request.getCaller(), Permissions.READ | Permissions.EXECUTE);
                reply.addInodes(listAttributes(state, directoryId)).setLastPage(true);
                snapshots
                        .tailMap(request.getList().getAfter(), false)
                        .values()
                        .forEach(snapshot -> addEntry(state, reply, id, snapshot));
            }
            case CHECK_ACCESS -> {
                return Questions.access(directory, request.getCheckAccess().getInode(), request);
            }
            case GET_XATTR, LIST_XATTRS -> {}
            default -> throw FsException.of(Code.EISDIR, "That is a list of snapshots; name one of them.");
        }
        return reply;
    }

    private static void addEntry(MetaState state, MetaReply.Builder reply, long listId, Snapshot snapshot) {
        long top = InodeNumbers.inSnapshot(snapshot.getNumber(), snapshot.getDirectory());
        reply.addInodes(Replies.attributes(top, state.past(snapshot).existing(top)).toBuilder()
                        .setReadOnly(true)
                        .setParent(listId))
                .addBindings(Binding.newBuilder()
                        .setDirectory(listId)
                        .setName(snapshot.getName())
                        .setInode(top)
                        .setType(Modes.DIRECTORY));
    }

    /** The mode allows everyone, since the server checks the real permissions and ACL of the directory. */
    private static Attributes listAttributes(MetaState state, long directory) {
        int count = state.snapshots.of(directory).size();
        return Replies.attributes(
                        InodeNumbers.inSnapshot(InodeNumbers.SNAPSHOT_LIST, directory),
                        state.inodes.existing(directory))
                .toBuilder()
                .setMode(Modes.DIRECTORY | 0555)
                .setLinks(2 + count)
                .setSize(count)
                .setParent(directory)
                .setHasXattrs(false)
                .setReadOnly(true)
                .build();
    }
}
