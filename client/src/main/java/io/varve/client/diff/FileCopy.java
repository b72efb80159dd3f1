package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFile;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Access;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChangedRange;
import io.varve.protocol.wire.Clone;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DifferencePosition;
import io.varve.protocol.wire.SetAttributes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** Gives a file of the target the bytes and holes of one of the source, in order of their offsets. */
final class FileCopy {
    private static final int STEP_BYTES = 1 << 20;

    /** After so many bytes the file is synced, so that a later run can go on from there. */
    static final long BYTES_PER_SYNC = 32 << 20;

    /** A clone takes an entry of the log whatever its length, so ranges this close are cloned as one. */
    private static final long CLONED_GAP_BYTES = 1 << 20;

    private final Update update;
    private final AsyncFile from;
    private final AsyncFile to;
    private final LongFunction<CompletableFuture<Void>> onSynced;
    private long unsynced;

    /** That of the target, if nobody but this has written to it. Kept only while cloning. */
    private long version;

    private FileCopy(Update update, AsyncFile from, AsyncFile to, LongFunction<CompletableFuture<Void>> onSynced) {
        this.update = update;
        this.from = from;
        this.to = to;
        this.onSynced = onSynced;
    }

    static FsException changedMeanwhile() {
        return FsException.of(Code.EBUSY, "Another program has changed it meanwhile.");
    }

    /**
     * Gives the target's attributes afterwards.
     *
     * @param old what the target holds, or null if it was empty
     * @param start the offset up to which an earlier run got
     * @param onSynced is given each offset that a later run could start from
     */
    static CompletableFuture<Stat> run(
            Update update,
            @Nullable Node old,
            Node source,
            AsyncFile from,
            Stat target,
            long start,
            LongFunction<CompletableFuture<Void>> onSynced) {
        return update.makeWritable(target)
                .thenCompose(writable -> withFile(update, update.target(), target, Access.WRITE, to -> {
                    FileCopy copy = new FileCopy(update, from, to, onSynced);
                    copy.version = target.attributes().getVersion();
                    return copy.fill(old, source, start).thenApply(filled -> copy.version);
                }))
                .thenCompose(version -> update.refresh(target, version))
                // The size comes last, so that until then a new file's size shows how much of it has arrived.
                .thenCompose(filled -> filled.size() == source.stat().size()
                        ? CompletableFuture.completedFuture(filled)
                        : update.makeWritable(filled)
                                .thenCompose(writable -> update.set(
                                        filled,
                                        SetAttributes.newBuilder()
                                                .setSize(source.stat().size()))));
    }

    static CompletableFuture<Stat> withSource(Update update, Node source, Async.NextStep<AsyncFile, Stat> use) {
        return withFile(update, update.source(), source.stat(), Access.READ, use);
    }

    /** Of a small file. */
    static CompletableFuture<ByteBuffer> readAll(Update update, AsyncFile file) {
        ByteBuffer content = ByteBuffer.allocate((int) file.statAtOpen().size());
        return read(update, file, 0, content).thenApply(read -> content);
    }

    private static <T> CompletableFuture<T> withFile(
            Update update, AsyncFs fs, Stat file, Access access, Async.NextStep<AsyncFile, T> use) {
        return fs.open(update.waiter(), file.handle(), access)
                .thenCompose(open -> Async.andFinally(() -> use.start(open), () -> open.close(update.waiter())));
    }

    /** Fills the buffer and flips it. A snapshot's file is still as it was when it was opened. */
    private static CompletableFuture<Void> read(Update update, AsyncFile file, long offset, ByteBuffer buffer) {
        Waiter waiter = update.waiter();
        return waiter.await(update.listener().beforeCopying(buffer.remaining()))
                .thenCompose(
                        allowed -> file.reader().read(waiter, file.statAtOpen().attributes(), offset, buffer))
                .thenCompose(Async.checked(count -> {
                    if (buffer.hasRemaining()) {
                        throw FsException.of(Code.EIO, "The source ends before its size.");
                    }
                    buffer.flip();
                    return Async.done();
                }));
    }

