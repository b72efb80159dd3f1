package io.varve.chunk.upkeep;

import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Pools;
import io.varve.chunk.disk.Step;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One disk's routine: measuring and probing it, looking for files that have vanished, scrubbing, saving the mark. */
public final class DiskMonitor implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(DiskMonitor.class);
    private static final int PROBE_TICKS = 10;
    private static final int MARK_TICKS = 3;
    private static final int HUNG_TICKS = 120;
    private static final int FILES_PER_TICK = 64;
    private static final double SCRUB_BYTES_PER_SECOND = 64 << 20;

    private final ChunkStore store;
    private final Disk disk;
    private final SavedHistoryMark mark;
    private final Scrubber scrubber;

    private final ScheduledExecutorService routine;
    private final ScheduledExecutorService scrubbing;
    private final AtomicInteger silentTicks = new AtomicInteger();
    private final Backoff scrubRetries = new Backoff(Duration.ofSeconds(1), Duration.ofMinutes(10));
    private volatile boolean closed;
    private long scrubRestTicks;
    private long ticks;
    private long lookedAfter;
    private volatile String lastWarning = "";

    public DiskMonitor(ChunkStore store, Verifier verifier, Disk disk, SavedHistoryMark mark, Duration scrubPeriod) {
        this.store = store;
        this.disk = disk;
        this.mark = mark;
        Environment environment = disk.environment();
        routine = environment.timer("varve-disk");
        scrubbing = environment.timer("varve-scrub");
        Throttle throttle = Throttle.of(environment.rateLimiter(SCRUB_BYTES_PER_SECOND), this::requireOpen);
        scrubber = new Scrubber(store, verifier, disk, scrubPeriod, throttle, environment::currentTimeMillis);
    }

    /** The watchdog's thread never touches a disk. It counts ticks, so a pause of the process is not blamed on one. */
    public void start(ScheduledExecutorService watchdog) {
        routine.scheduleWithFixedDelay(this::tick, 0, 1, TimeUnit.SECONDS);
        scrubbing.scheduleWithFixedDelay(this::scrub, 1, 1, TimeUnit.SECONDS);
        watchdog.scheduleWithFixedDelay(
                () -> {
                    if (silentTicks.incrementAndGet() == HUNG_TICKS) {
                        disk.fail("it has not answered for " + HUNG_TICKS + " s");
                    }
                },
                1,
                1,
                TimeUnit.SECONDS);
    }

    @Override
    public void close() {
        closed = true;
        scrubbing.execute(() -> attempt(scrubber::save));
        routine.execute(() -> attempt(() -> mark.save(disk)));
        Pools.drain(List.of(routine, scrubbing));
    }

    private void requireOpen() throws FsException {
        if (closed) {
            throw FsException.of(Code.EINTR, "The chunk server is stopping.");
        }
    }

    private void tick() {
        if (!disk.isInService()) {
            store.release(disk);
            return;
        }
        attempt(disk::measure);
        if (ticks % PROBE_TICKS == 0) {
            disk.probe();
        }
        if (ticks++ % MARK_TICKS == 0) {
            attempt(() -> mark.save(disk));
        }
        attempt(this::lookForVanished);
        attempt(() -> store.limitAppenders(disk));
        silentTicks.set(0);
    }

    private void scrub() {
        if (scrubRestTicks > 0) {
            scrubRestTicks--;
        } else if (attempt(scrubber::catchUp)) {
            scrubRetries.reset();
        } else {
            scrubRestTicks = scrubRetries.next().toSeconds();
        }
    }

    private void lookForVanished() throws FsException {
        Iterator<StoredCopy> copies = store.catalog().after(lookedAfter).iterator();
        for (int i = 0; i < FILES_PER_TICK && copies.hasNext(); i++) {
            StoredCopy copy = copies.next();
            lookedAfter = copy.chunk();
            if (copy.disk() == disk) {
                store.noticeIfVanished(copy);
            }
        }
        lookedAfter = copies.hasNext() ? lookedAfter : 0;
    }

    /** Returns false if the step failed. */
    private boolean attempt(Step step) {
        try {
            if (disk.isInService()) {
                step.run();
            }
            return true;
        } catch (IOException e) {
            FsException failure = disk.explain(e);
            if (!closed && !failure.getMessage().equals(lastWarning)) {
                lastWarning = failure.getMessage();
                LOG.warn("Upkeep is held up: {}", lastWarning);
            }
        } catch (RuntimeException e) {
            LOG.error("The upkeep of {} failed", disk.folder().path(), e);
        }
        return false;
    }
}
