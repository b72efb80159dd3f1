package io.varve.client.write;

import io.varve.client.session.Answer;
import io.varve.client.session.MetaCache;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Commit;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One client's writes to one file. They gather in batches, which are sent and synced side by side and committed in
 * order. When one is lost, so are all after it: the file never has a gap where a write should be.
 */
public final class FileWriter {
    /** As the offset of a write: the file's true end. */
    public static final long APPEND = -1;

    private static final Logger LOG = LoggerFactory.getLogger(FileWriter.class);
    /** Leaves the rest of the promised second for syncing and committing. */
    private static final long COMMIT_AFTER_NANOS = Duration.ofMillis(200).toNanos();

    private static final int MAX_BATCHES_IN_FLIGHT = 5;

    private final long inode;
    private final WriteBack shared;
    private final Runnable onLoss;
    /** Held across a whole write, and wherever the lease changes hands. Unlike the monitor, it is held while waiting. */
    private final ReentrantLock gate = new ReentrantLock(true);

    private final Deque<Batch> inFlight = new ArrayDeque<>();
    private @Nullable Batch filling;
    private @Nullable WriteLease lease;
    private @Nullable ChunkStream ownStream;
    private long unsavedEnd;
    private long unsavedBytes;
    private long lastWriteNanos;
    private volatile @Nullable Loss loss;
    private volatile boolean used;

    /** An open file that writes. It has seen the losses up to the given one, which were before its time. */
    public record Author(
            Caller caller, Handle handle, @Nullable Loss lossAtOpen) {}

    /** Compared by identity. */
    public static final class Loss {
        private volatile @Nullable Throwable cause;
        private volatile boolean reported;
        /** Files that were opened in a later generation had no part in it: they would have taken the lease first. */
        volatile long generation = Long.MAX_VALUE;

        FsException report() {
            reported = true;
            Throwable known = cause;
            return known == null
                    ? FsException.of(Code.EIO, "A write was lost.")
                    : new FsException(FsException.from(known).failure());
        }
    }

    /** A change to the file by other means than writing. */
    public interface Change {
        Answer run() throws FsException;
    }

    public FileWriter(long inode, WriteBack shared, Runnable onLoss) {
        this.inode = inode;
        this.shared = shared;
        this.onLoss = onLoss;
    }

    public @Nullable Loss loss() {
        return loss;
    }

    /** Whether this client may have changed the file while it has had it open. */
    public boolean hasBeenUsed() {
        return used;
    }

    /** Takes note of the lease that came with creating the file. */
    public synchronized void created(Author author, long session, MetaReply grant) {
        if (lease == null) {
            lease = new WriteLease(author, session, -1, grant);
        }
    }

    /** Takes all that remains in the source, and returns the offset at which it went. */
    public long write(Author author, long offset, ByteBuffer source) throws FsException {
        enter();
        try {
            requireNoLoss(author);
            int length = source.remaining();
            WriteLease held = acquire(author, offset == APPEND);
            shared.requireWritable(held.streamKey);
            long start = startOf(held, offset, length);
            if (!held.room.take(start, start + length)) {
                held = renew(author);
                start = startOf(held, offset, length);
                held.learnFilled(shared.session, start, start + length);
                if (!held.room.take(start, start + length)) {
                    throw FsException.of(Code.EDQUOT, "A directory above the file has used up its quota of bytes.");
                }
            }
            for (long at = start; source.hasRemaining(); ) {
                int step = Math.min(source.remaining(), Checksums.MAX_FRAME_BYTES);
                awaitRoom(step);
                buffer(author, held, at, source.slice(source.position(), step));
                source.position(source.position() + step);
                at += step;
            }
            return start;
        } finally {
            gate.unlock();
        }
    }

    /** Waits until everything written so far is durable or lost. */
    public void drain() throws FsException {
        Waits.await(cut(false));
    }

    /** Like {@link #drain}, and gives up the lease if there was anything to commit, or else on request. */
    public void drainAndRelease(boolean always) throws FsException {
        CompletableFuture<Void> done;
        enter();
        try {
            synchronized (this) {
                done = cut(always || filling != null);
            }
        } finally {
            gate.unlock();
        }
        Waits.await(done);
    }

    /** For the last close, when no write can be under way. */
    public CompletableFuture<Void> finish() {
        return cut(true);
    }

    /**
     * Commits and gives up the lease, even one that came in a reply that nobody waited for. The
     * callback runs just before, from when on a request for the lease must be taken as a new one.
     */
    public void yieldLease(Runnable beforeRelease) throws FsException {
        enter();
        try {
            Waits.await(cut(false));
            synchronized (this) {
                lease = null;
                giveBackStream();
            }
            beforeRelease.run();
            shared.session.change(MetaRequest.newBuilder()
                    .setCommit(Commit.newBuilder()
                            .setFile(Handle.newBuilder().setInode(inode))
                            .setReleaseLease(true)));
        } finally {
            gate.unlock();
        }
    }

