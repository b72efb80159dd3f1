package io.varve.compute.coordinate;

import io.varve.client.api.VarveFile;
import io.varve.compute.job.JobStore;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Lock;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The file lock whose holder is the scheduler. The meta servers release it when the holder's session ends. */
public final class SchedulerLock implements AutoCloseable {
    /** Longer than an election of the meta servers' leader, during which no client can be sure of its locks. */
    private static final Duration DOUBT_LIMIT = Duration.ofSeconds(10);

    private static final Lock WHOLE = Lock.newBuilder()
            .setKind(Lock.Kind.EXCLUSIVE)
            .setOwner(1)
            .setFlock(true)
            .setLast(Long.MAX_VALUE)
            .build();

    private final VarveFile file;
    private volatile boolean resigned;
    private volatile long safeNanos = System.nanoTime();

    private SchedulerLock(VarveFile file) {
        this.file = file;
    }

    /** Takes the lock, or returns null if another daemon holds it. */
    public static @Nullable SchedulerLock tryTake(JobStore store) throws FsException {
        VarveFile file = store.openLock();
        try {
            // Test first: that is a read, whereas each failed lock attempt of a standby daemon would write to the meta
            // servers' log.
            if (file.testLock(WHOLE) == null) {
                file.lock(WHOLE, false);
                return new SchedulerLock(file);
            }
        } catch (FsException e) {
            if (e.code() != Code.EAGAIN) {
                file.close();
                throw e;
            }
        }
        file.close();
        return null;
    }

    /** Tells a caller to look for the scheduler elsewhere. */
    public static FsException notHeld() {
        return FsException.of(Code.NOT_LEADER, "That compute daemon is not the scheduler.");
    }

    /** Whether the lock has been unconfirmed for so long that this daemon should resign. */
    boolean isLost() {
        if (file.locksAreSafe()) {
            safeNanos = System.nanoTime();
            return false;
        }
        return System.nanoTime() - safeNanos > DOUBT_LIMIT.toNanos();
    }

    boolean isSafe() {
        return !resigned && file.locksAreSafe();
    }

    /**
     * Makes {@link #awaitSafe} fail from now on, so that this term's leftover work changes nothing even if the daemon
     * takes the lock again.
     */
    void resign() {
        resigned = true;
    }

    /** Waits until the lock is known to be held. Called before each change to stored state. */
    void awaitSafe() throws FsException {
        while (!isSafe()) {
            if (resigned || isLost()) {
                throw notHeld();
            }
            Waits.pause(Duration.ofMillis(50));
        }
    }

    @Override
    public void close() throws FsException {
        file.close();
    }
}
