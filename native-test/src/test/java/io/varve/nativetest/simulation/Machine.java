package io.varve.nativetest.simulation;

import io.varve.nativetest.simulation.disk.SimDisk;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A host: its disks and clocks, and the one program that it runs, which is started again after each crash. */
final class Machine {
    private static final long EPOCH_NANOS = Duration.ofDays(20_000).toNanos();

    /** Leases allow for clocks whose speeds differ by a few hundredths. */
    private static final double MAX_DRIFT = 0.01;

    final String name;
    final List<SimDisk> disks = new ArrayList<>();

    private final Simulation sim;
    private final SimNetwork network;
    private final Program program;
    private final double clockSpeed;
    private long monotonicOffset;
    private long wallOffset = EPOCH_NANOS;
    private SimProcess process;
    private boolean powered = true;

    interface Program {
        void start(SimProcess process) throws IOException;
    }

    Machine(Simulation sim, SimNetwork network, String name, int diskCount, Program program) {
        this.sim = sim;
        this.network = network;
        this.name = name;
        this.program = program;
        clockSpeed = 1 + sim.random().nextDouble(-MAX_DRIFT, MAX_DRIFT);
        monotonicOffset = sim.random().nextLong();
        for (int i = 0; i < diskCount; i++) {
            disks.add(new SimDisk("/disk-" + i, sim.random()));
        }
    }

    /** The latest, which may have died. */
    SimProcess process() {
        return process;
    }

    boolean isRunning() {
        return process != null && process.isAlive();
    }

    boolean isPowered() {
        return powered;
    }

    /** Does nothing if it runs already. */
    void start() {
        if (!isRunning()) {
            powered = true;
            disks.forEach(SimDisk::mend);
            SimProcess started = new SimProcess(sim, network, this);
            process = started;
            started.run(() -> {
                try {
                    program.start(started);
                } catch (IOException e) {
                    started.exit(e);
                }
            });
        }
    }

    /** Its peers are told, and what it wrote stays in the page cache. */
    void kill() {
        process.die();
    }

    void cutPower() {
        powered = false;
        process.die();
        disks.forEach(disk -> {
            if (disk.losePower()) {
                sim.count("power cuts that found unsynced writes");
            }
        });
    }

    long nanoTime() {
        return monotonicOffset + ticked();
    }

    long wallNanos() {
        return wallOffset + ticked();
    }

    /** At least as long as this machine's clock takes to advance by so much. */
    long trueNanos(long ownNanos) {
        return (long) (ownNanos / clockSpeed) + 2;
    }

    void stepWallClock(long nanos) {
        wallOffset += nanos;
    }

    /** Takes a time for which the machine was suspended off its monotonic clock, which stood still. */
    void wakeFromSuspend(long sleptNanos) {
        monotonicOffset -= (long) (sleptNanos * clockSpeed);
    }

    @Override
    public String toString() {
        return name;
    }

    private long ticked() {
        return (long) (sim.now() * clockSpeed);
    }
}
