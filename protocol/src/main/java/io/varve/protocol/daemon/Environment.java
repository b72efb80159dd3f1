package io.varve.protocol.daemon;

import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.random.RandomGenerator;

/**
 * A process's clocks, randomness and threads. Code that takes them from here, and never waits for another thread, can
 * run in the simulation, where one thread stands for all of them.
 */
public interface Environment {
    Environment SYSTEM = new SystemEnvironment();

    /** As {@link System#nanoTime}. */
    long nanoTime();

    /** As {@link System#currentTimeMillis}. */
    long currentTimeMillis();

    /** For the calling thread, to be used at once. Not for secrets. */
    RandomGenerator random();

    /** Runs a brief task later, on a thread that the whole process shares. The task must not block. */
    Future<?> schedule(Duration delay, Runnable task);

    /** As {@link Threads#pool}. */
    ExecutorService pool(String name, int threads);

    /** As {@link Threads#timer}. */
    ScheduledExecutorService timer(String name);
}
