package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.model.Stat;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/**
 * The target's directories in the second half of an update, by their inodes in the second tree. Asking for one puts it
 * and those above it in their places, by looking it up, taking it out of the staging directory or making it.
 */
final class TargetTree {
    private final Update update;
    private final ChangeSet changes;
    private final Staging staging;
    private final Map<Long, CompletableFuture<Stat>> directories = new HashMap<>();

    /** Those that have been asked for in order to change them, and so need their attributes at the end. */
    private final Map<Long, Unfinished> unfinished = new LinkedHashMap<>();

    private record Unfinished(Node node, CompletableFuture<Stat> writable) {}

    TargetTree(Update update, ChangeSet changes, Staging staging) {
        this.update = update;
        this.changes = changes;
        this.staging = staging;
    }

    void setTop(Node top, Stat target) {
        directories.put(top.id(), CompletableFuture.completedFuture(target));
    }

    /** For a directory whose entries or attributes are about to change. */
    CompletableFuture<Stat> toChange(Node directory) {
        Unfinished known = unfinished.get(directory.id());
        if (known == null) {
            // It may have been finished, and so made read-only, since it was found.
            CompletableFuture<Stat> writable = directory(directory)
                    .thenCompose(found ->
                            update.steps().run(directory, () -> fresh(found).thenCompose(update::makeWritable)));
            known = new Unfinished(directory, writable);
            unfinished.put(directory.id(), known);
        }
        return known.writable();
    }

    /** Gives something that has been staged its new name. */
    CompletableFuture<Void> moveIn(Node node) {
        return node.stat().isDirectory()
                ? directory(node).thenAccept(placed -> {})
                : directory(node.directory()).thenCompose(parent -> staging.takeOut(node, parent));
    }

    /** Something that is not a directory, and is in its place. */
    CompletableFuture<Stat> find(Node file) {
        return directory(file.directory())
                .thenCompose(parent -> update.steps().run(file, () -> update.lookUp(parent, file.name())));
    }

    /** For a walk, which has the parent at hand and is too large to be remembered. */
    CompletableFuture<Stat> newDirectory(Node node, Stat parent) {
        return update.steps()
                .run(
                        node,
                        () -> update.findFromEarlierRun(parent, node.name())
                                .thenCompose(found -> found.isPresent()
                                        ? update.makeWritable(found.get())
                                        : update.directory(parent, node.name())
                                                .thenCompose(made -> AttributeCopy.storage(update, node, made))));
    }

    CompletableFuture<Void> finishNewDirectory(Node node, Stat made) {
        return !update.share().finishes()
                ? Async.done()
                : update.steps()
                        .run(
                                node,
                                () -> AttributeCopy.quotas(update, node, made).thenCompose(set -> finish(node, made)))
                        .thenRun(() -> update.listener().updated(node));
    }

    /** Gives every directory that has been changed its attributes. */
    CompletableFuture<Void> finish() {
        return update.steps()
                .each(
                        unfinished.values(),
                        directory -> directory
                                .writable()
                                .thenCompose(target ->
                                        update.steps().run(directory.node(), () -> finish(directory.node(), target))));
    }

    private CompletableFuture<Void> finish(Node node, Stat target) {
        return fresh(target).thenCompose(present -> AttributeCopy.run(update, node, present, true));
    }

    private CompletableFuture<Stat> fresh(Stat target) {
        return update.target().stat(update.waiter(), target.handle());
    }

    /** A loop and no recursion, since a tree may be thousands deep. */
    private CompletableFuture<Stat> directory(Node directory) {
        Deque<Node> path = new ArrayDeque<>();
        Node at = directory;
        for (; !directories.containsKey(at.id()); at = at.directory()) {
            path.push(at);
        }
        CompletableFuture<Stat> reached = Objects.requireNonNull(directories.get(at.id()));
        for (Node node : path) {
            reached = reached.thenCompose(parent -> place(node, parent));
            directories.put(node.id(), reached);
        }
        return reached;
    }

    /**
     * A changed directory is in the target or in the staging directory. Any other is either in its place already, and keeps
     * its mode since its entries stay the same, or is new and must be made.
     */
    private CompletableFuture<Stat> place(Node node, Stat parent) {
        Steps steps = update.steps();
        if (changes.contains(node.id())) {
            return (changes.isMoved(node.id()) ? staging.takeOut(node, parent) : Async.done())
                    .thenCompose(moved -> steps.run(
                            node,
                            () -> update.lookUp(parent, node.name())
                                    .thenCompose(found -> update.requireExpected(found, node.id()))
                                    .thenCompose(update::makeWritable)));
        }
        return steps.run(node, () -> update.find(parent, node.name()))
                .thenCompose(found -> found.isPresent()
                        ? steps.run(node, () -> update.requireExpected(found.get(), node.id()))
                        : newDirectory(node, parent));
    }
}
