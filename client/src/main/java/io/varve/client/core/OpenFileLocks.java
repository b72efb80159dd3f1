package io.varve.client.core;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.open.LockOwners;
import io.varve.client.open.OpenInode;
import io.varve.client.session.MetaSession;
import io.varve.client.write.Author;
import io.varve.client.write.FileWriter;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;

/** The locks that are taken through one open file. {@code VarveFile} documents each call. */
public final class OpenFileLocks {
    private static final Duration FIRST_POLL = Duration.ofMillis(1);
    private static final Duration LONGEST_POLL = Duration.ofMillis(50);

    private final Environment environment;
    private final MetaSession session;
    private final FileWriter writer;
    private final LockOwners owners;
    private final Caller caller;
    private final Handle handle;
    private final Author author;
    /** Those whose locks end when this file is closed. */
    private final Set<LockOwners.Owner> own = ConcurrentHashMap.newKeySet();

    OpenFileLocks(AsyncClient client, OpenInode open, Caller caller, Handle handle, Author author) {
        this.caller = caller;
        this.handle = handle;
        this.author = author;
        environment = client.environment;
        session = client.session();
        writer = open.writer();
        owners = open.lockOwners();
    }

    public CompletableFuture<Void> lock(Waiter waiter, Lock wanted, boolean wait) {
        LockOwners.Owner owner = new LockOwners.Owner(wanted.getOwner(), wanted.getFlock());
        // If the session expires, the record of the owner goes with it; so the request must not go on in the next.
        long sessionId = session.id();
        if (wanted.getKind() == Lock.Kind.UNLOCK) {
            return owners.contains(owner) ? set(waiter, sessionId, wanted, wait) : Async.done();
        }
        int expiries = owners.asking(owner);
        own.add(owner);
        return set(waiter, sessionId, wanted, wait).thenCompose(Async.checked(granted -> {
            if (!owners.granted(owner, expiries)) {
                throw FsException.of(Code.SESSION_EXPIRED, "The session ended just after the lock was granted.");
            }
            return Async.done();
        }));
    }

    public CompletableFuture<Void> unlockAll(Waiter waiter, long ownerId, boolean flock) {
        LockOwners.Owner owner = new LockOwners.Owner(ownerId, flock);
        long sessionId = session.id();
        // Forgotten first, so that a lock which the owner takes meanwhile stays on record.
        Boolean gotLock = owners.remove(owner);
        own.remove(owner);
        if (gotLock == null) {
            return Async.done();
        }
        Lock everything = Lock.newBuilder()
                .setOwner(ownerId)
                .setFlock(flock)
                .setLast(Long.MAX_VALUE)
                .build();
        return set(waiter, sessionId, everything, false).exceptionallyCompose(Async.recovering(failure -> {
            if (failure.code() == Code.EINTR && !author.isClosed()) {
                owners.restore(owner, gotLock);
                own.add(owner);
            } else if (failure.code() == Code.EINTR || failure.code() == Code.UNREACHABLE) {
                // Nobody will try again, and the lock would outlive its holder.
                session.abandon(sessionId);
            }
            throw failure;
        }));
    }

    public void pass(long ownerId, OpenFileLocks heir) {
        LockOwners.Owner owner = new LockOwners.Owner(ownerId, false);
        if (own.remove(owner)) {
            heir.own.add(owner);
        }
    }

    public CompletableFuture<Optional<Lock>> test(Waiter waiter, Lock wanted) {
        return session.ask(waiter, request().setTestLock(wanted.toBuilder().setFile(handle)))
                .thenApply(answer -> answer.reply().hasConflict()
                        ? Optional.of(answer.reply().getConflict())
                        : Optional.empty());
    }

    public boolean areSafe() {
        return session.cache().isCurrent() && !writer.losses().affects(author);
    }

    CompletableFuture<Void> unlockOwn(Waiter waiter) {
        return Async.forEach(List.copyOf(own), owner -> unlockAll(waiter, owner.id(), owner.flock()));
    }

    /** Saves first, since the next holder must find what was written under the lock. */
    private CompletableFuture<Void> set(Waiter waiter, long sessionId, Lock wanted, boolean wait) {
        Lock lock = wanted.toBuilder().setFile(handle).build();
        Backoff polls = new Backoff(FIRST_POLL, LONGEST_POLL);
        AtomicBoolean isSet = new AtomicBoolean();
        Async.Step<Void> tryOnce =
                () -> session.change(waiter, request().setSession(sessionId).setLock(lock))
                        .thenRun(() -> isSet.set(true))
                        .exceptionallyCompose(Async.recovering(failure -> {
                            if (failure.code() != Code.EAGAIN || !wait) {
                                throw failure;
                            }
                            return waiter.await(Async.pause(environment, polls.next()));
                        }));
        return writer.drain(waiter).thenCompose(drained -> Async.repeatWhile(() -> !isSet.get(), tryOnce));
    }

    private MetaRequest.Builder request() {
        return MetaRequest.newBuilder().setCaller(caller);
    }
}
