package io.varve.meta.namespace;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import com.google.protobuf.ByteString;
import io.varve.meta.state.Ancestor;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.SnapshotTable;
import io.varve.meta.store.PagedMap;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.TreePosition;
import io.varve.protocol.wire.TreeProgress;
import io.varve.protocol.wire.TreeStep;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;

/**
 * Chooses the next names to remove from a tree, in the order of {@code rm -r} and with its checks. It only reads, and only the leader
 * runs it: the log holds the names that it chose.
 */
public final class TreeRemovalPlanner {
    /** Bounds a step's log entry, and the time for which it keeps other calls waiting. */
    private static final int MAX_NAMES = 256;
    /** A removal costs more the deeper it is, so at this depth a step takes half as many names. */
    private static final int DEPTH_THAT_COSTS_A_NAME = 256;

    private static final int MAX_PATH_BYTES = 4096;
    private static final int LIST_AND_SEARCH = Permissions.READ | Permissions.EXECUTE;
    private static final ByteString SLASH = ByteString.copyFromUtf8("/");

    private final Context context;
    private final InodeTable inodes;
    private final RemoveTree request;
    private final long topsParent;
    private final BiConsumer<Name, FsException> onRefusal;
    private final TreeStep.Builder step = TreeStep.newBuilder();
    private final TreeProgress.Builder progress = step.getProgressBuilder();
    /** The directory of each planned removal. */
    private final Multiset<Long> planned = HashMultiset.create();

    private int namesLeft;
    /** The walk is in this directory, after this name. It has ended when it is back in the top's parent. */
    private long directory;

    private ByteString after = ByteString.EMPTY;
    private int depth;

    private TreeRemovalPlanner(Context context, RemoveTree request, BiConsumer<Name, FsException> onRefusal) {
        this.context = context;
        this.request = request;
        this.onRefusal = onRefusal;
        inodes = context.inodes();
        topsParent = request.getTop().getInode().getInode();
        directory = topsParent;
        namesLeft = request.getMostNames() > 0 ? Math.min(MAX_NAMES, request.getMostNames()) : MAX_NAMES;
    }

    public static TreeStep plan(
            MetaState state, Caller caller, RemoveTree request, BiConsumer<Name, FsException> onRefusal) {
        return new TreeRemovalPlanner(new Context(state, caller, 0, 0, false), request, onRefusal).plan();
    }

    private TreeStep plan() {
        try {
            begin();
        } catch (FsException e) {
            if (e.code() != Code.ESTALE) {
                refuse(request.getTop().getName(), e);
            }
        }
        while (directory != topsParent && namesLeft > 0) {
            advance();
        }
        if (directory != topsParent) {
            progress.getNextBuilder().setDirectory(directory).setAfter(after);
        }
        return step.build();
    }

    private void begin() throws FsException {
        DirectoryName top = DirectoryName.find(inodes, request.getTop(), context.caller());
        if (top.id() == 0 && SnapshotPaths.leadsToSnapshots(context.state(), topsParent, top.name())) {
            throw SnapshotTable.readOnly();
        }
        if (top.id() == 0 || (request.getTopDirectory() != 0 && request.getTopDirectory() != top.id())) {
            return;
        }
        if (Modes.isDirectory(top.requirePresent().getMode())) {
            progress.setTopDirectory(top.id());
        }
        for (Ancestor above = inodes.ancestor(topsParent);
                above != null && above.id() > Limits.SYSTEM_ROOT_INODE;
                above = above.parent()) {
            depth++;
        }
        if (!request.hasFrom()) {
            visit(top.name(), top.id());
        } else if (!resume(top.id(), request.getFrom())) {
            progress.setLeftFilled(top.name());
        }
    }

