package io.varve.protocol.daemon;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.slf4j.LoggerFactory;

/** Named threads that do not keep the JVM alive. */
public final class Threads {
    private Threads() {}

    public static ThreadFactory named(String name) {
        return new ThreadFactoryBuilder()
                .setDaemon(true)
                .setNameFormat(name + "-%d")
                .build();
    }

    /**
     * A fixed-size pool whose idle threads exit. Its queue is unbounded, so the caller must limit the work that it
     * submits.
     */
    public static ThreadPoolExecutor pool(String name, int threads) {
        ThreadPoolExecutor pool =
                new ThreadPoolExecutor(threads, threads, 30, TimeUnit.SECONDS, new WarmestFirst(), named(name));
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    /** The future ends with whatever the work returns or throws. */
    public static <T> CompletableFuture<T> call(Executor executor, Callable<T> work) {
        CompletableFuture<T> result = new CompletableFuture<>();
        executor.execute(() -> {
            try {
                result.complete(work.call());
            } catch (Throwable e) {
                result.completeExceptionally(e);
            }
        });
        return result;
    }

    /**
     * A single-threaded timer. A periodic task that throws is logged and runs again, whereas the JDK would silently
     * cancel it.
     */
    public static ScheduledExecutorService timer(String name) {
        ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, named(name)) {
            @Override
            public ScheduledFuture<?> scheduleWithFixedDelay(Runnable task, long first, long delay, TimeUnit unit) {
                return super.scheduleWithFixedDelay(() -> runLoggingFailure(name, task), first, delay, unit);
            }
        };
        timer.setRemoveOnCancelPolicy(true);
        return timer;
    }

    static void runLoggingFailure(String name, Runnable task) {
        try {
            task.run();
        } catch (Throwable e) {
            LoggerFactory.getLogger(Threads.class).error("A task of {} failed", name, e);
        }
    }
}