    /** Runs the change after all earlier writes and before all later ones. */
    public Answer between(Change change) throws FsException {
        enter();
        try {
            drain();
            synchronized (this) {
                if (lease != null) {
                    lease.fileEnd = -1;
                    lease.room.forget();
                }
            }
            return change.run();
        } finally {
            gate.unlock();
        }
    }

    /** As {@link #between}, for a change after which the lease must be taken anew. */
    public Answer betweenLeases(Change change) throws FsException {
        return between(() -> {
            synchronized (this) {
                if (lease != null) {
                    lease.outdated = true;
                }
            }
            return change.run();
        });
    }

    public void requireNoLoss(Author author) throws FsException {
        Loss latest = lossOf(author);
        if (latest != null) {
            throw latest.report();
        }
    }

    public @Nullable Loss lossOf(Author author) {
        Loss latest = loss;
        return latest == null
                        || latest.equals(author.lossAtOpen())
                        || latest.generation < author.handle().getGeneration()
                ? null
                : latest;
    }

    /** Throws a loss that no write, sync or close has thrown yet. */
    public void requireNoUnreportedLoss() throws FsException {
        Loss latest = loss;
        if (latest != null && !latest.reported) {
            throw latest.report();
        }
    }

    public synchronized boolean hasUnsavedIn(long offset, long end) {
        return (filling != null && filling.overlaps(offset, end))
                || inFlight.stream().anyMatch(batch -> batch.overlaps(offset, end));
    }

    /** Zero when everything is saved. */
    public synchronized long unsavedEnd() {
        return unsavedEnd;
    }

    /** Drops what is unsaved, and fails every later write and sync of the files that are open now. */
    public void lose(FsException cause) {
        lose(new Loss(), cause);
    }

    /** The loss is recorded before anything that could fail in turn. */
    private synchronized void lose(Loss next, @Nullable Throwable cause) {
        next.cause = cause;
        loss = next;
        lease = null;
        Batch dropped = filling;
        filling = null;
        if (dropped != null) {
            discard(dropped);
        }
        giveBackStream();
        onLoss.run();
        LOG.warn("Writing to inode {} failed: {}", inode, cause instanceof FsException ? cause.getMessage() : cause);
    }

    /** Batches that are queued behind one that has made progress are not waiting for an absent cluster. */
    synchronized void restartWaitsAfter(long sequence) {
        inFlight.stream().filter(batch -> batch.sequence > sequence).forEach(this::restartWait);
        if (filling != null) {
            restartWait(filling);
        }
    }

    private void restartWait(Batch batch) {
        batch.deadlineNanos = shared.session.deadlineNanos();
    }

    synchronized void commitIfDue() {
        if (filling != null && inFlight.size() < 2 && System.nanoTime() - filling.startedNanos > COMMIT_AFTER_NANOS) {
            cut(false);
        }
    }

