package io.varve.nativetest.simulation;

import io.varve.nativetest.simulation.disk.SimDisk;
import io.varve.protocol.wire.Decommission;
import io.varve.protocol.wire.MetaRequest;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Injects faults at random. Each run has its own mix and pace, so that rare kinds get runs in which they are common. */
final class Faults {
    /** Longer than any lease. */
    private static final long LEASE_NANOS = Duration.ofSeconds(10).toNanos();

    private final Simulation sim;
    private final SimCluster cluster;
    private final StoredData data;
    private final Workload workload;
    private final List<Kind> mix = new ArrayList<>();

    /** A holder needs one of its two clocks to be right, so a suspend and a step of the wall clock are kept apart. */
    private final Map<Machine, Long> clocksSettledAt = new HashMap<>();

    private final long meanPauseNanos;
    private boolean stopped;
    private boolean decommissioned;

    private interface Kind {
        void inject() throws IOException;
    }

    Faults(Simulation sim, SimCluster cluster, StoredData data, Workload workload) {
        this.sim = sim;
        this.cluster = cluster;
        this.data = data;
        this.workload = workload;
        meanPauseNanos = sim.millisBetween(150, 2000);
        include(4, () -> crash(busyMachine(), false));
        include(4, () -> crash(busyMachine(), true));
        include(4, this::crashInDiskCall);
        include(3, this::freeze);
        include(1, this::suspend);
        include(4, this::partition);
        include(1, this::isolateLeader);
        include(2, this::stepWallClock);
        include(2, this::forceElection);
        include(2, this::fillDisk);
        include(2, this::failDiskCall);
        include(1, this::replaceDisk);
        include(5, data::rotOneCopy);
        include(1, data::rotEveryCopy);
        include(1, this::decommission);
        mix.add(this::rarelyCutAllPower);
    }

    void start() {
        cluster.network.faultRate = sim.pick(List.of(0.003, 0.02, 0.05, 0.08));
        injectNext();
    }

    /** Mends all that can be mended. Chunk servers that have dropped a disk are started again, as an admin would. */
    void stop() {
        stopped = true;
        cluster.network.heal();
        for (Machine machine : cluster.all()) {
            for (SimDisk disk : machine.disks) {
                disk.setTrap(0, null);
                disk.makeRoom();
                if (disk.hasGivenErrors() && cluster.chunkServers.contains(machine)) {
                    machine.kill();
                }
            }
            machine.process().thaw();
            sim.after(1, machine::start);
        }
    }

    private void include(int weight, Kind kind) {
        mix.addAll(Collections.nCopies(weight * sim.pick(List.of(0, 1, 1, 4)), kind));
    }

