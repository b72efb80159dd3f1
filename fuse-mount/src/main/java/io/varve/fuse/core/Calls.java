package io.varve.fuse.core;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.client.api.VarveClient;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The calls in progress. Once the mount has read a request, even SIGKILL waits for its reply, so slow calls are watched
 * and ended with EINTR if their caller is being killed. FUSE interrupts are not enough for that: the kernel sends one
 * for harmless signals too, none for a second signal, and none for the last flush of a process that is already dying.
 */
public final class Calls {
    private static final Logger LOG = LoggerFactory.getLogger(Calls.class);
    private static final Duration WATCH_PERIOD = Duration.ofMillis(200);

    private final VarveClient client;
    private final Set<Call> underWay = ConcurrentHashMap.newKeySet();
    private final ScheduledExecutorService watcher = Threads.timer("varve-call-watch");
    private final LoadingCache<Integer, Integer> processes = CacheBuilder.newBuilder()
            .expireAfterWrite(Duration.ofSeconds(1))
            .build(CacheLoader.from(thread -> {
                ProcessStatus status = ProcessStatus.of(thread);
                return status == null ? thread : status.process();
            }));
    private volatile boolean stopping;

    Calls(VarveClient client) {
        this.client = client;
        watcher.scheduleWithFixedDelay(
                this::watch, WATCH_PERIOD.toMillis(), WATCH_PERIOD.toMillis(), TimeUnit.MILLISECONDS);
    }

    /** The supplier says whether the kernel has interrupted the call; it is not asked once the call is closed. */
    public Call begin(int uid, int gid, int pid, BooleanSupplier signalled) throws FsException {
        Call call = new Call(this, client, uid, gid, pid, signalled);
        underWay.add(call);
        if (stopping) {
            call.close();
            throw FsException.of(Code.EIO, "The mount is stopping.");
        }
        return call;
    }

    /** The positive errno for a failed call. EIO has many causes that the program cannot see, so those are logged. */
    public int errnoOf(Throwable failure) {
        if (!(failure instanceof FsException refusal)) {
            LOG.error("A call failed unexpectedly", failure);
            return Code.EIO_VALUE;
        }
        // A program sees only the errno, which does not say what failed, or whose quota it is.
        if ((refusal.errno() == Code.EIO_VALUE || refusal.code() == Code.EDQUOT) && !stopping) {
            LOG.warn("A call failed: {}", refusal.getMessage());
        }
        return refusal.errno();
    }

    /** Remembered for a moment, since /proc is slow and rm -r asks for each name. */
    int processOf(int thread) {
        return processes.getUnchecked(thread);
    }

    void ended(Call call) {
        underWay.remove(call);
    }

    boolean isStopping() {
        return stopping;
    }

    /** Refuses new calls, and gives those under way some time to end. */
    void stop(Duration limit) {
        stopping = true;
        long start = System.nanoTime();
        while (!underWay.isEmpty() && System.nanoTime() - start < limit.toNanos()) {
            Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(5));
        }
        watcher.shutdownNow();
    }

    private void watch() {
        for (Call call : underWay) {
            if (call.ageNanos() > WATCH_PERIOD.toNanos()) {
                call.interruptIfCallerIsDying();
            }
        }
    }
}
