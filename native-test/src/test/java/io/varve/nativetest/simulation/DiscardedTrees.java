package io.varve.nativetest.simulation;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.core.AsyncTreeRemoval;
import io.varve.client.model.Stat;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Interval;
import io.varve.protocol.wire.KeepTrash;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Names;
import io.varve.protocol.wire.PutOptions;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetSchedule;
import io.varve.protocol.wire.TakeFromTrash;
import io.varve.protocol.wire.TrashItem;
import io.varve.protocol.wire.TrashPage;
import io.varve.protocol.wire.TrashQuery;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;

/**
 * Trees that one client removes below a directory that keeps a trash, while others restore from it. However far either
 * gets, each file must end up in just one place, whole. Some of the directories have a schedule of snapshots too.
 */
final class DiscardedTrees {
    private static final int FILES = 4;
    private static final int SCHEDULES = 2;
    private static final Interval INTERVAL =
            Interval.newBuilder().setSeconds(15).setKept(2).build();
    private static final ByteString DOOMED = ByteString.copyFromUtf8("doomed");

    private final List<Tree> trees = new ArrayList<>();
    private int schedules;

    private static final class Tree {
        final SimClient remover;
        final long startTime;
        final Names path;
        final List<Long> files = new ArrayList<>();
        Handle top;
        Handle doomed;
        boolean removed;
        boolean restoring;
        boolean scheduled;

        Tree(SimClient remover, ByteString name) {
            this.remover = remover;
            startTime = remover.now();
            path = Names.newBuilder().addNames(name).build();
        }
    }

    static CompletableFuture<?> keep(SimClient client, Waiter waiter, Handle directory, long seconds) {
        return change(
                client,
                waiter,
                client.fs
                        .request()
                        .setKeepTrash(
                                KeepTrash.newBuilder().setDirectory(directory).setSeconds(seconds)));
    }

    static CompletableFuture<Void> emptyTrash(SimClient client, Waiter waiter) {
        return list(client, waiter, ClientWorkload.ROOT, Names.getDefaultInstance())
                .thenCompose(items -> Async.forEach(Lists.partition(items, Limits.TRASH_NAMES), some -> {
                    TakeFromTrash.Builder take = TakeFromTrash.newBuilder();
                    some.forEach(item -> take.addItemsBuilder().setId(item.getId()));
                    return change(client, waiter, client.fs.request().setEmptyTrash(take))
                            .thenAccept(reply -> {});
                }));
    }

    CompletableFuture<?> makeAndRemove(SimClient client, ByteString name) {
        Tree tree = new Tree(client, name);
        return client.call("make a tree to discard", waiter -> make(tree, waiter, name))
                .thenCompose(made -> {
                    if (!made.succeeded() || client.hasLostChanges()) {
                        return Async.done();
                    }
                    trees.add(tree);
                    return (schedules++ >= SCHEDULES
                                    ? Async.done()
                                    : client.call(
                                                    "set a schedule",
                                                    waiter -> schedule(client, waiter, tree, List.of(INTERVAL)))
                                            .thenAccept(set -> tree.scheduled = set.succeeded()))
                            .thenCompose(set -> client.call("discard a tree", waiter -> remove(tree, waiter)))
                            .thenAccept(result -> tree.removed = result.succeeded());
                });
    }

    /** Lists the latest tree's trash, which must show removals that are still deferred, and restores some of it. */
    CompletableFuture<?> restoreSome(SimClient client) {
        if (trees.isEmpty()) {
            return Async.done();
        }
        Tree tree = Iterables.getLast(trees);
        boolean wasRemoved = tree.removed;
        return client.call(
                "restore",
                waiter -> list(client, waiter, tree.top, tree.path).thenCompose(items -> {
                    if (wasRemoved
                            && !tree.restoring
                            && !tree.remover.doubts.hasBeenInDoubtSince(tree.startTime)
                            && items.size() != FILES + 1) {
                        client.sim.fail("%s found only %s in the trash of a removed tree", client, items);
                    }
                    tree.restoring = true;
                    return restore(
                            client,
                            waiter,
                            tree,
                            items.stream()
                                    .filter(item -> client.sim.chance(0.6))
                                    .toList());
                }));
    }

    CompletableFuture<Void> verify(SimClient verifier) {
        Waiter waiter = new SimWaiter(verifier.sim, verifier.process, 0);
        return Async.forEach(trees, tree -> {
            verifier.sim.count("discarded trees checked");
            List<Stat> found = new ArrayList<>();
            return schedule(verifier, waiter, tree, List.of())
                    .thenCompose(ended -> checkSnapshots(verifier, waiter, tree))
                    .thenCompose(checked -> list(verifier, waiter, tree.top, tree.path))
                    .thenCompose(items -> restore(verifier, waiter, tree, items))
                    .thenCompose(restored -> collectFiles(verifier, waiter, tree.top, found))
                    .thenCompose(collected -> {
                        List<Long> inodes =
                                found.stream().map(Stat::inode).sorted().toList();
                        if (!inodes.equals(tree.files)) {
                            verifier.sim.fail("Of the discarded files %s, these came back: %s", tree.files, inodes);
                        }
                        return Async.forEach(found, file -> new PutCalls(verifier, null).compare(file, true));
                    });
        });
    }

