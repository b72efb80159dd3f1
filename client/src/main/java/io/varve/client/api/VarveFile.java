package io.varve.client.api;

import com.google.common.primitives.Longs;
import io.varve.client.model.Stat;
import io.varve.client.open.OpenInode;
import io.varve.client.read.FileReader;
import io.varve.client.session.MetaSession;
import io.varve.client.write.FileWriter;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Expiry;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Clone;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Concat;
import io.varve.protocol.wire.Fallocate;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.Locate;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Seek;
import io.varve.protocol.wire.SetAttributes;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * An open file, safe for several threads. Writes are buffered, and other clients see them within a second. If one is
 * lost, every later write, sync and close of this file fails.
 */
public final class VarveFile implements AutoCloseable {
    /** What a stream gives {@link #read(long, ByteBuffer, Duration)}. With a writer's own delay it stays within the second. */
    public static final Duration STREAM_LAG = Duration.ofMillis(200);

    private static final int COPY_STEP_BYTES = 1 << 20;
    private static final long MAX_COPY_BYTES = 64 << 20;
    private static final long LONGEST_LOCK_POLL_MILLIS = 50;

    private final VarveClient client;
    private final MetaSession session;
    private final OpenInode open;
    private final FileWriter writer;
    private final FileReader reader;
    private final FileWriter.Author author;
    private final Handle handle;
    private final Stat statAtOpen;
    private final Set<OpenInode.LockOwner> lockedThroughThis = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean closed = new AtomicBoolean();
    private volatile Seen lastSeen;

    private record Seen(Attributes file, Expiry at) {}

    VarveFile(VarveClient client, OpenInode open, Caller caller, Handle handle, Stat stat) {
        this.client = client;
        this.open = open;
        this.handle = handle;
        session = client.session;
        statAtOpen = stat;
        lastSeen = new Seen(stat.attributes(), Expiry.now(Environment.SYSTEM));
        writer = open.writer();
        reader = new FileReader(session, client.chunks, caller, handle);
        author = new FileWriter.Author(caller, handle, writer.loss());
    }

    /** It carries the rights that the file was opened with. */
    public Handle handle() {
        return handle;
    }

    public Stat statAtOpen() {
        return statAtOpen;
    }

    public Stat stat() throws FsException {
        return client.as(author.caller()).stat(handle);
    }

    /** Fills the target, short only at the file's end, and returns the number of bytes: zero at or past the end. */
    public int read(long offset, ByteBuffer target) throws FsException {
        require(handle.getReadable(), offset);
        long end = Math.min(Limits.FILE_BYTES, offset) + target.remaining();
        long unsavedEnd = writer.unsavedEnd();
        Attributes file = null;
        if (unsavedEnd == 0 || !writer.hasUnsavedIn(Math.min(offset, end), end)) {
            file = session.committed(author.caller(), handle);
        }
        // Only committed bytes are read, so this client's own writes are committed when they matter.
        if (file == null || Math.min(end, unsavedEnd) > file.getSize()) {
            writer.drain();
            file = session.committed(author.caller(), handle);
        }
        lastSeen = new Seen(file, Expiry.now(Environment.SYSTEM));
        return reader.read(file, offset, target);
    }

    /**
     * A read that spares the meta server a question, and in return may miss what other clients have changed within the lag.
     * One that goes past the end as last seen misses nothing, nor does one under a lock.
     */
    public int read(long offset, ByteBuffer target, Duration lag) throws FsException {
        require(handle.getReadable(), offset);
        Seen seen = lastSeen;
        boolean willDo = !writer.hasBeenUsed()
                && open.lockOwners().isEmpty()
                && offset <= seen.file().getSize() - target.remaining()
                && Duration.ofNanos(-seen.at().nanosLeft()).compareTo(lag) < 0;
        return willDo ? reader.read(seen.file(), offset, target) : read(offset, target);
    }

    /** Takes all that remains in the source. */
    public void write(long offset, ByteBuffer source) throws FsException {
        require(handle.getWritable(), offset);
        writer.write(author, offset, source);
    }

    /** Writes at the file's true end, in one piece whoever else appends, and returns the offset. */
    public long append(ByteBuffer source) throws FsException {
        require(handle.getWritable(), 0);
        return writer.write(author, FileWriter.APPEND, source);
    }

    /** Returns when all that this client has written to the file is durable and visible to every client. */
    public void sync() throws FsException {
        writer.drain();
        writer.requireNoLoss(author);
    }

