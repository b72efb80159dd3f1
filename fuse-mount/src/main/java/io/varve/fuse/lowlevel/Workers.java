package io.varve.fuse.lowlevel;

import static io.varve.fuse.libc.NativeMemory.IO;

import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.fuse.core.FileLocks;
import io.varve.fuse.libc.NativeMemory;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import org.slf4j.LoggerFactory;

/**
 * The threads that read requests from the kernel and serve them. A thread that takes a request first makes sure that
 * another is reading, so that blocking calls delay neither other calls nor interrupts.
 */
final class Workers {
    /** If all are busy, requests queue in the kernel, where their callers can still be killed. */
    private static final int MAX_THREADS = FileLocks.MAX_WAITS + 500;
    /** The kernel hands requests to readers in turn, so more readers than this only cause CPU cache misses. */
    private static final int MAX_READERS = 2;

    private static final Duration IDLE_LIMIT = Duration.ofSeconds(30);
    /** Room for a struct fuse_buf of any version. */
    private static final int BUFFER_BYTES = 128;

    private static final int BUFFER_MEMORY = 16;

    private final LibFuse3 fuse;
    private final long session;
    private final ThreadFactory factory = Threads.named("varve-fuse");
    private final Semaphore wakeUps = new Semaphore(0);
    private final CompletableFuture<Void> disconnected = new CompletableFuture<>();
    private final CompletableFuture<Void> finished = new CompletableFuture<>();
    private int threads;
    private int readers;
    private int resting;

    Workers(LibFuse3 fuse, long session) {
        this.fuse = fuse;
        this.session = session;
    }

    /** Completes when the kernel has disconnected, though calls may still be in progress. */
    CompletableFuture<Void> disconnected() {
        return disconnected;
    }

    /** Completes when the last thread has left the session. */
    CompletableFuture<Void> finished() {
        return finished;
    }

    synchronized void addReader() {
        if (resting > 0) {
            resting--;
            readers++;
            wakeUps.release();
        } else if (threads < MAX_THREADS) {
            factory.newThread(this::work).start();
            threads++;
            readers++;
        }
    }

    private void work() {
        long buffer = NativeMemory.allocate(BUFFER_BYTES);
        try {
            while (receive(buffer)) {
                tookRequest();
                fuse.fuse_session_process_buf(session, buffer);
                if (!readAgain()) {
                    return;
                }
            }
        } finally {
            IO.freeMemory(IO.getLong(buffer + BUFFER_MEMORY));
            IO.freeMemory(buffer);
            Scratch.ofThread().free();
            leave();
        }
    }

    private boolean receive(long buffer) {
        int result;
        do {
            result = fuse.fuse_session_receive_buf(session, buffer);
        } while (result == -Code.EINTR_VALUE || result == -Code.EAGAIN_VALUE);
        if (result == 0) {
            disconnected.complete(null);
        } else if (result < 0) {
            disconnected.completeExceptionally(
                    FsException.of(Code.EIO, "Reading from /dev/fuse failed with errno %d.", -result));
        }
        return result > 0;
    }

    private synchronized void tookRequest() {
        if (--readers == 0) {
            try {
                addReader();
            } catch (OutOfMemoryError e) {
                // Carry on: the current request must be answered, and this thread will read again afterwards.
                LoggerFactory.getLogger(Workers.class).warn("Could not start another thread: {}", e.getMessage());
            }
        }
    }

    /** Waits until this thread is needed as a reader. Returns false if it has been idle for long enough to exit. */
    private boolean readAgain() {
        synchronized (this) {
            if (readers < MAX_READERS) {
                readers++;
                return true;
            }
            resting++;
        }
        if (Uninterruptibles.tryAcquireUninterruptibly(wakeUps, IDLE_LIMIT)) {
            return true;
        }
        synchronized (this) {
            boolean woken = wakeUps.tryAcquire();
            resting -= woken ? 0 : 1;
            return woken;
        }
    }

    private synchronized void leave() {
        if (--threads == 0) {
            finished.complete(null);
        }
    }
}
