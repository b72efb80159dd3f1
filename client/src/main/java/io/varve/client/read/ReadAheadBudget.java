package io.varve.client.read;

import io.varve.protocol.daemon.Environment;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;

/** The memory for reading ahead, which all open files share. Those that have stopped reading give theirs up. */
final class ReadAheadBudget {
    private static final int FRAMES = 96;
    private static final long IDLE_NANOS = Duration.ofSeconds(1).toNanos();

    private final Environment environment;
    private final Semaphore frames = new Semaphore(FRAMES);
    private final Map<FetchPlanner, Long> lastTakenNanos = new LinkedHashMap<>();

    ReadAheadBudget(Environment environment) {
        this.environment = environment;
    }

    /** Takes room for one frame. */
    boolean tryTake(FetchPlanner file) {
        long now = environment.nanoTime();
        if (frames.availablePermits() == 0) {
            idleFilesOtherThan(file, now).forEach(FetchPlanner::dropReadAheadUnlessBusy);
        }
        if (!frames.tryAcquire()) {
            return false;
        }
        synchronized (this) {
            lastTakenNanos.put(file, now);
        }
        return true;
    }

    void giveBack() {
        frames.release();
    }

    synchronized void forget(FetchPlanner file) {
        lastTakenNanos.remove(file);
    }

    private synchronized List<FetchPlanner> idleFilesOtherThan(FetchPlanner file, long now) {
        return lastTakenNanos.entrySet().stream()
                .filter(other -> !other.getKey().equals(file) && now - other.getValue() > IDLE_NANOS)
                .map(Map.Entry::getKey)
                .toList();
    }
}