    private static CompletableFuture<Void> make(Tree tree, Waiter waiter, ByteString name) {
        SimClient client = tree.remover;
        return client.fs
                .make(waiter, ClientWorkload.ROOT, name, Modes.DIRECTORY | 0755, 0, 0)
                .thenCompose(top -> {
                    tree.top = top.handle();
                    return keep(client, waiter, tree.top, Duration.ofDays(30).toSeconds());
                })
                .thenCompose(kept -> client.fs.make(waiter, tree.top, DOOMED, Modes.DIRECTORY | 0755, 0, 0))
                .thenCompose(doomed -> {
                    tree.doomed = doomed.handle();
                    return Async.repeatWhile(() -> tree.files.size() < FILES, () -> {
                        long number = 1L + client.sim.random().nextInt(1000);
                        PutOptions options = PutOptions.newBuilder()
                                .setPermissions(0644)
                                .setMtimeNanos(number)
                                .build();
                        return client.fs
                                .put(waiter, doomed, fileName(tree.files.size()), PutCalls.content(number), options)
                                .thenAccept(file -> tree.files.add(file.inode()));
                    });
                });
    }

    private static CompletableFuture<?> remove(Tree tree, Waiter waiter) {
        SimClient client = tree.remover;
        if (client.sim.chance(0.3)) {
            RemoveTree request = RemoveTree.newBuilder()
                    .setTop(AsyncFs.name(tree.top, DOOMED))
                    .setMostNames(2)
                    .build();
            return new AsyncTreeRemoval(client.fs, client.core.session(), request).run(waiter);
        }
        // Each is looked up first, as by a kernel, which lets writeback defer its removal.
        return client.fs
                .rename(waiter, tree.doomed, fileName(0), tree.doomed, fileName(1), Rename.Mode.REPLACE)
                .thenCompose(renamed -> Async.forEach(
                        IntStream.range(1, FILES)
                                .mapToObj(DiscardedTrees::fileName)
                                .toList(),
                        name -> client.fs
                                .find(waiter, tree.doomed, name)
                                .thenCompose(found -> client.fs.remove(waiter, tree.doomed, name, false))))
                .thenCompose(emptied -> client.fs.remove(waiter, tree.top, DOOMED, true));
    }

    private static CompletableFuture<?> restore(SimClient client, Waiter waiter, Tree tree, List<TrashItem> items) {
        TakeFromTrash.Builder take = TakeFromTrash.newBuilder().setPath(tree.path);
        items.forEach(item -> take.addItemsBuilder()
                .setId(item.getId())
                .setDestination(AsyncFs.name(tree.top, ByteString.copyFromUtf8("restored" + item.getId()))));
        return change(client, waiter, client.fs.request().setRestoreTrash(take));
    }

    private static CompletableFuture<?> schedule(SimClient client, Waiter waiter, Tree tree, List<Interval> intervals) {
        return change(
                client,
                waiter,
                client.fs
                        .request()
                        .setSetSchedule(
                                SetSchedule.newBuilder().setDirectory(tree.top).addAllIntervals(intervals)));
    }

    /** The schedule may have ended between taking one and deleting the oldest. */
    private static CompletableFuture<Void> checkSnapshots(SimClient client, Waiter waiter, Tree tree) {
        return client.fs.find(waiter, tree.top, InodeNumbers.SNAPSHOT_LIST_NAME).thenAccept(list -> {
            long count = list.map(Stat::size).orElse(0L);
            if (count > INTERVAL.getKept() + 1 || (tree.scheduled && count == 0)) {
                client.sim.fail("A schedule that keeps %d snapshots has left %d", INTERVAL.getKept(), count);
            }
        });
    }

    private static CompletableFuture<Void> collectFiles(
            SimClient client, Waiter waiter, Handle directory, List<Stat> files) {
        return client.fs
                .list(waiter, directory, ByteString.EMPTY, true)
                .thenCompose(page -> Async.forEach(page.entries(), entry -> {
                    if (entry.stat().isDirectory()) {
                        return collectFiles(client, waiter, entry.stat().handle(), files);
                    }
                    files.add(entry.stat());
                    return Async.done();
                }));
    }

    private static CompletableFuture<List<TrashItem>> list(
            SimClient client, Waiter waiter, Handle nearest, Names path) {
        TrashQuery.Builder query = TrashQuery.newBuilder().setNearest(nearest).setPath(path);
        List<TrashItem> items = new ArrayList<>();
        AtomicBoolean more = new AtomicBoolean(true);
        return Async.repeatWhile(
                        more::get,
                        () -> client.core
                                .session()
                                .ask(waiter, client.fs.request().setListTrash(query))
                                .thenAccept(answer -> {
                                    TrashPage page = answer.reply().getTrashPage();
                                    items.addAll(page.getItemsList());
                                    query.setFrom(page.getNext());
                                    more.set(page.hasNext());
                                }))
                .thenApply(done -> items);
    }

    private static CompletableFuture<?> change(SimClient client, Waiter waiter, MetaRequest.Builder request) {
        return client.core.session().change(waiter, request);
    }

    private static ByteString fileName(int number) {
        return ByteString.copyFromUtf8("f" + number);
    }
}
