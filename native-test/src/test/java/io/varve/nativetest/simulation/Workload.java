package io.varve.nativetest.simulation;

import java.util.concurrent.CompletableFuture;

/** What the clients do, and the check of what they saw. A future that fails, fails the run. */
interface Workload {
    /** At first, and after each crash of that client's machine. The process's name stays the same. */
    void start(SimProcess client);

    /** Whether it has an operation under way, so that a fault would hit something. */
    boolean isBusy(SimProcess client);

    /** The faults are over: start no more operations. */
    void stop();

    /** Reads everything back, and checks the history. No client is busy. */
    CompletableFuture<?> verify(SimProcess fresh);

    /** Deletes every file and snapshot. All other clients have been killed. */
    CompletableFuture<?> deleteAll(SimProcess fresh);
}