    /** What close(2) does for one of several descriptors: syncs if this file writes, and expects no more writes. */
    public void flush() throws FsException {
        if (handle.getWritable()) {
            writer.drainAndRelease(false);
            writer.requireNoLoss(author);
        }
    }

    /** Syncs, and waits until the write lease is given up, which {@link #close} may leave to the background. */
    public void releaseLease() throws FsException {
        writer.drainAndRelease(true);
        writer.requireNoLoss(author);
    }

    public Stat truncate(long size) throws FsException {
        require(handle.getWritable(), size);
        return client.as(author.caller())
                .setAttributes(SetAttributes.newBuilder()
                        .setInode(handle)
                        .setSize(size)
                        .build());
    }

    /** Extends the file unless the size is kept, and with {@code zero} makes the range a hole. Reserves no space. */
    public void fallocate(long offset, long length, boolean zero, boolean keepSize) throws FsException {
        writer.between(() -> session.change(request()
                .setFallocate(Fallocate.newBuilder()
                        .setFile(handle)
                        .setOffset(offset)
                        .setLength(length)
                        .setZero(zero)
                        .setKeepSize(keepSize))));
    }

    /**
     * Shares a range of the source, moving no data, but copies what has fewer copies than this file must. Returns how
     * much, which may be less; zero at the source's end.
     */
    public long cloneFrom(VarveFile source, long sourceOffset, long offset, long length) throws FsException {
        source.writer.drain();
        writer.requireNoLoss(author);
        Clone.Builder range = Clone.newBuilder()
                .setSource(source.handle)
                .setSourceOffset(sourceOffset)
                .setTarget(handle)
                .setTargetOffset(offset)
                .setLength(length);
        try {
            return writer.between(() -> session.change(request().setClone(range)))
                    .reply()
                    .getNumber();
        } catch (FsException e) {
            if (e.code() != Code.EXDEV) {
                throw e;
            }
        }
        long toNextHole = source.seek(sourceOffset, true) - sourceOffset;
        // A hole that has been punched just now is copied as zeros, since returning zero would mean the end.
        return copyFrom(source, sourceOffset, offset, Longs.min(length, Math.max(1, toNextHole), MAX_COPY_BYTES));
    }

    /**
     * Moves the parts' content to the end of this file and removes their names, all in one step and moving no data.
     * EXDEV if a part has fewer copies than this file must.
     */
    public void concat(List<Name> parts) throws FsException {
        FeatureLevel.require(session.featureLevel(), FeatureLevel.SECOND, "Concat");
        client.openInodes.drainAll();
        writer.requireNoLoss(author);
        writer.between(() -> session.change(
                request().setConcat(Concat.newBuilder().setTarget(handle).addAllParts(parts))));
    }

    private long copyFrom(VarveFile source, long sourceOffset, long offset, long length) throws FsException {
        ByteBuffer step = ByteBuffer.allocate((int) Math.min(length, COPY_STEP_BYTES));
        long done = 0;
        while (done < length
                && source.read(sourceOffset + done, step.clear().limit((int) Math.min(length - done, COPY_STEP_BYTES)))
                        > 0) {
            write(offset + done, step.flip());
            done += step.limit();
        }
        sync();
        return done;
    }

    /** The next hole or the next data from the offset, as lseek(2) finds them. */
    public long seek(long offset, boolean hole) throws FsException {
        writer.drain();
        return session.ask(request()
                        .setSeek(Seek.newBuilder()
                                .setFile(handle)
                                .setOffset(offset)
                                .setHole(hole)))
                .reply()
                .getNumber();
    }

    /** Where the committed bytes of a range are. A long answer stops early; ask again from its end. */
    public Layout locate(long offset, long length) throws FsException {
        return session.ask(request()
                        .setLocate(Locate.newBuilder()
                                .setFile(handle)
                                .setOffset(offset)
                                .setLength(length)))
                .reply()
                .getLayout();
    }

    /** For a reader of one range: bytes from this offset on are fetched only when they are asked for. */
    public void stopReadAheadAt(long offset) {
        reader.stopReadAheadAt(offset);
    }

    /** For a file that stays open but idle: frees what was read ahead. */
    public void dropReadAhead() {
        reader.close();
    }

    /** How many of the bytes fetched through this file came from servers on this host. */
    public long localBytesRead() {
        return reader.localBytes();
    }

