package io.varve.chunk.store;

import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Step;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** One connection to the leader. Its orders change what is stored only until it is closed, which fences an old leader. */
public final class LeaderSession {
    private static final Duration CHANGE_LIMIT = Duration.ofSeconds(25);
    private static final Duration POLL = Duration.ofMillis(2);

    private final List<Disk> changing = new ArrayList<>();
    private boolean closed;

    /** Long work calls this as it goes, so as to stop early. */
    public synchronized void requireOpen() throws FsException {
        if (closed) {
            throw FsException.of(Code.NOT_LEADER, "The connection that carried the order has been given up.");
        }
    }

    public synchronized void close() {
        closed = true;
    }

    /** Waits for the changes that had begun before the close. A disk that hangs is failed, so that the server can rejoin. */
    public void awaitChanges() {
        long start = System.nanoTime();
        while (!stillChanging().isEmpty()) {
            if (System.nanoTime() - start > CHANGE_LIMIT.toNanos()) {
                stillChanging().forEach(disk -> disk.fail("it does not finish a change"));
                return;
            }
            Uninterruptibles.sleepUninterruptibly(POLL);
        }
    }

    void change(Disk disk, Step change) throws FsException {
        synchronized (this) {
            requireOpen();
            changing.add(disk);
        }
        try {
            change.run();
        } catch (IOException e) {
            throw disk.explain(e);
        } finally {
            synchronized (this) {
                changing.remove(disk);
            }
        }
    }

    private synchronized List<Disk> stillChanging() {
        return changing.stream().filter(Disk::isInService).toList();
    }
}