    private CompletableFuture<Void> fill(@Nullable Node old, Node source, long start) {
        return TreeDifference.forEachPage(
                DifferencePosition.newBuilder().setOffset(start).build(),
                position -> update.difference().ranges(update.waiter(), old, source, position),
                this::apply);
    }

    private CompletableFuture<Void> apply(List<ChangedRange> ranges) {
        return update.clones()
                ? Async.forEach(joined(ranges), range -> inSteps(range, this::cloneSome))
                : Async.forEach(ranges, range -> range.getHole() ? punch(range) : copy(range));
    }

    private static List<ChangedRange> joined(List<ChangedRange> ranges) {
        List<ChangedRange> joined = new ArrayList<>();
        for (ChangedRange range : ranges) {
            int last = joined.size() - 1;
            if (last >= 0 && range.getStart() - joined.get(last).getEnd() < CLONED_GAP_BYTES) {
                joined.set(
                        last,
                        joined.get(last).toBuilder().setEnd(range.getEnd()).build());
            } else {
                joined.add(range);
            }
        }
        return joined;
    }

    /** Does the start of a range, and gives the length of that. */
    private interface Part {
        CompletableFuture<Long> run(long offset, long most);
    }

    private static CompletableFuture<Void> inSteps(ChangedRange range, Part part) {
        AtomicLong at = new AtomicLong(range.getStart());
        return Async.repeatWhile(
                () -> at.get() < range.getEnd(),
                () -> part.run(at.get(), range.getEnd() - at.get()).thenAccept(at::addAndGet));
    }

    private CompletableFuture<Long> cloneSome(long offset, long most) {
        AsyncFs fs = update.target();
        Clone.Builder range = Clone.newBuilder()
                .setSource(from.handle())
                .setSourceOffset(offset)
                .setTarget(to.handle())
                .setTargetOffset(offset)
                .setLength(most);
        return fs.session()
                .change(update.waiter(), fs.request().setClone(range))
                .thenCompose(answer -> answer.subject().attributes().getVersion() == ++version
                        ? CompletableFuture.completedFuture(answer.reply().getNumber())
                        : CompletableFuture.<Long>failedFuture(changedMeanwhile()))
                .exceptionallyCompose(Async.recovering(failure -> {
                    if (failure.code() != Code.EXDEV) {
                        throw failure;
                    }
                    // The bytes have too few copies, and are written anew in as many commits as that takes.
                    return to.cloneFrom(update.waiter(), from, offset, offset, most)
                            .thenCompose(length -> to.stat(update.waiter()).thenApply(copied -> {
                                version = copied.attributes().getVersion();
                                return length;
                            }));
                }));
    }

    private CompletableFuture<Void> punch(ChangedRange range) {
        return to.fallocate(update.waiter(), range.getStart(), range.getEnd() - range.getStart(), true, true)
                .thenAccept(answer -> {});
    }

    private CompletableFuture<Void> copy(ChangedRange range) {
        ByteBuffer buffer = ByteBuffer.allocate((int) Math.min(STEP_BYTES, range.getEnd() - range.getStart()));
        from.reader().stopReadAheadAt(range.getEnd());
        return inSteps(range, (offset, most) -> {
            long length = Math.min(most, STEP_BYTES);
            return read(update, from, offset, buffer.clear().limit((int) length))
                    .thenCompose(read -> to.write(update.waiter(), offset, buffer))
                    .thenCompose(written -> syncNowAndThen(offset + length, length))
                    .thenApply(noted -> length);
        });
    }

    private CompletableFuture<Void> syncNowAndThen(long reached, long length) {
        unsynced += length;
        if (unsynced < BYTES_PER_SYNC) {
            return Async.done();
        }
        unsynced = 0;
        return update.waiter().await(to.sync(update.waiter())).thenCompose(synced -> onSynced.apply(reached));
    }
}
