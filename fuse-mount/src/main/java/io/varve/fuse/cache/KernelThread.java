package io.varve.fuse.cache;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;

/**
 * A thread that has kernel code left to run after the mount has answered it. FUSE does not say when it has done so, but
 * the scheduler's figures in /proc do.
 */
public final class KernelThread {
    /** The id of a caller that /proc does not show. The kernel gives it to those outside the mount's PID namespace. */
    private static final int UNSEEN = 0;

    /** Far more processor time than the code in question takes. */
    private static final long ENOUGH_RUN_NANOS = Duration.ofMillis(2).toNanos();
    /** The run time must be seen to rise twice: one rise could be time in which a hypervisor had paused the processor. */
    private static final int ENOUGH_RISES = 2;
    /** A thread that is blocked for this long waits for something else, perhaps for the call that is waiting for it. */
    private static final long LONGEST_BLOCK_NANOS = Duration.ofSeconds(1).toNanos();
    /** How long a thread that /proc does not describe is given to run. Nothing proves that it has. */
    private static final long UNSEEN_NANOS = Duration.ofMillis(25).toNanos();

    private static final Duration LONGEST_WAIT = Duration.ofSeconds(30);
    private static final long LONGEST_PAUSE_NANOS = Duration.ofMillis(5).toNanos();

    private final int id;
    private volatile boolean answered;
    private boolean ran;
    private boolean returned;
    private boolean looked;
    private long firstLookNanos;
    private long lastRunnableNanos;
    private long firstRunNanos = -1;
    private long lastRunNanos;
    private int rises;

    KernelThread(int id) {
        this.id = id;
    }

    /** The caller of a request that has not been answered yet. One that /proc hides must not be mistaken for gone. */
    public static KernelThread calling(int id) {
        return new KernelThread(Procfs.shows(id) ? id : UNSEEN);
    }

    /** A thread that is anywhere in its work, judged from now on. */
    static KernelThread fromNow(int id) {
        KernelThread thread = new KernelThread(id);
        thread.answered();
        return thread;
    }

    /** Returns when each has passed the test. There is no time limit, since a write that has taken effect may be waiting. */
    static void awaitAll(Collection<KernelThread> threads, Predicate<KernelThread> test) throws FsException {
        List<KernelThread> left = new ArrayList<>(threads);
        long start = System.nanoTime();
        for (left.removeIf(test); !left.isEmpty(); left.removeIf(test)) {
            park(System.nanoTime() - start);
        }
    }

    /** One step of a wait that began at the given time, for a call that has changed nothing and so may fail. */
    static void pause(long startNanos, String awaited) throws FsException {
        long waited = System.nanoTime() - startNanos;
        if (waited > LONGEST_WAIT.toNanos()) {
            throw FsException.of(
                    Code.EIO,
                    "The kernel's cache is unsafe until %s runs, and it has not for %d s.",
                    awaited,
                    LONGEST_WAIT.toSeconds());
        }
        park(waited);
    }

    /** One step of a wait that has lasted this long. */
    static void park(long waitedNanos) throws FsException {
        LockSupport.parkNanos(Math.min(LONGEST_PAUSE_NANOS, waitedNanos / 2));
        if (Thread.interrupted()) {
            throw FsException.interrupted();
        }
    }

    /** To be called once the answer has been written, which makes the thread runnable. */
    public void answered() {
        answered = true;
    }

    boolean isAnswered() {
        return answered;
    }

    public int id() {
        return id;
    }

    /** Whether /proc shows it. If not, nothing proves that it has run. */
    public boolean isSeen() {
        return id != UNSEEN;
    }

    /** Whether it has got through code that never blocks, such as setting the size. Being blocked proves that. */
    synchronized boolean hasRun() {
        if (!ran) {
            look();
        }
        return ran;
    }

    /** Whether it has also got through code that can block on a page or a lock, such as cutting pages. */
    synchronized boolean hasReturned() {
        if (!returned) {
            look();
        }
        return returned;
    }

    private void look() {
        if (answered) {
            Procfs.State state = isSeen() ? Procfs.state(id) : Procfs.State.RUNNABLE;
            boolean timed = isSeen() && state == Procfs.State.RUNNABLE;
            observe(state, timed ? Procfs.runNanos(id) : -1, System.nanoTime());
        }
    }

    /** Takes in one reading of /proc, and returns whether the thread has returned. The run time is negative if unknown. */
    synchronized boolean observe(Procfs.State state, long runNanos, long nowNanos) {
        if (!looked) {
            looked = true;
            firstLookNanos = nowNanos;
            lastRunnableNanos = nowNanos;
        }
        switch (state) {
            case RUNNABLE -> {
                lastRunnableNanos = nowNanos;
                returned = runNanos < 0 ? nowNanos - firstLookNanos > UNSEEN_NANOS : hasRunEnough(runNanos);
            }
            case BLOCKED -> {
                ran = true;
                returned = nowNanos - lastRunnableNanos > LONGEST_BLOCK_NANOS;
            }
            case ASLEEP_OR_GONE -> returned = true;
        }
        ran |= returned;
        return returned;
    }

    private boolean hasRunEnough(long runNanos) {
        if (firstRunNanos < 0) {
            firstRunNanos = runNanos;
        } else if (runNanos > lastRunNanos) {
            rises++;
        }
        lastRunNanos = runNanos;
        return rises >= ENOUGH_RISES && runNanos - firstRunNanos >= ENOUGH_RUN_NANOS;
    }
}
