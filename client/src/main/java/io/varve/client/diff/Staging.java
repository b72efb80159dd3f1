package io.varve.client.diff;

import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Stat;
import io.varve.protocol.wire.Rename;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A directory in the target's top that holds what is being renamed, under its inode's number in the source, between losing
 * its old name and getting its new one. So renames need no order, whatever cycles they form. Only the caller can enter it.
 */
final class Staging {
    private final Update update;
    private final Stat top;
    private final ByteString name;

    /** Null where nothing is renamed, or an earlier run has removed it. */
    private final @Nullable Stat directory;

    private Staging(Update update, Stat top, ByteString name, @Nullable Stat directory) {
        this.update = update;
        this.top = top;
        this.name = name;
        this.directory = directory;
    }

    static Staging none(Update update, Stat top) {
        return new Staging(update, top, ByteString.EMPTY, null);
    }

    /** Finds or makes it, under a name that neither of the source's trees has. */
    static CompletableFuture<Staging> open(Update update, Stat before, Stat after, Stat top, int attempt) {
        ByteString name = ByteString.copyFromUtf8(".varve-renaming-" + attempt);
        AsyncFs source = update.source();
        return source.find(update.waiter(), before.handle(), name)
                .thenCompose(old -> old.isPresent()
                        ? CompletableFuture.completedFuture(old)
                        : source.find(update.waiter(), after.handle(), name))
                .thenCompose(taken -> taken.isPresent()
                        ? open(update, before, after, top, attempt + 1)
                        : (update.resumed()
                                        ? update.find(top, name)
                                        : update.directory(top, name).thenApply(Optional::of))
                                .thenApply(found -> new Staging(update, top, name, found.orElse(null))));
    }

    CompletableFuture<Optional<Stat>> find(Node node) {
        Stat staged = directory;
        return staged == null
                ? CompletableFuture.completedFuture(Optional.empty())
                : update.steps().run(node, () -> update.find(staged, nameOf(node)));
    }

    /** Moves a name of the first tree here. */
    CompletableFuture<Void> add(Node node, Stat parent) {
        return move(node, parent, node.name(), Objects.requireNonNull(directory), nameOf(node));
    }

    /** Gives what is here its name of the second tree. Does nothing if an earlier run has. */
    CompletableFuture<Void> takeOut(Node node, Stat parent) {
        return find(node)
                .thenCompose(staged -> staged.isEmpty()
                        ? Async.done()
                        : move(node, Objects.requireNonNull(directory), nameOf(node), parent, node.name()));
    }

    /** Fails, and so loses nothing, if a refusal has left something in it. */
    CompletableFuture<Void> remove(Node topNode) {
        return directory == null
                ? Async.done()
                : update.steps()
                        .run(
                                topNode.in(topNode, name),
                                () -> update.target().remove(update.waiter(), top.handle(), name, true));
    }

    private CompletableFuture<Void> move(Node node, Stat from, ByteString oldName, Stat to, ByteString newName) {
        return update.steps()
                .run(
                        node,
                        () -> update.target()
                                .rename(
                                        update.waiter(),
                                        from.handle(),
                                        oldName,
                                        to.handle(),
                                        newName,
                                        Rename.Mode.NO_REPLACE));
    }

    private static ByteString nameOf(Node node) {
        return ByteString.copyFromUtf8(Long.toString(node.id()));
    }
}
