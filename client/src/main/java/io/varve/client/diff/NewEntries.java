package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.core.AsyncFile;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DifferencePosition;
import io.varve.protocol.wire.PutOptions;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/** Makes in the target what only the second tree has. It holds a few listings at a time, and the hard links. */
final class NewEntries {
    private final Update update;
    private final TargetTree tree;
    private final LongPredicate inBothTrees;
    private final List<HardLink> links = new ArrayList<>();

    private record HardLink(Node name, Node original) {}

    /** @param inBothTrees picks the changed inodes, whose names are not this class's to make */
    NewEntries(Update update, TargetTree tree, LongPredicate inBothTrees) {
        this.update = update;
        this.tree = tree;
        this.inBothTrees = inBothTrees;
    }

    /** Makes the names that the directory has gained, and all below them. With no first state, that is every name. */
    CompletableFuture<Void> fill(@Nullable Node old, Node directory, Stat target) {
        Steps steps = update.steps();
        return TreeDifference.forEachPage(
                DifferencePosition.getDefaultInstance(),
                from -> steps.run(directory, () -> update.difference().entries(update.waiter(), old, directory, from)),
                entries -> steps.each(entries, entry -> {
                    Node added = entry.added();
                    if (added == null || inBothTrees.test(added.id())) {
                        return Async.done();
                    }
                    return entry.original() == null ? make(added, target) : linkLater(added, entry.original());
                }));
    }

    CompletableFuture<Void> make(Node node, Stat parent) {
        Steps steps = update.steps();
        if (node.stat().isDirectory()) {
            return tree.newDirectory(node, parent)
                    .thenCompose(made -> steps.inTurn(
                            List.of(() -> fill(null, node, made), () -> tree.finishNewDirectory(node, made))));
        }
        if (!update.share().takes(node)) {
            return Async.done();
        }
        return steps.run(
                        node,
                        () -> update.survivors()
                                .find(update, node)
                                .thenCompose(survivor ->
                                        survivor.isPresent() ? link(survivor.get(), parent, node) : copy(node, parent)))
                .thenRun(() -> update.listener().updated(node));
    }

    /** The original may not have been made yet. */
    CompletableFuture<Void> linkLater(Node name, Node original) {
        if (update.share().takes(name)) {
            links.add(new HardLink(name, original));
        }
        return Async.done();
    }

    CompletableFuture<Void> makeLinks() {
        return update.steps()
                .each(
                        links,
                        link -> tree.find(link.original())
                                .thenCompose(file -> tree.toChange(link.name().directory())
                                        .thenCompose(directory -> update.steps()
                                                .run(link.name(), () -> link(file, directory, link.name()))))
                                .thenRun(() -> update.listener().updated(link.name())));
    }

    /** The source is opened first, so that one that cannot be read leaves no empty file in its place. */
    private CompletableFuture<Void> copy(Node node, Stat parent) {
        return update.findFromEarlierRun(parent, node.name())
                .thenCompose(found -> {
                    // A file that an earlier run has made holds the right bytes up to its size.
                    if (!node.stat().isRegular()
                            || found.map(Stat::size).orElse(0L) >= node.stat().size()) {
                        return found.map(CompletableFuture::completedFuture)
                                .orElseGet(() -> create(node, parent, ByteBuffer.allocate(0)));
                    }
                    return FileCopy.withSource(
                            update,
                            node,
                            from -> found.isEmpty() && isPut(node)
                                    ? FileCopy.readAll(update, from)
                                            .thenCompose(content -> create(node, parent, content))
                                    : found.map(CompletableFuture::completedFuture)
                                            .orElseGet(() -> create(node, parent, ByteBuffer.allocate(0)))
                                            .thenCompose(file -> fill(node, from, parent, file)));
                })
                .thenCompose(file -> AttributeCopy.run(update, node, file, true));
    }

    /** A copy that fails is left for the next run to finish. A clone is removed, or it would look like the restored file. */
    private CompletableFuture<Stat> fill(Node node, AsyncFile from, Stat parent, Stat file) {
        return FileCopy.run(update, null, node, from, file, file.size(), offset -> Async.done())
                .exceptionallyCompose(failure -> Async.ended(
                                update.clones() ? update.remove(parent, node.name(), false) : Async.done())
                        .thenCompose(removed -> CompletableFuture.failedFuture(failure)));
    }

    /** Whether it is made in one step, with its content and most of its attributes. */
    private boolean isPut(Node node) {
        Stat file = node.stat();
        return file.isRegular()
                && !update.clones()
                && file.size() <= Limits.PUT_BYTES
                && file.attributes().getAllocated() == file.size();
    }

    private CompletableFuture<Void> link(Stat file, Stat directory, Node name) {
        CompletableFuture<Stat> linked =
                update.target().link(update.waiter(), file.handle(), directory.handle(), name.name());
        return update.resumed() ? Update.ignoring(Code.EEXIST, linked) : linked.thenAccept(stat -> {});
    }

    /** Only the caller can open it until it has its attributes. The content is that of a file that is put. */
    private CompletableFuture<Stat> create(Node node, Stat parent, ByteBuffer content) {
        Attributes wanted = node.stat().attributes();
        AsyncFs target = update.target();
        if (node.stat().isSymlink()) {
            return target.symlink(update.waiter(), parent.handle(), node.name(), wanted.getSymlinkTarget());
        }
        if (isPut(node)) {
            PutOptions options = PutOptions.newBuilder()
                    .setPermissions(0600)
                    .setMode(wanted.getHasXattrs() ? 0600 : wanted.getMode() & (0777 | Modes.STICKY))
                    .setUid(wanted.getUid())
                    .setGid(wanted.getGid())
                    .setAtimeNanos(wanted.getAtimeNanos())
                    .setMtimeNanos(wanted.getMtimeNanos())
                    .build();
            return target.put(update.waiter(), parent, node.name(), content, options);
        }
        int mode = (wanted.getMode() & Modes.TYPE) | 0600;
        return target.make(update.waiter(), parent.handle(), node.name(), mode, 0, wanted.getDevice())
                .thenCompose(made -> AttributeCopy.storage(update, node, made));
    }
}
