package io.varve.nativetest.simulation;

import com.google.protobuf.MessageLite;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Listener;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Who listens where, which machines are cut off from which, and what becomes of each message. */
final class SimNetwork {
    /** What {@link #transit} gives for a message with which its connection breaks. */
    static final long LOST = -1;

    private static final long CONNECT_LIMIT_NANOS = Duration.ofMillis(2500).toNanos();

    private final Simulation sim;
    private final Map<String, Machine> machines = new HashMap<>();
    private final Map<String, Port> ports = new HashMap<>();
    private final List<Partition> partitions = new ArrayList<>();
    private int connections;

    /** The share of messages that are held up or lost. */
    double faultRate;

    /** Sees the header of every call. */
    Consumer<MessageLite> observer = header -> {};

    /** Lets nothing pass from one set of machines to another, and, unless it is one-way, nothing back. */
    private static final class Partition {
        Set<Machine> from;
        Set<Machine> to;
        boolean oneWay;
        boolean hit;
    }

    private static final class Port implements Listener {
        final Set<SimConnection> accepted = new LinkedHashSet<>();
        final SimProcess process;
        final Service service;
        boolean open = true;

        Port(SimProcess process, Service service) {
            this.process = process;
            this.service = service;
        }

        @Override
        public void dropConnections() {
            accepted.forEach(SimConnection::close);
        }

        @Override
        public void close() {
            open = false;
            dropConnections();
        }
    }

    SimNetwork(Simulation sim) {
        this.sim = sim;
    }

    void add(Machine machine) {
        machines.put(machine.name + ":7000", machine);
    }

    Listener listen(SimProcess process, String address, Service service) {
        Port port = new Port(process, service);
        ports.put(address, port);
        return port;
    }

    CompletableFuture<Connection> connect(SimProcess caller, String address, Service service) {
        CompletableFuture<Connection> connected = new CompletableFuture<>();
        Machine target = machines.get(address);
        caller.after(2 * latency(), () -> {
            Port port = ports.get(address);
            boolean listening = port != null && port.open && port.process.isAlive();
            boolean silent = !target.isPowered()
                    || isCut(caller.machine, target)
                    || isCut(target, caller.machine)
                    || (listening && !port.process.isResponsive());
            if (silent || !listening) {
                caller.after(
                        silent ? CONNECT_LIMIT_NANOS : 0,
                        () -> connected.completeExceptionally(
                                FsException.of(Code.UNREACHABLE, "Cannot connect to %s.", address)));
                return;
            }
            SimConnection near = new SimConnection(sim, this, caller, service, connections++);
            SimConnection far = new SimConnection(sim, this, port.process, port.service, connections++);
            near.join(far);
            port.accepted.add(far);
            far.closed().thenRun(() -> port.accepted.remove(far));
            connected.complete(near);
        });
        return connected;
    }

    /** A message outside any connection, as the model of Raft sends them: it may be lost, or overtaken. */
    void sendDatagram(SimProcess sender, Machine target, Runnable onArrival) {
        if (sender.isAlive() && target.isRunning() && !isCut(sender.machine, target)) {
            long delay = transit("Raft message", sender, target);
            if (delay != LOST) {
                target.process().after(delay, onArrival);
            }
        }
    }

    /** How long a message takes, or {@link #LOST}. */
    long transit(String what, SimProcess sender, Machine target) {
        if (!sim.chance(faultRate)) {
            return latency();
        }
        boolean lost = sim.chance(0.3);
        sim.countFault(what + (lost ? " lost" : " delayed"), sender + " to " + target);
        return lost ? LOST : sim.millisBetween(5, sim.chance(0.1) ? 6000 : 500);
    }

    long latency() {
        return sim.random().nextLong(50_000, 1_000_000);
    }

    void partition(Collection<Machine> from, Collection<Machine> to, boolean oneWay, long nanos) {
        Partition partition = new Partition();
        partition.from = Set.copyOf(from);
        partition.to = Set.copyOf(to);
        partition.oneWay = oneWay;
        partitions.add(partition);
        sim.after(nanos, () -> partitions.remove(partition));
    }

    void heal() {
        partitions.clear();
        faultRate = 0;
    }

    /** A partition counts as a fault once it is in the way of something. */
    boolean isCut(Machine sender, Machine target) {
        for (Partition partition : partitions) {
            if ((partition.from.contains(sender) && partition.to.contains(target))
                    || (!partition.oneWay && partition.to.contains(sender) && partition.from.contains(target))) {
                if (!partition.hit) {
                    partition.hit = true;
                    sim.countFault("partition", sender + " from " + target);
                }
                return true;
            }
        }
        return false;
    }
}
