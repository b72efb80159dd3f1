package io.varve.client.write;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.session.Answer;
import io.varve.client.session.MetaSession;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Seek;
import io.varve.protocol.wire.Space;
import io.varve.protocol.wire.SpaceQuery;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Gets a file's write lease, and room under its quota, for each write. Called under the {@link FileWriter}'s mutex. */
final class LeaseHolder {
    private final MetaSession session;
    private final BatchQueue batches;
    private final LostWrites losses;
    private final AtomicReference<@Nullable WriteLease> latest = new AtomicReference<>();

    /** Where a write starts, and the lease under which it has room. */
    record Reservation(WriteLease lease, long start) {}

    LeaseHolder(MetaSession session, BatchQueue batches, LostWrites losses) {
        this.session = session;
        this.batches = batches;
        this.losses = losses;
    }

    /**
     * Needs no mutex. The file's end counts as unknown: between the create's reply and this call, the lease may have been
     * handed to another client, which may have written.
     */
    void created(Author author, Answer grant) {
        latest.compareAndSet(null, new WriteLease(author, grant, WriteLease.UNKNOWN_END, losses.latest()));
    }

    /** Needs no mutex. A lease from before a loss counts as none, since its idea of the end includes the lost writes. */
    @Nullable
    WriteLease held() {
        WriteLease lease = latest.get();
        return lease == null || losses.anySince(lease.lossAtGrant) ? null : lease;
    }

    void forget() {
        latest.set(null);
    }

    /** Null unless the lease that is held serves this author, and knows the file's end if that is needed. */
    @Nullable
    WriteLease usable(Author author, boolean needsEnd) {
        WriteLease lease = held();
        return lease != null
                        && lease.serves(author, session.id())
                        && (!needsEnd || lease.fileEnd != WriteLease.UNKNOWN_END)
                ? lease
                : null;
    }

    CompletableFuture<WriteLease> acquire(Waiter waiter, Author author, boolean needsEnd) {
        WriteLease lease = usable(author, needsEnd);
        return lease != null ? CompletableFuture.completedFuture(lease) : acquireAgain(waiter, author);
    }

    /** The lease's idea of the room may be too small or out of date, so EDQUOT comes only after asking the leader. */
    CompletableFuture<Reservation> reserve(Waiter waiter, Author author, WriteLease lease, long offset, int length)
            throws FsException {
        long start = lease.startOf(offset, length);
        if (lease.room.take(start, start + length)) {
            return CompletableFuture.completedFuture(new Reservation(lease, start));
        }
        return acquireAgain(waiter, author).thenCompose(Async.checked(fresh -> {
            long from = fresh.startOf(offset, length);
            return learnFilled(waiter, fresh, from, from + length).thenCompose(Async.checked(learned -> {
                if (!fresh.room.take(from, from + length)) {
                    return refuse(waiter, author);
                }
                return CompletableFuture.completedFuture(new Reservation(fresh, from));
            }));
        }));
    }

    /** Fails with EDQUOT, once it has asked whose quota that is. A leader of the last release does not say. */
    private CompletableFuture<Reservation> refuse(Waiter waiter, Author author) {
        return session.ask(
                        waiter,
                        MetaRequest.newBuilder()
                                .setCaller(author.caller)
                                .setSpace(SpaceQuery.newBuilder().setInode(author.handle)))
                .thenCompose(Async.checked(answer -> {
                    Space space = answer.reply().getSpace();
                    throw space.getQuotaPath().isEmpty()
                            ? FsException.of(Code.EDQUOT, "A directory above the file has used up its quota of bytes.")
                            : FsException.of(
                                    Code.EDQUOT,
                                    "The directory %s has used up its quota of %s; see 'varve quota show'.",
                                    Quoting.of(space.getQuotaPath()),
                                    Units.describe(space.getTotalBytes()));
                }));
    }

    /** Saves first, so that the size and the room in the reply count every earlier write. */
    private CompletableFuture<WriteLease> acquireAgain(Waiter waiter, Author author) {
        return waiter.awaitShared(batches.flush())
                .thenCompose(saved -> session.change(
                        waiter,
                        MetaRequest.newBuilder().setCaller(author.caller).setAcquireWrite(author.handle)))
                .thenApply(grant -> {
                    WriteLease lease = new WriteLease(
                            author, grant, grant.reply().getInodes(0).getSize(), losses.latest());
                    latest.set(lease);
                    return lease;
                });
    }

    /** Asks the leader which parts of [start, end) hold data, since overwriting those takes no room. */
    private CompletableFuture<Void> learnFilled(Waiter waiter, WriteLease lease, long start, long end) {
        AtomicLong at = new AtomicLong(start);
        return Async.repeatWhile(
                () -> at.get() < Math.min(end, lease.fileEnd),
                () -> seek(waiter, lease, at.get(), false)
                        .thenCompose(data -> (data < end
                                        ? seek(waiter, lease, data, true)
                                        : CompletableFuture.completedFuture(data))
                                .thenAccept(hole -> {
                                    lease.room.noteFilled(data, hole);
                                    at.set(hole);
                                })));
    }

    private CompletableFuture<Long> seek(Waiter waiter, WriteLease lease, long offset, boolean hole) {
        Seek.Builder seek =
                Seek.newBuilder().setFile(lease.author.handle).setOffset(offset).setHole(hole);
        return session.ask(
                        waiter,
                        MetaRequest.newBuilder().setCaller(lease.author.caller).setSeek(seek))
                .thenApply(answer -> answer.reply().getNumber())
                .exceptionallyCompose(Async.recovering(failure -> {
                    if (failure.code() != Code.ENXIO) {
                        throw failure;
                    }
                    return CompletableFuture.completedFuture(Math.max(offset, lease.fileEnd));
                }));
    }
}