    /**
     * Takes, changes or drops a lock for the whole cluster; its file field is filled in. A conflict is EAGAIN, or with
     * {@code wait} is waited out, for as long as it takes.
     */
    public void lock(Lock wanted, boolean wait) throws FsException {
        OpenInode.LockOwner owner = new OpenInode.LockOwner(wanted.getOwner(), wanted.getFlock());
        // If the session expires, the record of the owner goes with it; so must this request.
        long sessionId = session.id();
        if (wanted.getKind()
                != Lock.Kind.UNLOCK) { // Recorded first, since a request that was interrupted may still be granted.
            open.lockOwners().putIfAbsent(owner, false);
            lockedThroughThis.add(owner);
        } else if (!open.lockOwners().containsKey(owner)) {
            return;
        }
        // The next holder must find what was written under the lock.
        writer.drain();
        for (long pauseMillis = 1; ; pauseMillis = Math.min(LONGEST_LOCK_POLL_MILLIS, 2 * pauseMillis)) {
            try {
                session.change(request()
                        .setSession(sessionId)
                        .setLock(wanted.toBuilder().setFile(handle)));
                if (wanted.getKind() != Lock.Kind.UNLOCK) {
                    open.lockOwners().replace(owner, true);
                }
                return;
            } catch (FsException e) {
                if (e.code() != Code.EAGAIN || !wait) {
                    throw e;
                }
                Waits.pause(Duration.ofMillis(pauseMillis));
            }
        }
    }

    /** Drops all of one owner's locks of one kind; free of cost if it took none. */
    public void unlockAll(long owner, boolean flock) throws FsException {
        OpenInode.LockOwner holder = new OpenInode.LockOwner(owner, flock);
        long sessionId = session.id();
        // Forgotten first, so that a lock which the owner takes meanwhile stays on record.
        Boolean granted = open.lockOwners().remove(holder);
        lockedThroughThis.remove(holder);
        if (granted == null) {
            return;
        }
        try {
            writer.drain();
            session.change(request()
                    .setSession(sessionId)
                    .setLock(Lock.newBuilder()
                            .setFile(handle)
                            .setOwner(owner)
                            .setFlock(flock)
                            .setLast(Long.MAX_VALUE)));
        } catch (FsException e) {
            if (e.code() == Code.EINTR && !closed.get()) {
                open.lockOwners().putIfAbsent(holder, granted);
                lockedThroughThis.add(holder);
            } else if (e.code() == Code.EINTR || e.code() == Code.UNREACHABLE) {
                // Nobody will try again, and the lock would outlive its holder.
                session.abandon(sessionId);
            }
            throw e;
        }
    }

    /** An owner's fcntl locks end when the other open file of this inode is closed, and no longer with this one. */
    public void passLocks(long owner, VarveFile heir) {
        OpenInode.LockOwner holder = new OpenInode.LockOwner(owner, false);
        if (lockedThroughThis.remove(holder)) {
            heir.lockedThroughThis.add(holder);
        }
    }

    /** A lock that stands in the way of this one, or null. */
    public @Nullable Lock testLock(Lock wanted) throws FsException {
        MetaReply reply = session.ask(request().setTestLock(wanted.toBuilder().setFile(handle)))
                .reply();
        return reply.hasConflict() ? reply.getConflict() : null;
    }

    /** Whether locks taken through this file are certain to be held right now. */
    public boolean locksAreSafe() {
        return session.cache().isCurrent() && writer.lossOf(author) == null;
    }

    /** Flushes, and drops the locks that were taken through this file. */
    @Override
    public void close() throws FsException {
        if (closed.getAndSet(true)) {
            return;
        }
        try {
            flush();
        } finally {
            reader.close();
            try {
                for (OpenInode.LockOwner owner : lockedThroughThis) {
                    unlockAll(owner.owner(), owner.flock());
                }
            } finally {
                client.openInodes.release(open);
            }
        }
    }

    FileWriter.Author author() {
        return author;
    }

    private MetaRequest.Builder request() {
        return MetaRequest.newBuilder().setCaller(author.caller());
    }

    private void require(boolean right, long offset) throws FsException {
        if (!right || closed.get()) {
            throw FsException.of(Code.EBADF, "The file is not open for that.");
        }
        if (offset < 0) {
            throw FsException.of(Code.EINVAL, "An offset cannot be negative.");
        }
    }
}
