package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.diff.TreeDifference.Changed;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DifferencePosition;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The first half of an update: takes from the target every name that the second tree lacks or has for another inode. What
 * is needed again under another name goes into the staging directory. It makes no name, so it can begin again at any step.
 */
final class Detachment {
    private final Update update;
    private final ChangeSet changes;
    private final Staging staging;

    /** The target's directories, by their inodes in the first tree. */
    private final Map<Long, CompletableFuture<Stat>> directories = new HashMap<>();

    /** Removing one of these directories would take along something that stays. */
    private final Set<Long> holdingUnstaged = new HashSet<>();

    Detachment(Update update, ChangeSet changes, Staging staging, long topId, Stat top) {
        this.update = update;
        this.changes = changes;
        this.staging = staging;
        directories.put(topId, CompletableFuture.completedFuture(top));
    }

    CompletableFuture<Void> run() {
        Steps steps = update.steps();
        // All are found before any is moved, since a directory is looked up in the one above it.
        return steps.inTurn(List.of(
                () -> steps.each(
                        changes.directories(),
                        change -> find(change.before()).thenCompose(found -> restrict(change, found))),
                () -> steps.each(changes.moved(), this::stage),
                () -> steps.each(changes.directories(), this::removeNames)));
    }

    private CompletableFuture<Void> restrict(Changed change, Stat directory) {
        return !update.clones()
                ? Async.done()
                : update.steps()
                        .run(
                                change.before(),
                                () -> update.target()
                                        .stat(update.waiter(), directory.handle())
                                        .thenCompose(present -> Update.ignoring(
                                                Code.EPERM, AttributeCopy.restrict(update, change, present))));
    }

    private CompletableFuture<Void> stage(Changed change) {
        return moveToStaging(change).whenComplete((staged, failure) -> {
            for (Node above = change.before().parent(); failure != null && above != null; above = above.parent()) {
                holdingUnstaged.add(above.id());
            }
        });
    }

    private CompletableFuture<Void> moveToStaging(Changed change) {
        Node node = change.before();
        // Once it has been staged, the directory that it was in may have been removed.
        return staging.find(node)
                .thenCompose(staged -> staged.isPresent()
                        ? Async.done()
                        : find(node.directory())
                                .thenCompose(
                                        directory -> update.steps().run(node, () -> update.makeWritable(directory)))
                                .thenCompose(directory -> staging.add(node, directory)));
    }

    private CompletableFuture<Void> removeNames(Changed change) {
        Steps steps = update.steps();
        Node old = change.before();
        return !change.contentDiffers()
                ? Async.done()
                : find(old)
                        .thenCompose(directory -> TreeDifference.forEachPage(
                                DifferencePosition.getDefaultInstance(),
                                from -> steps.run(
                                        old,
                                        () -> update.difference().entries(update.waiter(), old, change.after(), from)),
                                entries -> steps.each(entries, entry -> remove(old, directory, entry.removed()))));
    }

    private CompletableFuture<Void> remove(Node old, Stat directory, @Nullable Binding name) {
        return name == null || changes.isStagedFrom(old, name) || holdingUnstaged.contains(name.getInode())
                ? Async.done()
                : update.steps()
                        .run(
                                old.in(old, name.getName()),
                                () -> update.remove(directory, name.getName(), name.getType() == Modes.DIRECTORY));
    }

    /** A loop and no recursion, since a tree may be thousands deep. */
    private CompletableFuture<Stat> find(Node directory) {
        Deque<Node> path = new ArrayDeque<>();
        for (Node at = directory; !directories.containsKey(at.id()); at = at.directory()) {
            path.push(at);
            if (changes.isMoved(at.id())) {
                break;
            }
        }
        for (Node node : path) {
            CompletableFuture<Stat> found = changes.isMoved(node.id())
                    ? staging.find(node)
                            .thenCompose(staged -> staged.map(CompletableFuture::completedFuture)
                                    .orElseGet(() -> lookUp(node)))
                    : lookUp(node);
            directories.put(
                    node.id(),
                    !changes.contains(node.id())
                            ? found
                            : found.thenCompose(stat -> update.steps().run(node, () -> update.makeWritable(stat))));
        }
        return Objects.requireNonNull(directories.get(directory.id()));
    }

    private CompletableFuture<Stat> lookUp(Node node) {
        return find(node.directory())
                .thenCompose(parent -> update.steps()
                        .run(
                                node,
                                () -> update.lookUp(parent, node.name())
                                        .thenCompose(found -> update.requireExpected(found, node.id()))));
    }
}