    private void injectNext() {
        sim.after(sim.random().nextLong(2 * meanPauseNanos), () -> {
            if (!stopped) {
                injectNext();
                try {
                    sim.pick(mix).inject();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
        });
    }

    /** Null if the one that was drawn is down, frozen or idle. The leader is drawn more often than its followers. */
    private Machine busyMachine() {
        Machine machine = sim.chance(0.1) ? cluster.leader() : sim.pick(cluster.all());
        boolean idle = cluster.clients.contains(machine) && !workload.isBusy(machine.process());
        return machine.process().isResponsive() && !idle ? machine : null;
    }

    /** Mostly brief, so that work goes on; now and then longer than a session lasts. */
    private long outage() {
        return sim.chance(0.02) ? sim.millisBetween(10_000, 60_000) : sim.millisBetween(30, 8000);
    }

    private void crash(Machine machine, boolean power) {
        if (machine != null && machine.isRunning()) {
            sim.countFault(power ? "power cut" : "kill", machine);
            if (power) {
                machine.cutPower();
            } else {
                machine.kill();
            }
            sim.after(outage(), () -> {
                if (!stopped) {
                    machine.start();
                }
            });
        }
    }

    private void rarelyCutAllPower() {
        if (sim.chance(0.2)) {
            cluster.servers().forEach(machine -> crash(machine, true));
        }
    }

    private void crashInDiskCall() {
        Machine machine = sim.pick(cluster.servers());
        sim.pick(machine.disks).setTrap(sim.random().nextInt(30), () -> {
            sim.count("crashes within a call to a disk");
            crash(machine, sim.chance(0.8));
        });
    }

    private void failDiskCall() {
        Machine machine = sim.pick(cluster.servers());
        SimDisk disk = sim.pick(machine.disks);
        disk.setTrap(sim.random().nextInt(30), () -> {
            boolean forGood = sim.chance(0.3) && cluster.chunkServers.contains(machine);
            sim.countFault(forGood ? "disk failure" : "disk error", machine + disk.mountPoint());
            if (forGood) {
                disk.breakDown();
            }
            throw new IOException("Input/output error");
        });
    }

    private void fillDisk() {
        Machine machine = sim.pick(cluster.servers());
        SimDisk disk = sim.pick(machine.disks);
        disk.fill(sim.chance(0.5) ? 0 : 10 << 20, () -> sim.countFault("full disk", machine + disk.mountPoint()));
        sim.after(outage(), disk::makeRoom);
    }

    private void replaceDisk() {
        Machine machine = sim.pick(cluster.chunkServers);
        SimDisk disk = sim.pick(machine.disks);
        if (machine.isRunning() && data.permitWipe(disk)) {
            sim.countFault("disk replaced", machine + disk.mountPoint());
            machine.kill();
            disk.wipe();
            sim.after(outage(), machine::start);
        }
    }

    /** Once in a run, so that enough servers are left. */
    private void decommission() {
        if (!decommissioned) {
            decommissioned = true;
            String server = sim.pick(cluster.chunkServers).name + ":7000";
            cluster.askLeader(MetaRequest.newBuilder()
                            .setDecommission(Decommission.newBuilder().setServer(server)))
                    .thenRun(() -> sim.countFault("decommission", server));
        }
    }

    private void freeze() {
        Machine machine = busyMachine();
        if (machine != null) {
            sim.countFault("freeze", machine);
            machine.process().freeze();
            sim.after(outage(), machine.process()::thaw);
        }
    }

    private void suspend() {
        Machine machine = busyMachine();
        long nanos = outage();
        if (machine != null && claimClocks(machine, nanos)) {
            sim.countFault("suspend", machine);
            machine.process().suspend();
            sim.after(nanos, machine.process()::thaw);
        }
    }

    private void stepWallClock() {
        Machine machine = busyMachine();
        if (machine != null && claimClocks(machine, 0)) {
            long nanos = sim.millisBetween(100, 3_600_000) * (sim.chance(0.5) ? 1 : -1);
            sim.countFault("clock step", machine + " by " + nanos / 1_000_000 + " ms");
            machine.stepWallClock(nanos);
        }
    }

    private boolean claimClocks(Machine machine, long nanos) {
        if (sim.now() < clocksSettledAt.getOrDefault(machine, 0L)) {
            return false;
        }
        clocksSettledAt.put(machine, sim.now() + nanos + LEASE_NANOS);
        return true;
    }

    /** One machine, perhaps with a client, is cut off from all the others, or from some. */
    private void partition() {
        List<Machine> near = new ArrayList<>(List.of(sim.chance(0.2) ? cluster.leader() : sim.pick(cluster.all())));
        if (sim.chance(0.3)) {
            near.add(sim.pick(cluster.clients));
        }
        double share = sim.chance(0.5) ? 1 : 0.4;
        List<Machine> far = cluster.all().stream()
                .filter(machine -> !near.contains(machine) && sim.chance(share))
                .toList();
        boolean outward = sim.chance(0.5);
        cluster.network.partition(outward ? near : far, outward ? far : near, sim.chance(0.3), outage());
    }

    /** With one client, and for long enough that the next leader makes changes which this one must not deny. */
    private void isolateLeader() {
        List<Machine> near = List.of(cluster.leader(), sim.pick(cluster.clients));
        List<Machine> far = cluster.all().stream()
                .filter(machine -> !near.contains(machine))
                .toList();
        cluster.network.partition(near, far, false, sim.millisBetween(2000, 15_000));
    }

    private void forceElection() {
        SimRaft.Member member = sim.pick(cluster.members);
        if (member.machine.process().isResponsive()) {
            sim.countFault("forced election", member.machine);
            member.machine.process().run(member.running::campaign);
        }
    }
}
