package io.varve.chunk.server;

import io.varve.chunk.disk.Disks;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadPoolExecutor;

/** Pools that serve all disks. Threads that are stuck in a hung disk never return, so each failed disk adds threads. */
final class SharedPools {
    private SharedPools() {}

    static ExecutorService of(Disks disks, String name, int threads) {
        ThreadPoolExecutor pool = disks.environment().pool(name, threads);
        disks.inService()
                .forEach(disk -> disk.failure().thenRun(() -> {
                    synchronized (pool) {
                        pool.setMaximumPoolSize(pool.getMaximumPoolSize() + threads);
                        pool.setCorePoolSize(pool.getMaximumPoolSize());
                    }
                }));
        return pool;
    }
}
