package io.varve.nativetest.simulation;

import io.varve.client.async.Async;
import io.varve.client.model.Access;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Lock;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Takes locks on whole files, and checks that once a conflicting lock is granted, the old holder is never told that it is safe. */
final class LockCheck {
    private final List<Held> held = new ArrayList<>();
    private final Set<Held> takenOver = new HashSet<>();
    private final List<FileCalls> askers = new ArrayList<>();
    private long lastOwner;

    private record Held(FileCalls holder, boolean exclusive) {}

    static Lock wholeFile(long owner, boolean exclusive) {
        return Lock.newBuilder()
                .setKind(exclusive ? Lock.Kind.EXCLUSIVE : Lock.Kind.SHARED)
                .setOwner(owner)
                .setFlock(true)
                .setLast(Long.MAX_VALUE)
                .build();
    }

    /** At most once for each open file. The lock lasts until the file is closed. */
    CompletableFuture<?> lock(FileCalls taker, boolean exclusive, boolean wait) {
        Lock lock = wholeFile(++lastOwner, exclusive);
        askers.add(taker);
        return taker.client
                .call("lock", waiter -> taker.file.locks().lock(waiter, lock, wait))
                .thenAccept(result -> {
                    if (result.succeeded()) {
                        Held fresh = new Held(taker, exclusive);
                        // A slow thread may have lost its lock again by now.
                        if (isSafe(fresh)) {
                            held.stream()
                                    .filter(other -> conflict(fresh, other))
                                    .forEach(takenOver::add);
                            held.forEach(this::requireUnsafeIfTakenOver);
                        }
                        held.add(fresh);
                    }
                });
    }

    /** For a client that has closed all its files. If it has left a lock behind, this never ends, which fails the run. */
    CompletableFuture<Void> awaitAllFree(SimClient client) {
        List<Handle> files = askers.stream()
                .filter(asker -> asker.client.equals(client))
                .map(asker -> asker.file.handle())
                .distinct()
                .toList();
        return Async.forEach(
                files,
                handle -> Async.ended(client.call(
                        "relock",
                        waiter -> client.fs
                                .open(waiter, handle, Access.READ_WRITE)
                                .thenCompose(file -> Async.andFinally(
                                        () -> file.locks().lock(waiter, wholeFile(++lastOwner, true), true),
                                        () -> file.close(waiter))))));
    }

    void closing(FileCalls holder) {
        held.forEach(this::requireUnsafeIfTakenOver);
        held.removeIf(lock ->
                lock.holder().equals(holder) || !lock.holder().client.process.isAlive());
    }

    private void requireUnsafeIfTakenOver(Held lock) {
        if (takenOver.contains(lock) && isSafe(lock)) {
            throw new AssertionError("%s is told that it holds a lock on inode %d, which has been granted to another."
                    .formatted(lock.holder().client, lock.holder().file.handle().getInode()));
        }
    }

    private static boolean conflict(Held one, Held other) {
        return one.holder().file.handle().getInode()
                        == other.holder().file.handle().getInode()
                && (one.exclusive() || other.exclusive());
    }

    private static boolean isSafe(Held lock) {
        return lock.holder().client.process.isAlive()
                && lock.holder().file.locks().areSafe();
    }
}
