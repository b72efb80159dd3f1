package io.varve.nativetest.simulation;

import com.google.common.collect.Range;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFile;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.nativetest.simulation.history.Cells;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Reads a whole tree, as it is or as a snapshot has it, into the tree's histories. A call that fails ends that with its failure. */
final class TreeReader {
    private static final int STEP_CELLS = 96;

    private final SimClient client;
    private final SharedTree tree;
    /** Null for the present. */
    private final SharedTree.Snapshot snapshot;

    private final long startTime;
    private final String who;

    TreeReader(SimClient client, SharedTree tree, SharedTree.Snapshot snapshot) {
        this.client = client;
        this.tree = tree;
        this.snapshot = snapshot;
        startTime = client.now();
        who = snapshot == null
                ? client.toString()
                : client + " in snapshot " + snapshot.name().toStringUtf8();
    }

    CompletableFuture<Void> read() {
        CompletableFuture<Handle> top = snapshot == null
                ? CompletableFuture.completedFuture(tree.top)
                : find(tree.top, InodeNumbers.SNAPSHOT_LIST_NAME).thenCompose(list -> find(list, snapshot.name()));
        return top.thenCompose(directory -> readDirectory(directory, 0)
                .thenCompose(read -> find(directory, SharedTree.SUBDIRECTORY))
                .thenCompose(subdirectory -> readDirectory(subdirectory, SharedTree.NAMES_PER_DIRECTORY)));
    }

    private CompletableFuture<Void> readDirectory(Handle directory, int firstName) {
        return call("list", waiter -> client.fs.list(waiter, directory, ByteString.EMPTY, false))
                .thenCompose(page -> {
                    observe(() -> tree.observeListing(who, from(), to(), firstName, page));
                    // By name rather than from the listing, so that a cache answers where it can.
                    return Async.forEach(
                            page.entries().stream()
                                    .filter(entry -> Modes.isRegular(entry.type()))
                                    .toList(),
                            entry -> find(directory, entry.name()).thenCompose(this::readFile));
                });
    }

    private CompletableFuture<Void> readFile(Handle handle) {
        return call("open", waiter -> client.fs.open(waiter, handle, Access.READ))
                .thenCompose(file -> {
                    Stat stat = file.statAtOpen();
                    observe(() -> tree.observeStat(who, from(), to(), stat, false));
                    return Async.andFinally(
                            () -> requireUnlocked(file)
                                    .thenCompose(free ->
                                            readCells(file, 0, (int) (stat.size() / Cells.BYTES) + 1, STEP_CELLS)),
                            () -> Async.ended(client.call("close", file::close)));
                });
    }

    /** Every other client has ended by the time that the present is read, and so must its locks. */
    private CompletableFuture<Void> requireUnlocked(AsyncFile file) {
        return snapshot != null
                ? Async.done()
                : call("lock", waiter -> file.locks().lock(waiter, LockCheck.wholeFile(1, true), true));
    }

    /** Where a fault has taken every copy of some bytes, it reads around them. */
    private CompletableFuture<Void> readCells(AsyncFile file, int start, int end, int step) {
        List<Integer> offsets = IntStream.iterate(start, at -> at < end, at -> at + step)
                .boxed()
                .toList();
        return Async.forEach(offsets, offset -> {
            int length = Math.min(step, end - offset);
            ByteBuffer target = ByteBuffer.allocate(length * Cells.BYTES);
            return call("read", waiter -> file.read(waiter, (long) offset * Cells.BYTES, target))
                    .thenRun(() -> observe(() -> tree.observeRead(
                            who, from(), to(), file.handle().getInode(), offset, target, cell -> null)))
                    .exceptionallyCompose(thrown -> {
                        Code code = FsException.from(thrown).code();
                        if (code != Code.CHUNK_DAMAGED && code != Code.CHUNK_ABSENT) {
                            return CompletableFuture.failedFuture(thrown);
                        }
                        if (step == STEP_CELLS) {
                            return readCells(file, offset, offset + length, 8);
                        }
                        return call(
                                        "locate",
                                        waiter -> file.locate(
                                                waiter, (long) offset * Cells.BYTES, (long) length * Cells.BYTES))
                                .thenCompose(layout -> mayBeLost(client.sim, layout)
                                        ? Async.done()
                                        : CompletableFuture.failedFuture(thrown));
                    });
        });
    }

    static boolean mayBeLost(Simulation sim, Layout layout) {
        return layout.getExtentsList().stream()
                .map(LocatedExtent::getToken)
                // Any bytes of a packed part may be the ones that a range needs.
                .anyMatch(bytes -> sim.mayBeLost(bytes.getChunk())
                        .intersects(
                                bytes.getPacked() ? Range.all() : Range.closedOpen(bytes.getStart(), bytes.getEnd())));
    }

    private CompletableFuture<Handle> find(Handle directory, ByteString name) {
        return call("look up", waiter -> client.fs.find(waiter, directory, name))
                .thenCompose(Async.checked(found -> {
                    if (found.isEmpty() && stillExists()) {
                        throw new AssertionError(who + " does not find " + name.toStringUtf8() + ".");
                    }
                    return CompletableFuture.completedFuture(
                            found.orElseThrow(() -> FsException.of(Code.ENOENT, "The snapshot has been deleted."))
                                    .handle());
                }));
    }

    private <T> CompletableFuture<T> call(String verb, Async.NextStep<Waiter, T> call) {
        return client.call(verb, call)
                .thenCompose(Async.checked(result -> CompletableFuture.completedFuture(result.orThrow())));
    }

    /** A deleted snapshot's inode numbers can pass to a new one. */
    private void observe(Runnable observation) {
        if (stillExists()) {
            observation.run();
        }
    }

    private boolean stillExists() {
        return snapshot == null || tree.snapshots.contains(snapshot);
    }

    private long from() {
        return snapshot == null ? startTime : snapshot.from();
    }

    private long to() {
        return snapshot == null ? client.now() : snapshot.to();
    }
}
