package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.diff.TreeDifference.Changed;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.UpdateProgress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Applies a {@link TreeDifference} to a live tree that is like its first state, and so makes it like the second: names,
 * hard links, bytes and holes, special files, owners, modes, ACLs, xattrs and times. An inode of the source corresponds to
 * the target's inode at the same path, so no map is kept from one update to the next.
 *
 * <p>It first takes away the names that go, with a {@link Detachment}, and saves that it has. Then it makes the names that
 * come. In either half the tree itself shows which steps have been taken, so a run can go on where another was killed.
 *
 * <p>It acts with the caller's permissions, and a failure names its path. The target must be at feature level 2, and
 * its client must defer no changes.
 */
public final class TreeUpdate {
    private final AsyncFs source;
    private final @Nullable Stat before;
    private final Stat after;
    private final AsyncFs target;
    private final Stat top;
    private final boolean clones;
    private final UpdateProgress resumeFrom;
    private final UpdateListener listener;
    private ClusterPath shownAs = ClusterPath.ROOT;
    private SurvivingLinks survivors = SurvivingLinks.NONE;

    private TreeUpdate(
            AsyncFs source,
            @Nullable Stat before,
            Stat after,
            AsyncFs target,
            Stat top,
            boolean clones,
            UpdateProgress resumeFrom,
            UpdateListener listener) {
        this.source = source;
        this.before = before;
        this.after = after;
        this.target = target;
        this.top = top;
        this.clones = clones;
        this.resumeFrom = resumeFrom;
        this.listener = listener;
    }

    /**
     * Copies the bytes, so the target may be in another cluster. Nothing else may change the target until a run has
     * succeeded, an earlier run's late requests included.
     *
     * @param before the source as a snapshot shows it, or null if the target is empty
     * @param after the source as another snapshot shows it
     * @param resumeFrom what a run with the same two states last saved, or else the default instance
     */
    public static TreeUpdate copying(
            AsyncFs source,
            @Nullable Stat before,
            Stat after,
            AsyncFs target,
            Stat top,
            UpdateProgress resumeFrom,
            UpdateListener listener) {
        return new TreeUpdate(source, before, after, target, top, false, resumeFrom, listener);
    }

    /**
     * Puts a directory back as a snapshot shows it, and moves no data. After a failure, begin again with a new snapshot.
     *
     * @param before the directory in a snapshot that has just been taken
     */
    public static TreeUpdate cloning(AsyncFs fs, Stat before, Stat after, Stat top, UpdateListener listener) {
        return new TreeUpdate(fs, before, after, fs, top, true, UpdateProgress.getDefaultInstance(), listener);
    }

    /** Has messages give paths from this one, and not from the top. */
    public TreeUpdate shownAs(ClusterPath path) {
        shownAs = path;
        return this;
    }

    TreeUpdate linkingTo(SurvivingLinks links) {
        survivors = links;
        return this;
    }

    public CompletableFuture<Void> run(Waiter waiter) {
        return run(waiter, Share.ALL);
    }

    /** The waiter must not block, and must resume one step at a time, as {@link io.varve.client.async.CallerLoop} does. */
    public CompletableFuture<Void> run(Waiter waiter, Share share) {
        TreeDifference difference = new TreeDifference(source, before, after);
        Update update = new Update(
                waiter,
                source,
                difference,
                target,
                clones,
                resumeFrom.getDetached(),
                share,
                listener,
                new Steps(waiter, listener, shownAs),
                survivors,
                ConcurrentHashMap.newKeySet());
        return Async.start(() -> {
            FeatureLevel.require(target.session().featureLevel(), FeatureLevel.SECOND, "Applying a difference");
            if (!share.arranges() && !update.resumed()) {
                throw FsException.of(Code.EINVAL, "The first part of the update has not been done.");
            }
            List<FsException> unreadable = new ArrayList<>();
            return difference
                    .top(waiter)
                    .thenCompose(topNode -> waiter.await(difference.changed(waiter, unreadable::add))
                            .thenCompose(Async.checked(changed -> {
                                for (FsException refusal : unreadable) {
                                    listener.refused(refusal);
                                }
                                return update.steps()
                                        .inTurn(List.of(() -> apply(update, topNode, new ChangeSet(changed))));
                            })));
        });
    }

    private CompletableFuture<Void> apply(Update update, Node topNode, ChangeSet changes) {
        Stat old = before;
        CompletableFuture<Staging> opened = target.stat(update.waiter(), top.handle())
                .thenCompose(update::makeWritable)
                .thenCompose(writable -> old == null || changes.moved().isEmpty()
                        ? CompletableFuture.completedFuture(Staging.none(update, top))
                        : Staging.open(update, old, after, top, 0));
        return update.waiter()
                .await(opened)
                .exceptionallyCompose(Async.recovering(failure -> {
                    throw FsException.of(
                            failure.code(),
                            "Cannot begin to change %s: %s",
                            Quoting.of(shownAs.toBytes()),
                            failure.getMessage());
                }))
                .thenCompose(staging -> (update.resumed()
                                ? Async.done()
                                : new Detachment(update, changes, staging, topNode.id(), top)
                                        .run()
                                        .thenCompose(detached -> update.waiter()
                                                .await(listener.save(UpdateProgress.newBuilder()
                                                        .setDetached(true)
                                                        .build()))))
                        .thenCompose(saved -> attach(update, topNode, changes, staging)));
    }

    private CompletableFuture<Void> attach(Update update, Node topNode, ChangeSet changes, Staging staging) {
        Steps steps = update.steps();
        Share share = update.share();
        TargetTree tree = new TargetTree(update, changes, staging);
        tree.setTop(topNode, top);
        NewEntries entries = new NewEntries(update, tree, changes::contains);
        changes.forEachNewLink(entries::linkLater);
        return steps.inTurn(List.of(
                () -> steps.each(share.arranges() ? changes.moved() : List.of(), moved -> tree.moveIn(moved.after())),
                () -> share.arranges() ? staging.remove(topNode) : Async.done(),
                () -> tree.toChange(topNode)
                        .thenCompose(writable -> before == null ? entries.fill(null, topNode, writable) : Async.done()),
                () -> steps.each(changes.directories(), change -> addNames(tree, entries, change)),
                entries::makeLinks,
                () -> new FileUpdates(update, tree, resumeFrom).run(changes.files()),
                () -> share.finishes() ? tree.finish() : Async.done()));
    }

    private static CompletableFuture<Void> addNames(TargetTree tree, NewEntries entries, Changed change) {
        return tree.toChange(change.after())
                .thenCompose(directory -> change.contentDiffers()
                        ? entries.fill(change.before(), change.after(), directory)
                        : Async.done());
    }
}
