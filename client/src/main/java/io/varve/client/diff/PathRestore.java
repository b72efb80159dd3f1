package io.varve.client.diff;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.UpdateProgress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Puts one path of a live tree back as a snapshot shows it, with the directories above it that are missing. */
public final class PathRestore {
    private final AsyncFs fs;
    private final UpdateListener listener;

    /**
     * The inodes on the way from a directory down a path, as far as the path exists. No symlink is followed.
     *
     * @param inodes the directory's comes first
     */
    public record Trail(ClusterPath path, List<Stat> inodes) {
        public boolean isWhole() {
            return inodes.size() > path.names().size();
        }

        public Stat last() {
            return Iterables.getLast(inodes);
        }
    }

    public PathRestore(AsyncFs fs, UpdateListener listener) {
        this.fs = fs;
        this.listener = listener;
    }

    /**
     * @param wanted a whole trail in the snapshot
     * @param live the same path in the live tree, as far as it exists, through directories only
     * @param saved what the path names in a snapshot that has just been taken, or null if it is absent there
     * @param shownAs what messages call the directory that the trails start from
     */
    public CompletableFuture<Void> run(
            Waiter waiter, Trail wanted, Trail live, @Nullable Stat saved, ClusterPath shownAs) {
        List<ByteString> names = wanted.path().names();
        boolean same = saved != null
                && live.isWhole()
                && InodeNumbers.live(saved.inode())
                        == InodeNumbers.live(wanted.last().inode());
        ClusterPath path = shownAs.resolve(wanted.path());
        if (live.isWhole()
                ? saved == null
                        || InodeNumbers.live(saved.inode()) != live.last().inode()
                : saved != null) {
            return CompletableFuture.failedFuture(FsException.of(
                    Code.EBUSY,
                    "%s: %s",
                    Quoting.of(path.toBytes()),
                    FileCopy.changedMeanwhile().getMessage()));
        }
        if (saved != null && same && saved.isDirectory()) {
            return TreeUpdate.cloning(fs, saved, wanted.last(), live.last(), listener)
                    .shownAs(path)
                    .run(waiter);
        }
        // The first directory on the way that is missing, or else the path's last name.
        int first = Math.min(live.inodes().size(), names.size());
        return restore(waiter, wanted, first, live.inodes().get(first - 1), saved, shownAs);
    }

    /** Restores the inode at this depth of the trail: the last one whole, and any other as a directory that holds the next. */
    private CompletableFuture<Void> restore(
            Waiter waiter, Trail wanted, int depth, Stat parent, @Nullable Stat saved, ClusterPath shownAs) {
        List<ByteString> names = wanted.path().names();
        TreeDifference difference = new TreeDifference(fs, null, wanted.inodes().get(depth));
        Steps steps = new Steps(waiter, listener, shownAs.resolve(new ClusterPath(names.subList(0, depth))));
        Update update = new Update(waiter, fs, difference, fs, true, false, Share.ALL, listener, steps);
        TargetTree tree = new TargetTree(update, new ChangeSet(List.of()), Staging.none(update, parent));
        return difference.top(waiter).thenCompose(top -> {
            Node node = top.in(null, names.get(depth - 1));
            return steps.inTurn(List.of(() -> depth == names.size()
                    ? replace(update, tree, node, parent, saved)
                    : tree.newDirectory(node, parent)
                            .thenCompose(made -> restore(waiter, wanted, depth + 1, made, null, shownAs)
                                    .thenCompose(inside -> tree.finishNewDirectory(node, made)))));
        });
    }

    private static CompletableFuture<Void> replace(
            Update update, TargetTree tree, Node node, Stat parent, @Nullable Stat saved) {
        Steps steps = update.steps();
        if (saved != null && InodeNumbers.live(saved.inode()) == node.id()) {
            TreeDifference.Changed change = new TreeDifference.Changed(new Node(null, node.place, saved), node, true);
            return steps.run(node, () -> update.lookUp(parent, node.name()))
                    .thenCompose(file ->
                            new FileUpdates(update, tree, UpdateProgress.getDefaultInstance()).update(change, file, 0));
        }
        NewEntries entries = new NewEntries(update, tree, id -> false);
        return (saved == null
                        ? Async.done()
                        : steps.run(node, () -> update.remove(parent, node.name(), saved.isDirectory())))
                .thenCompose(free -> !node.stat().isDirectory()
                        ? entries.make(node, parent)
                        : tree.newDirectory(node, parent).thenCompose(made -> {
                            tree.setTop(node, made);
                            return steps.inTurn(List.of(
                                    () -> entries.fill(null, node, made),
                                    entries::makeLinks,
                                    tree::finish,
                                    () -> tree.finishNewDirectory(node, made)));
                        }));
    }
}
