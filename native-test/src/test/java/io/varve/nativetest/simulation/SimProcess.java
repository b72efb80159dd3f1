package io.varve.nativetest.simulation;

import com.google.common.base.Throwables;
import io.varve.nativetest.simulation.disk.SimFileSystem;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Listener;
import io.varve.protocol.rpc.Network;
import io.varve.protocol.rpc.Service;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import java.util.random.RandomGenerator;

/** One life of a machine's program, with all that the real classes are given in place of the operating system. */
final class SimProcess implements Environment, Network {
    final Machine machine;

    private final Simulation sim;
    private final SimNetwork network;
    private final SimFileSystem files;
    private final SimExecutor sharedTimer;
    private final List<Runnable> onDeath = new ArrayList<>();

    /** What came due while it was frozen, in order. */
    private final Queue<Runnable> overdue = new ArrayDeque<>();

    private boolean alive = true;
    private boolean frozen;
    private long suspendedAt;

    /** Unwinds the stack of a task whose process died while it waited. */
    private static final class Died extends Error {
        private static final long serialVersionUID = 1;

        Died() {
            super("The process has died.", null, false, false);
        }
    }

    SimProcess(Simulation sim, SimNetwork network, Machine machine) {
        this.sim = sim;
        this.network = network;
        this.machine = machine;
        files = new SimFileSystem(machine.disks, true);
        sharedTimer = new SimExecutor(sim, this, 1);
    }

    String name() {
        return machine.name;
    }

    Path path(String absolute) {
        return files.getPath(absolute);
    }

    boolean isAlive() {
        return alive;
    }

    boolean isResponsive() {
        return alive && !frozen;
    }

    void onDeath(Runnable task) {
        onDeath.add(task);
    }

    /** Runs the task as this process, after so much true time. */
    void after(long nanos, Runnable task) {
        sim.after(nanos, () -> run(task));
    }

    /** Runs the task now, or after a freeze, or never if the process has died. */
    void run(Runnable task) {
        if (alive && (frozen || !overdue.isEmpty())) {
            overdue.add(task);
        } else if (alive) {
            runNow(task);
        }
    }

    void freeze() {
        frozen = true;
    }

    /** A freeze during which the monotonic clock stands still. */
    void suspend() {
        freeze();
        suspendedAt = sim.now();
    }

    void thaw() {
        if (suspendedAt != 0 && alive) {
            machine.wakeFromSuspend(sim.now() - suspendedAt);
        }
        suspendedAt = 0;
        frozen = false;
        runOverdue();
    }

    /** As a daemon does on an error. Only a disk's fault excuses it, and it is then started again. */
    void exit(Throwable cause) {
        boolean excused = machine.disks.stream().anyMatch(disk -> disk.hasGivenErrors())
                && Throwables.getRootCause(cause) instanceof IOException;
        if (alive && !excused) {
            sim.failWith(cause);
        } else if (alive) {
            sim.count("exits for a disk's error");
            die();
            sim.after(sim.millisBetween(100, 3000), machine::start);
        }
    }

    void die() {
        if (alive) {
            alive = false;
            files.close();
            onDeath.forEach(Runnable::run);
            onDeath.clear();
        }
    }

    /** Frees what the dead process holds outside the simulation, once none of its code is in the middle of a step. */
    void closeAfterDeath(AutoCloseable resource) {
        Runnable close = () -> sim.after(0, () -> {
            sim.current = this;
            try {
                resource.close();
            } catch (Exception | Died expected) {
                // Its disks and threads are gone, so not every part can stop in good order.
            }
        });
        if (alive) {
            onDeath(close);
        } else {
            close.run();
        }
    }

    @Override
    public long nanoTime() {
        return machine.nanoTime();
    }

    @Override
    public long currentTimeMillis() {
        return TimeUnit.NANOSECONDS.toMillis(machine.wallNanos());
    }

    @Override
    public long currentTimeNanos() {
        return machine.wallNanos();
    }

    @Override
    public RandomGenerator random() {
        return sim.random();
    }

    @Override
    public RandomGenerator secureRandom() {
        return sim.random();
    }

    @Override
    public Future<?> schedule(Duration delay, Runnable task) {
        return sharedTimer.schedule(task, delay.toNanos(), TimeUnit.NANOSECONDS);
    }

    @Override
    public ThreadPoolExecutor pool(String name, int threads) {
        return new SimExecutor(sim, this, threads);
    }

    @Override
    public ScheduledExecutorService timer(String name) {
        return new SimExecutor(sim, this, 1);
    }

    /** Some steps take longer than the rate demands, so that other things happen in the middle of a long job. */
    @Override
    public IntConsumer rateLimiter(double perSecond) {
        return amount -> {
            if (sim.chance(0.3)) {
                long end = sim.now()
                        + (long) (amount * 1e9 / perSecond)
                        + sim.random().nextLong(2_000_000);
                sim.after(end - sim.now(), () -> {});
                yieldUntil(() -> sim.now() >= end);
            }
        };
    }

    @Override
    public void yieldUntil(BooleanSupplier ready) {
        sim.runUntil(() -> !alive || (!frozen && ready.getAsBoolean()));
        requireAlive();
    }

    @Override
    public void yieldTo(Executor pool) {
        ((SimExecutor) pool).runQueued();
        requireAlive();
    }

    @Override
    public CompletableFuture<Connection> connect(String address, Service service) {
        return network.connect(this, address, service);
    }

    @Override
    public Listener listen(String address, Service service, int maxCallsPerConnection) {
        return network.listen(this, address, service);
    }

    @Override
    public String toString() {
        return name();
    }

    private void runOverdue() {
        Runnable task = isResponsive() ? overdue.poll() : null;
        if (task != null) {
            sim.after(0, this::runOverdue);
            runNow(task);
        }
    }

    private void runNow(Runnable task) {
        SimProcess before = sim.current;
        sim.current = this;
        try {
            task.run();
        } catch (RuntimeException | Error e) {
            // After a power cut in the middle of a task, the rest of it runs without effect, and may throw anything.
            if (alive) {
                sim.failWith(e);
            }
        } finally {
            sim.current = before;
        }
    }

    private void requireAlive() {
        if (!alive) {
            throw new Died();
        }
    }
}