    /** The position comes from the client, so it counts only if the caller could walk there from the top now. */
    private boolean resume(long top, TreePosition from) {
        Inode start = inodes.find(from.getDirectory());
        Ancestor at = start != null && Modes.isDirectory(start.getMode()) ? inodes.ancestor(from.getDirectory()) : null;
        for (int levels = 1; at != null; levels++) {
            Inode gate = at.gate();
            if (gate != null && !Permissions.allows(gate, context.caller(), LIST_AND_SEARCH)) {
                return false;
            }
            if (at.id() == top) {
                directory = from.getDirectory();
                after = from.getAfter();
                depth += levels;
                return true;
            }
            at = at.parent();
        }
        return false;
    }

    /** Visits the next entries as far as the first directory, or leaves a directory that has no more. */
    private void advance() {
        List<Binding> entries = new ArrayList<>();
        int most = Math.max(1, namesLeft / costOfName());
        PagedMap.scan(
                inodes, inodes.existing(directory).getContent(), PagedMap.successor(after.toByteArray()), entry -> {
                    Binding binding = DirectoryName.binding(directory, entry);
                    entries.add(binding);
                    return entries.size() < most && !Modes.isDirectory(binding.getType());
                });
        if (entries.isEmpty()) {
            leave();
        }
        entries.forEach(entry -> visit(entry.getName(), entry.getInode()));
    }

    private void visit(ByteString name, long id) {
        after = name;
        namesLeft -= costOfName();
        Inode inode = inodes.existing(id);
        try {
            if (!Modes.isDirectory(inode.getMode()) || inode.getSize() == 0) {
                // An empty directory can be removed by someone who may not list it.
                NameChanges.remove(context, TreeRemoval.removal(directory, name, inode));
                add(name, id, false);
            } else {
                enter(name, id, inode);
            }
        } catch (FsException e) {
            refuse(name, e);
        }
    }

    private void enter(ByteString name, long id, Inode inode) throws FsException {
        // It could not be removed, so nothing in it is.
        SnapshotChanges.requireNone(context.state(), id);
        if (request.getUnlock()
                && (inode.getMode() & TreeRemoval.OWNER_ALL) != TreeRemoval.OWNER_ALL
                && Permissions.actsAsOwner(inode, context.caller())) {
            add(name, id, true);
            // What is in it must be checked against the new mode.
            namesLeft = 0;
        } else {
            Permissions.require(inode, context.caller(), LIST_AND_SEARCH);
        }
        directory = id;
        after = ByteString.EMPTY;
        depth++;
    }

    private void leave() {
        long id = directory;
        Inode inode = inodes.existing(id);
        directory = inode.getParent();
        after = inode.getName();
        depth--;
        namesLeft -= costOfName();
        try {
            Permissions.requireRemovable(inodes.existing(directory), inode, context.caller());
            if (inode.getSize() == planned.count(id)) {
                add(after, id, false);
            } else if (progress.getLeftFilled().isEmpty()) {
                progress.setLeftFilled(pathOf(after));
            }
        } catch (FsException e) {
            refuse(after, e);
        }
    }

    private void add(ByteString name, long id, boolean unlock) {
        step.addChangesBuilder()
                .setDirectory(directory)
                .setName(name)
                .setInode(id)
                .setUnlock(unlock);
        planned.add(directory, unlock ? 0 : 1);
    }

    private void refuse(ByteString name, FsException reason) {
        if (!progress.hasRefusal()) {
            progress.setRefusal(reason.failure()).setRefusedPath(pathOf(name));
        }
        progress.setRefused(progress.getRefused() + 1);
        onRefusal.accept(TreeRemoval.name(directory, name), reason);
    }

    private int costOfName() {
        return 1 + depth / DEPTH_THAT_COSTS_A_NAME;
    }

    /** From the top's parent. A very long path keeps only its end. */
    private ByteString pathOf(ByteString name) {
        ByteString path = name.substring(0, Math.min(name.size(), MAX_PATH_BYTES));
        for (long id = directory; id != topsParent; id = inodes.existing(id).getParent()) {
            if (path.size() > MAX_PATH_BYTES) {
                return ByteString.copyFromUtf8(".../").concat(path);
            }
            path = inodes.existing(id).getName().concat(SLASH).concat(path);
        }
        return path;
    }
}
