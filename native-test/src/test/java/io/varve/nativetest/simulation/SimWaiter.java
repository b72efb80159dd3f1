package io.varve.nativetest.simulation;

import io.varve.client.async.Waiter;
import io.varve.protocol.error.FsException;
import java.util.concurrent.CompletableFuture;

/** Stands for the thread of one call: it wakes a little after what it waited for, sometimes much later, and can be interrupted. */
final class SimWaiter implements Waiter {
    private final Simulation sim;
    private final SimProcess process;
    private final double slowRate;
    private CompletableFuture<?> waitingFor;
    private boolean interrupted;

    SimWaiter(Simulation sim, SimProcess process, double slowRate) {
        this.slowRate = slowRate;
        this.sim = sim;
        this.process = process;
    }

    void interrupt() {
        interrupted = waitingFor == null || !waitingFor.completeExceptionally(FsException.interrupted());
    }

    @Override
    public <T> CompletableFuture<T> await(CompletableFuture<T> future) {
        if (future.isDone()) {
            return future;
        }
        waitingFor = future;
        if (interrupted) {
            interrupt();
        }
        return future.whenCompleteAsync(
                (value, failure) -> {},
                task -> process.after(sim.chance(slowRate) ? sim.millisBetween(10, 4000) : 10_000, task));
    }

    @Override
    public void checkInterrupt() throws FsException {
        if (interrupted) {
            interrupted = false;
            throw FsException.interrupted();
        }
    }
}
