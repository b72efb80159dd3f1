package io.varve.nativetest.simulation;

import io.varve.protocol.wire.Lock;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Takes locks on whole files, and checks that none is granted while a conflicting one's holder is told that it is safe. */
final class LockCheck {
    private final List<Held> held = new ArrayList<>();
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
        return taker.client
                .call("lock", waiter -> taker.file.locks().lock(waiter, lock, wait))
                .thenAccept(result -> {
                    if (result.succeeded()) {
                        Held fresh = new Held(taker, exclusive);
                        held.forEach(other -> requireNoConflict(fresh, other));
                        held.add(fresh);
                    }
                });
    }

    void closing(FileCalls holder) {
        held.removeIf(lock ->
                lock.holder().equals(holder) || !lock.holder().client.process.isAlive());
    }

    private static void requireNoConflict(Held one, Held other) {
        long inode = one.holder().file.handle().getInode();
        if (inode == other.holder().file.handle().getInode()
                && (one.exclusive() || other.exclusive())
                && isSafe(one)
                && isSafe(other)) {
            throw new AssertionError("%s and %s both hold a lock on inode %d."
                    .formatted(one.holder().client, other.holder().client, inode));
        }
    }

    private static boolean isSafe(Held lock) {
        return lock.holder().client.process.isAlive()
                && lock.holder().file.locks().areSafe();
    }
}
