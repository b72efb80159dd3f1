package io.varve.nativetest.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFile;
import io.varve.client.core.AsyncFs;
import io.varve.client.diff.PathRestore;
import io.varve.client.diff.PathRestore.Trail;
import io.varve.client.diff.Share;
import io.varve.client.diff.TreeUpdate;
import io.varve.client.diff.UpdateListener;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.PutOptions;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.UpdateProgress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Changes a tree at random, and after each round brings a copy up to date and restores an earlier state, both cut short
 * at random steps. Each result must be exact. {@code -Dseeds=N} runs more seeds.
 */
class TreeUpdateModelTest {
    private static final Caller USER =
            Caller.newBuilder().setUid(1000).setGid(1000).build();

    private QuietCluster cluster;
    private Simulation sim;
    private AsyncFs fs;

    /** Stands for a process that is killed: from some call on it changes nothing and saves nothing. */
    private static final class Attempt implements UpdateListener {
        UpdateProgress saved = UpdateProgress.getDefaultInstance();
        long bytes;
        long lastByte = Long.MAX_VALUE;
        int callsLeft;

        @Override
        public CompletableFuture<Void> save(UpdateProgress progress) {
            if (callsLeft-- <= 0) {
                return CompletableFuture.failedFuture(FsException.interrupted());
            }
            saved = progress;
            return Async.done();
        }

        @Override
        public CompletableFuture<Void> beforeCopying(long count) {
            bytes += count;
            callsLeft = bytes > lastByte ? 0 : callsLeft;
            return Async.done();
        }

        Waiter mortal(Waiter waiter) {
            return new Waiter() {
                @Override
                public <T> CompletableFuture<T> await(CompletableFuture<T> future) {
                    return waiter.await(future);
                }

                @Override
                public void checkInterrupt() throws FsException {
                    if (callsLeft-- <= 0) {
                        throw FsException.interrupted();
                    }
                }
            };
        }
    }

