package io.varve.client.write;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Remembers the latest time that writes to a file were lost, so that every file which was open then can report it. */
public final class LostWrites {
    private static final Logger LOG = LoggerFactory.getLogger(LostWrites.class);

    private final long inode;
    private final Runnable listener;
    private volatile @Nullable Loss latest;

    /** Made before it is needed, so that recording a loss takes no memory. Compared by identity. */
    static final class Loss {
        /** A file that was opened in a later generation is not affected: it can have had no unsaved writes yet. */
        private final long generation;

        private volatile @Nullable Throwable cause;
        private volatile boolean reported;

        Loss(long generation) {
            this.generation = generation;
        }

        private FsException report() {
            reported = true;
            return describe();
        }

        private FsException describe() {
            Throwable known = cause;
            if (known == null) {
                return FsException.of(Code.EIO, "A write was lost.");
            }
            FsException original = FsException.from(known);
            FsException again = new FsException(original.failure());
            again.initCause(original.getCause());
            return again;
        }
    }

    LostWrites(long inode, Runnable listener) {
        this.inode = inode;
        this.listener = listener;
    }

    public boolean affects(Author author) {
        return lossOf(author) != null;
    }

    public void requireNone(Author author) throws FsException {
        Loss loss = lossOf(author);
        if (loss != null) {
            throw loss.report();
        }
    }

    /** Throws a loss that no write, sync or close has thrown yet. */
    public void requireNoneUnreported() throws FsException {
        Loss loss = latest;
        if (loss != null && !loss.reported) {
            throw loss.report();
        }
    }

    /** A loss that no write, sync or close has thrown yet. They still will. */
    @Nullable
    FsException unreported() {
        Loss loss = latest;
        return loss == null || loss.reported ? null : loss.describe();
    }

    @Nullable
    Loss latest() {
        return latest;
    }

    boolean anySince(@Nullable Loss known) {
        return !Objects.equals(latest, known);
    }

    /** Cannot fail. {@link #announce} follows. */
    void record(Loss loss, @Nullable Throwable cause) {
        loss.cause = cause;
        latest = loss;
    }

    /** Calls the client's owner, so no lock may be held. */
    void announce(@Nullable Throwable cause) {
        FsException failure =
                cause == null ? FsException.of(Code.EIO, "Nothing committed it.") : FsException.from(cause);
        listener.run();
        // It has a cause, whose trace is logged, only if it came from within this process.
        LOG.warn("Writing to inode {} failed: {}", inode, failure.getMessage(), failure.getCause());
    }

    private @Nullable Loss lossOf(Author author) {
        Loss loss = latest;
        return loss == null || loss.equals(author.lossAtOpen) || loss.generation < author.handle.getGeneration()
                ? null
                : loss;
    }
}
