package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.namespace.ComparedTree.HardLink;
import io.varve.meta.state.MetaState;
import io.varve.meta.store.Records;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ChangedName;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Difference;
import io.varve.protocol.wire.DifferencePage;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.ListDirectory;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Answers one page of what differs between two states of a tree, a directory or a file. It keeps nothing between pages. */
public final class Differences {
    private final MetaState state;
    private final Caller caller;
    private final Difference request;
    private final MetaReply.Builder reply = MetaReply.newBuilder();
    private final DifferencePage.Builder page = reply.getDifferenceBuilder();
    private final ComparedTree after;
    private final @Nullable ComparedTree before;

    private Differences(MetaState state, Caller caller, Difference request) throws FsException {
        this.state = state;
        this.caller = caller;
        this.request = request;
        after = tree(request.getAfter());
        before = request.getBefore().getInode() != 0 ? tree(request.getBefore()) : null;
        if (before != null && before.top != after.top) {
            throw FsException.of(Code.EINVAL, "A difference is between two states of one directory or file.");
        }
    }

    public static MetaReply.Builder answer(MetaState state, Caller caller, Difference request) throws FsException {
        Differences differences = new Differences(state, caller, request);
        switch (request.getKind()) {
            case INODES -> differences.inodes();
            case NAMES -> differences.names();
            case RANGES -> differences.ranges();
            case UNRECOGNIZED -> throw FsException.of(Code.MALFORMED, "This meta server does not know that request.");
        }
        return differences.reply;
    }

    private void inodes() throws FsException {
        after.placeTop();
        if (before != null) {
            DirectoryName.requireDirectory(after.past, after.top);
            requireReadable();
            new InodeDifference(before, after, page).fill(state.snapshots.changedInodes(), request.getFrom());
        }
    }

    private void names() throws FsException {
        Inode directory = DirectoryName.requireDirectory(after.past, after.top);
        requireReadable();
        ComparedTree newTree = tree(request.getAfterTop());
        ComparedTree oldTree = request.getBeforeTop().getInode() != 0 ? tree(request.getBeforeTop()) : null;
        if (newTree.past.epoch() != after.past.epoch()) {
            throw FsException.of(
                    Code.ESTALE, "The directory and the tree that is being compared are of different times.");
        }
        MapDifference entries = MapDifference.of(
                oldPages(),
                oldInode().getContent(),
                after.pagesNotIn(before),
                directory.getContent(),
                request.getFrom().getKey());
        Map<Long, Optional<HardLink>> originals = new HashMap<>();
        for (MapDifference.Change entry : entries.changes()) {
            long id = entry.young() == null
                    ? 0
                    : DirectoryName.binding(after.top, entry.young()).getInode();
            // More names of a file whose original is known cost little, however long finding that took.
            if (page.getNamesCount() > 0 && !originals.containsKey(id) && ComparedTree.areSpent(oldTree, newTree)) {
                page.getNextBuilder().setKey(entry.key());
                return;
            }
            ChangedName.Builder change = ChangedName.newBuilder();
            if (entry.old() != null) {
                change.setRemoved(DirectoryName.binding(after.top, entry.old()));
            }
            if (entry.young() != null) {
                Inode inode = after.past.existing(id);
                change.setAdded(after.add(id, inode, entry.key(), -1));
                HardLink original = inode.getOtherLinks().isEmpty()
                        ? null
                        : originals
                                .computeIfAbsent(id, none -> original(oldTree, newTree, id, inode))
                                .orElse(null);
                if (original != null
                        && (original.directory() != after.top
                                || !original.name().equals(entry.key()))) {
                    change.setOriginal(newTree.place(original, id, inode));
                }
            }
            page.addNames(change);
        }
        if (entries.next() != null) {
            page.getNextBuilder().setKey(entries.next());
        }
    }

    /**
     * The name of a file with several that the others are links to. A file that has not changed gains a name when a
     * directory is moved in, and may have another that has been in the tree all along.
     */
    private static Optional<HardLink> original(
            @Nullable ComparedTree oldTree, ComparedTree newTree, long id, Inode inode) {
        Inode old = oldTree == null ? null : oldTree.past.find(id);
        HardLink kept = oldTree == null || old == null || InodeDifference.differ(oldTree, old, newTree, inode)
                ? null
                : newTree.findLink(
                        inode,
                        ByteString.EMPTY,
                        link -> newTree.holds(link.directory()) && oldTree.holds(link.directory()));
        return Optional.ofNullable(kept != null ? kept : newTree.firstLinkInside(inode));
    }

    private void ranges() throws FsException {
        Inode file = OpenFiles.requireRegular(after.topInode());
        requireReadable();
        OpenFiles.requireRange(request.getFrom().getOffset(), 0);
        // With the same version, extents that differ have only been defragmented or repacked.
        if (before == null || oldInode().getVersion() != file.getVersion()) {
            RangeDifference.fill(
                    page,
                    oldPages(),
                    oldInode(),
                    after.pagesNotIn(before),
                    file,
                    request.getFrom().getOffset());
        }
    }

    private void requireReadable() throws FsException {
        if (!after.mayRead(after.topInode()) || (before != null && !before.mayRead(before.topInode()))) {
            throw FsException.of(Code.EACCES, "Permission denied.");
        }
    }

    private Inode oldInode() {
        return before == null ? Inode.getDefaultInstance() : before.topInode();
    }

    private Records oldPages() {
        return before == null ? after.past : before.pagesNotIn(after);
    }

    private ComparedTree tree(Handle top) throws FsException {
        // Of a mirror's target, the caller sees what a listing would show.
        MetaRequest listing = MetaRequest.newBuilder()
                .setCaller(caller)
                .setList(ListDirectory.newBuilder().setDirectory(top))
                .build();
        return new ComparedTree(state, MirrorView.redirect(state, top, listing), caller, reply);
    }
}