    static LongStream seeds() {
        return LongStream.rangeClosed(1, Long.getLong("seeds", 2));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void everyCopyAndEveryRestoreIsExact(long seed) {
        Caller owner = start(seed, seed % 2 == 0 ? USER : Caller.getDefaultInstance());
        Stat tree = cluster.directory(ClientWorkload.ROOT, "tree", owner);
        Stat copy = cluster.directory(ClientWorkload.ROOT, "copy", owner);
        RandomTreeChanges changes =
                new RandomTreeChanges(cluster, owner, tree, cluster.directory(ClientWorkload.ROOT, "outside", owner));
        List<Stat> snapshots = new ArrayList<>();
        for (int round = 0; round < 8; round++) {
            changes.make(round == 0 ? 60 : sim.pick(List.of(2, 15, 50)));
            Stat before = Iterables.getLast(snapshots, null);
            Stat after = cluster.snapshot(tree);
            snapshots.add(after);
            if (sim.chance(0.75)) {
                copy(before, after, copy, new Attempt(), Share.ALL);
            } else {
                UpdateProgress first = copy(before, after, copy, new Attempt(), Share.FIRST).saved;
                for (Share share : List.of(Share.of(1, 2), Share.of(0, 2), Share.LAST)) {
                    Attempt attempt = new Attempt();
                    attempt.saved = first;
                    copy(before, after, copy, attempt, share);
                }
            }
            assertSame("The copy of round " + round, after, copy);
            if (sim.chance(0.5)) {
                restore(tree, sim.pick(snapshots));
            }
        }
    }

    @Test
    void onlyWhatHasChangedIsCopiedAndNothingTwice() {
        Caller root = start(1, Caller.getDefaultInstance());
        Stat tree = cluster.directory(ClientWorkload.ROOT, "tree", root);
        Stat copy = cluster.directory(ClientWorkload.ROOT, "copy", root);
        Stat inner = cluster.directory(tree.handle(), "inner", root);
        List<Stat> files = IntStream.range(0, 10)
                .mapToObj(i -> cluster.call(waiter -> fs.put(
                        waiter, inner, name("f" + i), ByteBuffer.allocate(1000), PutOptions.getDefaultInstance())))
                .toList();
        Stat first = cluster.snapshot(tree);
        Attempt attempt = new Attempt();
        attempt.callsLeft = Integer.MAX_VALUE;
        for (int run = 0; run < 2; run++) {
            cluster.call(waiter -> TreeUpdate.copying(fs, null, first, fs, copy, attempt.saved, attempt)
                    .run(waiter));
            assertThat(attempt.bytes).isEqualTo(10_000);
        }

        cluster.call(waiter ->
                fs.rename(waiter, tree.handle(), name("inner"), tree.handle(), name("moved"), Rename.Mode.REPLACE));
        AsyncFile file = cluster.call(waiter -> fs.open(waiter, files.get(3).handle(), Access.WRITE));
        cluster.call(waiter -> file.write(waiter, 500, ByteBuffer.wrap(new byte[] {1, 2, 3})));
        cluster.call(file::close);
        Stat second = cluster.snapshot(tree);
        attempt.saved = UpdateProgress.getDefaultInstance();
        for (int run = 0; run < 2; run++) {
            cluster.call(waiter -> TreeUpdate.copying(fs, first, second, fs, copy, attempt.saved, attempt)
                    .run(waiter));
            assertThat(attempt.bytes).isEqualTo(10_003);
        }
        assertSame("The copy", second, copy);
    }

    @Test
    @Tag("long")
    void aLargeFileAndManySmallOnesAreResumedWhereTheyWereCutShort() {
        Caller root = start(1, Caller.getDefaultInstance());
        Stat tree = cluster.directory(ClientWorkload.ROOT, "tree", root);
        Stat copy = cluster.directory(ClientWorkload.ROOT, "copy", root);
        List<AsyncFile> files = IntStream.range(0, 700)
                .mapToObj(i -> cluster.call(waiter -> fs.create(waiter, tree.handle(), name("f" + i), 0644, 0)))
                .toList();
        int large = 40 << 20;
        Stat before = null;
        // The first round makes the files, and the second changes every byte of them.
        for (int round = 0; round < 2; round++) {
            for (AsyncFile file : files) {
                byte[] bytes = new byte[file.equals(files.get(0)) ? large : 100];
                sim.random().nextBytes(bytes);
                cluster.call(waiter ->
                        file.write(waiter, 0, ByteBuffer.wrap(bytes)).thenCompose(at -> file.releaseLease(waiter)));
            }
            Stat old = before;
            Stat after = cluster.snapshot(tree);
            Attempt attempt = new Attempt();
            attempt.callsLeft = Integer.MAX_VALUE;
            attempt.lastByte = 36 << 20;
            Async.NextStep<Waiter, Void> run =
                    waiter -> TreeUpdate.copying(fs, old, after, fs, copy, attempt.saved, attempt)
                            .run(attempt.mortal(waiter));
            assertThat(cluster.attempt(run).code()).isEqualTo(Code.EINTR);

            attempt.callsLeft = Integer.MAX_VALUE;
            attempt.lastByte = Long.MAX_VALUE;
            attempt.bytes = 0;
            cluster.call(run);

            assertThat(attempt.bytes).isBetween(4L << 20, 9L << 20);
            assertSame("The copy", after, copy);
            before = after;
        }
    }

    @AfterEach
    void stop() {
        cluster.close();
    }

    private Caller start(long seed, Caller caller) {
        cluster = new QuietCluster(seed);
        sim = cluster.sim;
        fs = cluster.client.core.as(() -> caller);
        return caller;
    }

    private Attempt copy(Stat before, Stat after, Stat copy, Attempt attempt, Share share) {
        untilDone(
                attempt,
                () -> waiter -> TreeUpdate.copying(fs, before, after, fs, copy, attempt.saved, attempt)
                        .run(waiter, share));
        return attempt;
    }

    /** Of the whole tree, or of one path in the snapshot. */
    private void restore(Stat tree, Stat snapshot) {
        ClusterPath path = sim.chance(0.5) ? ClusterPath.ROOT : randomPath(snapshot);
        Trail wanted = follow(snapshot, path);
        Trail present = follow(tree, path);
        // One path is restored only where the caller could make it: in a directory that is there and can be written.
        Stat parent = present.inodes()
                .get(Math.max(0, Math.min(present.inodes().size(), path.names().size()) - 1));
        if (!path.isRoot() && (!parent.isDirectory() || (parent.attributes().getMode() & 0200) == 0)) {
            return;
        }
        Attempt attempt = new Attempt();
        untilDone(attempt, () -> {
            Trail saved = follow(cluster.snapshot(tree), path);
            Trail live = follow(tree, path);
            return new PathRestore(fs, wanted, live, saved, ClusterPath.ROOT, attempt)::run;
        });
        assertThat(attempt.bytes).isZero();
        assertSame("The restored " + path, wanted.last(), follow(tree, path).last());
    }

    private void untilDone(Attempt attempt, Supplier<Async.NextStep<Waiter, Void>> prepare) {
        for (int most = 30; ; most *= 2) {
            Async.NextStep<Waiter, Void> run = prepare.get();
            attempt.callsLeft = sim.random().nextInt(most);
            SimClient.Result<Void> result = cluster.attempt(waiter -> run.start(attempt.mortal(waiter)));
            if (result.succeeded()) {
                return;
            }
            if (result.code() != Code.EINTR) {
                throw new AssertionError(result.failure());
            }
        }
    }

    private ClusterPath randomPath(Stat top) {
        ClusterPath path = ClusterPath.ROOT;
        for (Stat at = top; at.isDirectory() && at.size() > 0 && (path.isRoot() || sim.chance(0.6)); ) {
            Handle directory = at.handle();
            DirectoryEntry entry = sim.pick(cluster.call(waiter -> fs.list(waiter, directory, ByteString.EMPTY, true))
                    .entries());
            path = path.child(entry.name());
            at = entry.stat();
        }
        return path;
    }

    private Trail follow(Stat top, ClusterPath path) {
        List<Stat> inodes = new ArrayList<>(List.of(cluster.<Stat>call(waiter -> fs.stat(waiter, top.handle()))));
        for (ByteString name : path.names()) {
            Stat at = Iterables.getLast(inodes);
            Optional<Stat> next =
                    at.isDirectory() ? cluster.call(waiter -> fs.find(waiter, at.handle(), name)) : Optional.empty();
            if (next.isEmpty()) {
                break;
            }
            inodes.add(next.get());
        }
        return new Trail(path, inodes);
    }

    private void assertSame(String what, Stat wanted, Stat found) {
        assertThat(TreeImage.mismatch(cluster.image(wanted), cluster.image(found)))
                .as(what)
                .isEmpty();
    }

    private static ByteString name(String text) {
        return ByteString.copyFromUtf8(text);
    }
}