    private void enter() throws FsException {
        used = true;
        try {
            gate.lockInterruptibly();
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    private static long startOf(WriteLease held, long offset, int length) throws FsException {
        long start = offset == APPEND ? held.fileEnd : offset;
        if (start > Limits.FILE_BYTES - length) {
            throw FsException.of(Code.EFBIG, "A file holds at most %s.", Units.describe(Limits.FILE_BYTES));
        }
        return start;
    }

    private WriteLease acquire(Author author, boolean needsEnd) throws FsException {
        synchronized (this) {
            if (lease != null && lease.serves(author, shared.session.id()) && (!needsEnd || lease.fileEnd >= 0)) {
                return lease;
            }
        }
        return renew(author);
    }

    private WriteLease renew(Author author) throws FsException {
        drain();
        MetaRequest.Builder request =
                MetaRequest.newBuilder().setCaller(author.caller()).setAcquireWrite(author.handle());
        Answer answer = shared.session.change(request);
        synchronized (this) {
            giveBackStream();
            lease = new WriteLease(
                    author, request.getSession(), answer.reply().getInodes(0).getSize(), answer.reply());
            return lease;
        }
    }

    private void awaitRoom(int bytes) throws FsException {
        Batch oldest;
        synchronized (this) {
            oldest = inFlight.size() >= MAX_BATCHES_IN_FLIGHT ? inFlight.getFirst() : null;
        }
        if (oldest != null) {
            Waits.await(oldest.done);
        }
        try {
            // Every batch gives its memory back unless it makes progress, within the session's patience.
            shared.bufferBytes.acquire(bytes);
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    private synchronized void buffer(Author author, WriteLease held, long offset, ByteBuffer bytes) throws FsException {
        int length = bytes.remaining();
        try {
            requireNoLoss(author);
        } catch (FsException e) {
            shared.bufferBytes.release(length);
            throw e;
        }
        if (filling == null) {
            filling = new Batch(shared.session.deadlineNanos());
            filling.ifLost.generation = author.handle().getGeneration();
            shared.dirty.add(this);
        }
        lastWriteNanos = Instant.EPOCH.until(Instant.now(), ChronoUnit.NANOS);
        filling.mtimeNanos = lastWriteNanos;
        Batch batch = filling;
        try {
            batch.add(offset, bytes, ownStream != null && !inFlight.isEmpty());
        } catch (RuntimeException | Error e) {
            // Its frames may now hold bytes that no segment accounts for, which would shift all later ones.
            shared.bufferBytes.release(length);
            lose(batch.ifLost, e);
            throw e;
        }
        if (held.fileEnd >= 0) {
            held.fileEnd = Math.max(held.fileEnd, offset + length);
        }
        unsavedEnd = Math.max(unsavedEnd, offset + length);
        unsavedBytes += length;
        publishUnsaved();
        if (batch.isFull()) {
            cut(false);
        }
    }

    /** Starts the batch that is filling on its way, and returns when the latest batch is done. */
    private synchronized CompletableFuture<Void> cut(boolean release) {
        Batch previous = inFlight.peekLast();
        WriteLease held = lease;
        if (held == null || (filling == null && !release)) {
            return previous == null ? CompletableFuture.completedFuture(null) : previous.done;
        }
        Batch batch = filling == null ? new Batch(shared.session.deadlineNanos()) : filling;
        if (ownStream == null && batch.bytes() > Checksums.MAX_FRAME_BYTES) {
            ownStream = shared.pipelines.borrow(held.streamKey);
        }
        ChunkStream stream = ownStream != null ? ownStream : shared.pipelines.shared(held.streamKey);
        Loss lossAtCut = loss;
        batch.sequence = shared.lastSequence.incrementAndGet();
        inFlight.add(batch);
        filling = null;
        try {
            if (release) {
                lease = null;
                giveBackStream();
            }
            shared.threads.execute(() -> save(batch, previous, stream, held, release, lossAtCut));
        } catch (RuntimeException | Error e) {
            // No thread took it, so it ends with the one before, to keep the order.
            batch.failure = e;
            (previous == null ? CompletableFuture.<Void>completedFuture(null) : previous.done)
                    .thenRun(() -> end(batch, lossAtCut));
        }
        return batch.done;
    }

    private void save(
            Batch batch,
            @Nullable Batch previous,
            ChunkStream stream,
            WriteLease held,
            boolean release,
            @Nullable Loss lossAtCut) {
        try {
            if (previous != null) {
                previous.sent.join();
            }
            requireNoLossSince(lossAtCut);
            shared.store(batch, stream, extents -> {
                if (previous != null) {
                    previous.done.join();
                }
                requireNoLossSince(lossAtCut);
                shared.session.change(
                        MetaRequest.newBuilder()
                                .setCaller(held.author.caller())
                                .setSession(held.session)
                                .setCommit(Commit.newBuilder()
                                        .setFile(held.author.handle())
                                        .addAllExtents(extents)
                                        .setMtimeNanos(batch.mtimeNanos)
                                        .setReleaseLease(release)),
                        batch.deadlineNanos);
                batch.committed = true;
            });
        } catch (Throwable e) {
            batch.failure = e;
        } finally {
            batch.sent.complete(null);
            if (previous != null) {
                previous.done.join();
            }
            end(batch, lossAtCut);
        }
    }

    private void requireNoLossSince(@Nullable Loss known) throws FsException {
        if (!Objects.equals(loss, known)) {
            throw FsException.of(Code.EIO, "An earlier write was lost.");
        }
    }

    /** A batch is lost unless it is known to be committed, whatever became of the attempt. */
    private void end(Batch batch, @Nullable Loss lossAtCut) {
        try {
            synchronized (this) {
                try {
                    if (!batch.committed && batch.bytes() > 0 && Objects.equals(loss, lossAtCut)) {
                        lose(batch.ifLost, batch.failure);
                    }
                } finally {
                    inFlight.remove(batch);
                    discard(batch);
                }
            }
        } finally {
            batch.sent.complete(null);
            batch.done.complete(null);
        }
    }

    private void discard(Batch batch) {
        batch.release();
        shared.bufferBytes.release(batch.bytes());
        unsavedBytes -= batch.bytes();
        if (unsavedBytes == 0) {
            unsavedEnd = 0;
            shared.dirty.remove(this);
        }
        publishUnsaved();
    }

    private void publishUnsaved() {
        shared.session
                .cache()
                .setUnsaved(
                        inode,
                        unsavedBytes == 0 ? null : new MetaCache.Unsaved(unsavedEnd, unsavedBytes, lastWriteNanos));
    }

    private void giveBackStream() {
        if (ownStream != null) {
            shared.pipelines.giveBack(ownStream);
            ownStream = null;
        }
    }
}
