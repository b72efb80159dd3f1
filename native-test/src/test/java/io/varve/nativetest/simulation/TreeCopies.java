package io.varve.nativetest.simulation;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.diff.TreeUpdate;
import io.varve.client.diff.UpdateListener;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.UpdateProgress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * Keeps copies of the trees that all clients work on, by the differences between their snapshots, and now and then restores
 * a copy to its round before. Each must be exact, though the leader changes and bytes are defragmented, repacked and coded
 * in between. A round that a fault cuts short is resumed, at the latest by the verifier.
 */
final class TreeCopies {
    private final List<Copy> copies = new ArrayList<>();

    private static final class Copy implements UpdateListener {
        final Handle source;
        final Stat top;
        Stat before;
        Stat after;
        UpdateProgress progress = UpdateProgress.getDefaultInstance();

        /** From when a round begins until it is known that none of its requests is still on its way. */
        boolean taken;

        /** The copy is being restored, and so follows the source no longer. */
        boolean restored;

        Copy(Handle source, Stat top) {
            this.source = source;
            this.top = top;
        }

        @Override
        public CompletableFuture<Void> save(UpdateProgress saved) {
            progress = saved;
            return Async.done();
        }
    }

    /** The directory as a new snapshot shows it. */
    static CompletableFuture<Stat> snapshot(AsyncFs fs, Waiter waiter, Handle directory, ByteString name) {
        return fs.changeSnapshot(waiter, directory, ByteString.EMPTY, name)
                .thenCompose(taken -> fs.find(waiter, directory, InodeNumbers.SNAPSHOT_LIST_NAME))
                .thenCompose(list -> fs.find(waiter, list.orElseThrow().handle(), name))
                .thenApply(Optional::orElseThrow);
    }

    /** The client must defer no changes, and its calls must not be interrupted. */
    CompletableFuture<?> step(SimClient client, SharedTree tree, Supplier<ByteString> names) {
        Copy copy = Iterables.getLast(copies, null);
        if (copy == null || copy.taken || copy.restored || (!copy.source.equals(tree.top) && client.sim.chance(0.3))) {
            return client.call(
                            "make a copy's top",
                            waiter -> client.fs.make(
                                    waiter, ClientWorkload.ROOT, names.get(), Modes.DIRECTORY | 0755, 0, 0))
                    .thenCompose(made -> {
                        if (!made.succeeded()) {
                            return Async.done();
                        }
                        copies.add(new Copy(tree.top, made.value()));
                        return round(client, Iterables.getLast(copies), names);
                    });
        }
        return round(client, copy, names);
    }

    /** All other clients are dead. Once their sessions have ended, nothing more of theirs can take effect. */
    CompletableFuture<?> verify(SimClient client) {
        List<Copy> unfinished = copies.stream()
                .filter(copy -> copy.after != null && !copy.restored)
                .toList();
        return client.sleep(unfinished.isEmpty() ? 0 : Duration.ofMinutes(1).toNanos())
                .thenCompose(slept -> Async.forEach(
                        unfinished,
                        copy -> client.call("resume a copy", waiter -> update(client, waiter, copy))
                                .thenAccept(result -> {
                                    if (!result.succeeded() && !client.sim.mayHaveLostBytes()) {
                                        client.sim.fail("A copy cannot be resumed: %s", result.failure());
                                    }
                                })));
    }

    private CompletableFuture<Void> round(SimClient client, Copy copy, Supplier<ByteString> names) {
        AsyncFs fs = client.fs;
        Stat earlier = copy.before;
        boolean restores = earlier != null && client.sim.chance(0.3);
        long session = client.core.session().id();
        copy.taken = true;
        return client.call(
                        "copy a tree",
                        waiter -> (restores
                                        ? snapshot(fs, waiter, copy.top.handle(), names.get())
                                        : CompletableFuture.<Stat>completedFuture(null))
                                .thenCompose(kept -> snapshot(fs, waiter, copy.source, names.get())
                                        .thenCompose(after -> {
                                            copy.after = after;
                                            return update(client, waiter, copy);
                                        })
                                        .thenCompose(updated -> restores
                                                ? restore(client, waiter, copy, kept, names.get())
                                                : Async.done())))
                .thenAccept(result -> {
                    copy.taken = !result.succeeded();
                    if (Set.of(Code.ENOENT, Code.EEXIST, Code.ENOTEMPTY, Code.EBUSY)
                                    .contains(result.code())
                            && client.core.session().id() == session) {
                        client.sim.fail("A copy of a tree went wrong: %s", result.failure());
                    }
                });
    }

    private static CompletableFuture<Void> update(SimClient client, Waiter waiter, Copy copy) {
        Stat after = copy.after;
        return TreeUpdate.copying(client.fs, copy.before, after, client.fs, copy.top, copy.progress, copy)
                .run(waiter)
                .thenCompose(updated -> {
                    copy.before = after;
                    copy.after = null;
                    copy.progress = UpdateProgress.getDefaultInstance();
                    return compare(client, waiter, "copies", after, copy.top);
                });
    }

    private static CompletableFuture<Void> restore(
            SimClient client, Waiter waiter, Copy copy, Stat kept, ByteString name) {
        copy.restored = true;
        return snapshot(client.fs, waiter, copy.top.handle(), name)
                .thenCompose(undo -> TreeUpdate.cloning(client.fs, undo, kept, copy.top, new UpdateListener() {})
                        .run(waiter))
                .thenCompose(restored -> compare(client, waiter, "restores", kept, copy.top));
    }

    private static CompletableFuture<Void> compare(
            SimClient client, Waiter waiter, String what, Stat wanted, Stat found) {
        return TreeImage.of(client.fs, waiter, wanted.handle())
                .thenCompose(image -> TreeImage.of(client.fs, waiter, found.handle())
                        .thenAccept(other -> {
                            client.sim.count(what + " of trees compared");
                            TreeImage.mismatch(image, other)
                                    .ifPresent(mismatch ->
                                            client.sim.fail("One of the %s is not exact: %s", what, mismatch));
                        }));
    }
}
