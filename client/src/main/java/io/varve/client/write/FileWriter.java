package io.varve.client.write;

import io.varve.client.session.Answer;
import io.varve.client.session.MetaCache;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Attributes;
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
    private @Nullable Lease lease;
    private @Nullable ChunkStream ownStream;
    private long unsavedEnd;
    private long unsavedBytes;
    private long lastWriteNanos;
    private volatile @Nullable Loss loss;
    private volatile boolean used;

    /** An open file that writes. It has seen the losses up to the given one, which were before its time. */
    public record Author(
            Caller caller,
            Handle handle,
            int replication,
            @Nullable Loss lossAtOpen) {
        ChunkStream.Key streamKey() {
            return new ChunkStream.Key(caller, replication);
        }
    }

    /** Numbered, so that two with the same cause differ. */
    public record Loss(long number, FsException cause) {}

    /** A change to the file by other means than writing. */
    public interface Change {
        Answer run() throws FsException;
    }

    private static final class Lease {
        final Author author;
        final long session;
        /** Negative where the lease came with the file's creation, and may have been given up unseen. */
        long fileEnd;

        /** How large a quota let the file become when the lease was taken. */
        final long largestEnd;

        Lease(Author author, long session, long fileEnd, MetaReply grant) {
            largestEnd = grant.hasRoom()
                    ? grant.getInodes(0).getSize() + Math.min(grant.getRoom(), Limits.FILE_BYTES)
                    : Long.MAX_VALUE;
            this.author = author;
            this.session = session;
            this.fileEnd = fileEnd;
        }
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
            lease = new Lease(author, session, -1, grant);
        }
    }

    /** Takes all that remains in the source, and returns the offset at which it went. */
    public long write(Author author, long offset, ByteBuffer source) throws FsException {
        enter();
        try {
            requireNoLoss(author);
            shared.requireWritable(author.streamKey());
            Lease held = acquire(author, offset == APPEND);
            if ((offset == APPEND ? held.fileEnd : offset) > held.largestEnd - source.remaining()) {
                // A shell cannot see an error at close, so a write that the commit would be refused for is refused now.
                held = renew(author);
                long growth = offset == APPEND
                        ? source.remaining()
                        : Math.min(source.remaining(), offset + source.remaining() - held.fileEnd);
                if (growth > held.largestEnd - held.fileEnd) {
                    throw FsException.of(Code.EDQUOT, "A directory above the file has used up its quota of bytes.");
                }
            }
            long start = offset == APPEND ? held.fileEnd : offset;
            if (start > Limits.FILE_BYTES - source.remaining()) {
                throw FsException.of(Code.EFBIG, "A file holds at most %s.", Units.describe(Limits.FILE_BYTES));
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

    /** Like {@link #drain}, and gives up the lease if there was anything to commit. */
    public void drainAndRelease() throws FsException {
        CompletableFuture<Void> done;
        enter();
        try {
            synchronized (this) {
                done = cut(filling != null);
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
                }
            }
            return change.run();
        } finally {
            gate.unlock();
        }
    }

    /**
     * Whether there are unsaved writes, and all lie past the committed end. A new mode or mtime that went ahead of an
     * overwrite would expose the old bytes, or pass them off as current.
     */
    public synchronized boolean isOnlyLengthening() {
        Attributes committed = shared.session.cache().committed(inode);
        return unsavedEnd != 0 && committed != null && !hasUnsavedIn(0, committed.getSize());
    }

    /**
     * Sets the mtime, which is a sign that the writing is over, and gives up the lease. A lone batch is synced while the
     * change is logged, and is then committed with the new time.
     */
    public void endWithMtime(MetaRequest.Builder change) throws FsException {
        long mtimeNanos = change.getSetAttributes().getMtimeNanos();
        CompletableFuture<Long> stamp = new CompletableFuture<>();
        enter();
        try {
            if (cutToCommitWith(stamp, mtimeNanos)) {
                shared.session.changeBeforeCommit(change);
            } else {
                drainAndRelease();
                shared.session.change(change);
            }
            synchronized (this) {
                lastWriteNanos = mtimeNanos;
                publishUnsaved();
            }
        } finally {
            synchronized (this) {
                stamp.complete(lastWriteNanos);
            }
            gate.unlock();
        }
    }

    private synchronized boolean cutToCommitWith(CompletableFuture<Long> stamp, long mtimeNanos) {
        // A commit would make a time in the future the ctime too.
        if (filling == null || !inFlight.isEmpty() || mtimeNanos > lastWriteNanos) {
            return false;
        }
        filling.mtimeNanos = stamp;
        cut(true);
        return true;
    }

    public void requireNoLoss(Author author) throws FsException {
        Loss latest = loss;
        if (latest != null && !latest.equals(author.lossAtOpen())) {
            throw new FsException(latest.cause().failure());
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
    public synchronized void lose(FsException cause) {
        Loss last = loss;
        loss = new Loss(last == null ? 1 : last.number() + 1, cause);
        LOG.warn("Writing to inode {} failed: {}", inode, cause.getMessage());
        lease = null;
        giveBackStream();
        if (filling != null) {
            discard(filling);
            filling = null;
        }
        onLoss.run();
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

    private Lease acquire(Author author, boolean needsEnd) throws FsException {
        synchronized (this) {
            if (lease != null
                    && lease.session == shared.session.id()
                    && lease.author.caller().equals(author.caller())
                    && (!needsEnd || lease.fileEnd >= 0)) {
                return lease;
            }
        }
        return renew(author);
    }

    private Lease renew(Author author) throws FsException {
        drain();
        MetaRequest.Builder request =
                MetaRequest.newBuilder().setCaller(author.caller()).setAcquireWrite(author.handle());
        Answer answer = shared.session.change(request);
        synchronized (this) {
            giveBackStream();
            lease = new Lease(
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
            // Every batch gives its memory back within the session's patience.
            shared.bufferBytes.acquire(bytes);
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    private synchronized void buffer(Author author, Lease held, long offset, ByteBuffer bytes) throws FsException {
        int length = bytes.remaining();
        try {
            requireNoLoss(author);
        } catch (FsException e) {
            shared.bufferBytes.release(length);
            throw e;
        }
        if (filling == null) {
            filling = new Batch(shared.session.deadlineNanos());
            shared.dirty.add(this);
        }
        lastWriteNanos = Instant.EPOCH.until(Instant.now(), ChronoUnit.NANOS);
        filling.mtimeNanos = CompletableFuture.completedFuture(lastWriteNanos);
        filling.add(offset, bytes, ownStream != null && !inFlight.isEmpty());
        if (held.fileEnd >= 0) {
            held.fileEnd = Math.max(held.fileEnd, offset + length);
        }
        unsavedEnd = Math.max(unsavedEnd, offset + length);
        unsavedBytes += length;
        publishUnsaved();
        if (filling.isFull()) {
            cut(false);
        }
    }

    /** Starts the batch that is filling on its way, and returns when the latest batch is done. */
    private synchronized CompletableFuture<Void> cut(boolean release) {
        Batch previous = inFlight.peekLast();
        Lease held = lease;
        if (held == null || (filling == null && !release)) {
            return previous == null ? CompletableFuture.completedFuture(null) : previous.done;
        }
        Batch batch = filling == null ? new Batch(shared.session.deadlineNanos()) : filling;
        filling = null;
        inFlight.add(batch);
        if (ownStream == null && batch.bytes() > Checksums.MAX_FRAME_BYTES) {
            ownStream = shared.pipelines.borrow(held.author.streamKey());
        }
        ChunkStream stream = ownStream != null ? ownStream : shared.pipelines.shared(held.author.streamKey());
        if (release) {
            lease = null;
            giveBackStream();
        }
        Loss lossAtCut = loss;
        shared.threads.execute(() -> save(batch, previous, stream, held, release, lossAtCut));
        return batch.done;
    }

    private void save(
            Batch batch,
            @Nullable Batch previous,
            ChunkStream stream,
            Lease held,
            boolean release,
            @Nullable Loss lossAtCut) {
        Author author = new Author(held.author.caller(), held.author.handle(), held.author.replication(), lossAtCut);
        try {
            if (previous != null) {
                previous.sent.join();
            }
            requireNoLoss(author);
            shared.store(batch, stream, extents -> {
                if (previous != null) {
                    previous.done.join();
                }
                requireNoLoss(author);
                shared.session.change(
                        MetaRequest.newBuilder()
                                .setCaller(author.caller())
                                .setSession(held.session)
                                .setCommit(Commit.newBuilder()
                                        .setFile(author.handle())
                                        .addAllExtents(extents)
                                        .setMtimeNanos(batch.mtimeNanos.join())
                                        .setReleaseLease(release)),
                        batch.deadlineNanos);
            });
        } catch (FsException | RuntimeException | OutOfMemoryError e) {
            if (batch.bytes() > 0 && Objects.equals(loss, lossAtCut)) {
                lose(FsException.from(e));
            }
        } finally {
            batch.sent.complete(null);
            if (previous != null) {
                previous.done.join();
            }
            synchronized (this) {
                inFlight.remove(batch);
                discard(batch);
            }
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
