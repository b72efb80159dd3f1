package io.varve.chunk.server;

import io.varve.chunk.disk.Disks;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadPoolExecutor;

/** Pools that serve all disks. A disk that hangs keeps the threads that went into it, so its failure brings new ones. */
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
