package io.varve.client.diff;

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
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Puts one path of a live tree back as a snapshot shows it, with the directories above it that are missing. */
public final class PathRestore {
    private final AsyncFs fs;
    private final Trail wanted;
    private final Trail live;
    private final @Nullable Stat saved;
    private final ClusterPath shownAs;
    private final UpdateListener listener;
    private final SurvivingLinks survivors;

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
            return inodes.get(inodes.size() - 1);
        }

        /** The rest of it, from the directory at this depth. */
        public Trail from(int depth) {
            return new Trail(
                    new ClusterPath(path.names().subList(depth, path.names().size())),
                    inodes.subList(depth, inodes.size()));
        }
    }

    /**
     * The three trails are of one path.
     *
     * @param wanted a whole one in the snapshot
     * @param live in the live tree, where it is whole or ends at a directory
     * @param saved in a snapshot that has just been taken
     * @param shownAs what messages call the directory that they start from
     */
    public PathRestore(
            AsyncFs fs, Trail wanted, Trail live, Trail saved, ClusterPath shownAs, UpdateListener listener) {
        this.fs = fs;
        this.wanted = wanted;
        this.live = live;
        this.saved = saved.isWhole() ? saved.last() : null;
        this.shownAs = shownAs;
        this.listener = listener;
        Stat wantedTop = wanted.inodes().get(0);
        Stat liveTop = live.inodes().get(0);
        survivors = wanted.path().isRoot() || !isSame(wantedTop, liveTop)
                ? SurvivingLinks.NONE
                : new SurvivingLinks(new SurvivingLinks.Directory(saved.inodes().get(0), wantedTop, liveTop));
    }

    /** Whether they are states of one inode. */
    public static boolean isSame(Stat one, Stat other) {
        return InodeNumbers.live(one.inode()) == InodeNumbers.live(other.inode());
    }

    /** The waiter is one that {@link TreeUpdate#run} takes. */
    public CompletableFuture<Void> run(Waiter waiter) {
        ClusterPath path = shownAs.resolve(wanted.path());
        if (saved == null ? live.isWhole() : !live.isWhole() || !isSame(saved, live.last())) {
            return CompletableFuture.failedFuture(FsException.of(
                    Code.EBUSY,
                    "%s: %s",
                    Quoting.of(path.toBytes()),
                    FileCopy.changedMeanwhile().getMessage()));
        }
        if (saved != null && saved.isDirectory() && isSame(saved, wanted.last())) {
            return TreeUpdate.cloning(fs, saved, wanted.last(), live.last(), listener)
                    .shownAs(path)
                    .linkingTo(survivors)
                    .run(waiter);
        }
        // The first directory on the way that is missing, or else the path's last name.
        int first = Math.min(live.inodes().size(), wanted.path().names().size());
        return restore(waiter, first, live.inodes().get(first - 1));
    }

    /** Restores the inode at this depth of the trail: the last one whole, and any other as a directory that holds the next. */
    private CompletableFuture<Void> restore(Waiter waiter, int depth, Stat parent) {
        List<ByteString> names = wanted.path().names();
        TreeDifference difference = new TreeDifference(fs, null, wanted.inodes().get(depth));
        Steps steps = new Steps(waiter, listener, shownAs.resolve(new ClusterPath(names.subList(0, depth))));
        Update update = new Update(
                waiter,
                fs,
                difference,
                fs,
                true,
                false,
                Share.ALL,
                listener,
                steps,
                survivors,
                ConcurrentHashMap.newKeySet());
        TargetTree tree = new TargetTree(update, new ChangeSet(List.of()), Staging.none(update, parent));
        return difference.top(waiter).thenCompose(top -> {
            Node node = top.in(null, names.get(depth - 1));
            return steps.inTurn(List.of(() -> depth == names.size()
                    ? replace(update, tree, node, parent)
                    : tree.newDirectory(node, parent)
                            .thenCompose(made -> steps.run(node, () -> openUp(update, node, made))
                                    .thenCompose(open -> restore(waiter, depth + 1, open))
                                    .thenCompose(inside -> tree.finishNewDirectory(node, made)))));
        });
    }

    /** A run after this one has been killed would take the directory as it finds it, so it gets its owner and mode early. */
    private static CompletableFuture<Stat> openUp(Update update, Node node, Stat made) {
        return Update.ignoring(Code.EPERM, AttributeCopy.run(update, node, made, true))
                .thenCompose(set -> update.target().stat(update.waiter(), made.handle()))
                .thenCompose(update::makeWritable);
    }

    private CompletableFuture<Void> replace(Update update, TargetTree tree, Node node, Stat parent) {
        Steps steps = update.steps();
        Stat old = saved;
        if (old != null && isSame(old, node.stat())) {
            boolean xattrs =
                    old.attributes().getHasXattrs() || node.stat().attributes().getHasXattrs();
            TreeDifference.Changed change = new TreeDifference.Changed(new Node(null, node.place, old), node, xattrs);
            return steps.run(node, () -> update.lookUp(parent, node.name()))
                    .thenCompose(file ->
                            new FileUpdates(update, tree, UpdateProgress.getDefaultInstance()).update(change, file, 0));
        }
        NewEntries entries = new NewEntries(update, tree, id -> false);
        return (old == null
                        ? Async.done()
                        : steps.run(node, () -> update.remove(parent, node.name(), old.isDirectory())))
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
