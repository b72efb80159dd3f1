package io.varve.nativetest.simulation;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.protobuf.MessageLite;
import com.google.protobuf.TextFormat;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Inode;
import io.varve.nativetest.simulation.disk.SimDisk;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.wire.Attach;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Order;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import java.util.function.Supplier;

/** One seed's run: clients at work under faults, then the checks that the cluster has kept its promises and healed. */
final class Run {
    private static final Duration FAULTY_TIME = Duration.ofMinutes(2);

    /** Twice the longest pause between the tries of a repair, and a margin. */
    private static final Duration PATIENCE = Duration.ofMinutes(25);

    private static final Duration REST = Duration.ofSeconds(20);
    private static final Duration POLL = Duration.ofSeconds(5);

    private final Simulation sim;
    private final Workload workload;
    private final SimCluster cluster;
    private final StoredData data;
    private long lastOrderNanos;
    private Order lastOrder;

    /** For each chunk, and number of copies wanted, the bytes that files have in it. */
    private record Use(long chunk, int copies) {}

    Run(Simulation sim, Workload workload) {
        this.sim = sim;
        this.workload = workload;
        cluster = new SimCluster(sim, workload);
        data = new StoredData(sim, cluster);
        cluster.network.observer = this::observe;
    }

    /** Throws AssertionError if a check fails. */
    void execute() {
        cluster.all().forEach(Machine::start);
        sim.runFor(Duration.ofSeconds(2));
        Faults faults = new Faults(sim, cluster, data, workload);
        faults.start();
        sim.runFor(FAULTY_TIME);
        workload.stop();
        faults.stop();

        await(
                "Operations do not end",
                () -> cluster.clients.stream()
                        .filter(client -> workload.isBusy(client.process()))
                        .findFirst()
                        .map(client -> client + " is busy"));
        awaitClient("verifier", workload::verify);
        cluster.clients.forEach(Machine::kill);
        await("Repair does not rest", () -> unrest().or(this::missingCopies).or(this::unrest));
        awaitClient("cleaner", workload::deleteAll);
        keepAClientDying();
        await("Dead space does not return", this::leftovers);
        compareMembers();

        cluster.servers().forEach(Machine::kill);
        sim.runFor(Duration.ofNanos(1));
    }

    private void observe(MessageLite call) {
        if (call instanceof Order order && !order.hasList()) {
            sim.count("orders to " + order.getOpCase().name().toLowerCase(Locale.ROOT));
            lastOrderNanos = sim.now();
            lastOrder = order;
        }
    }

    /** Waits until there is no obstacle. */
    private void await(String complaint, Supplier<Optional<String>> obstacle) {
        long deadline = sim.now() + PATIENCE.toNanos();
        for (Optional<String> found = obstacle.get(); found.isPresent(); found = obstacle.get()) {
            if (sim.now() > deadline) {
                sim.fail("%s: %s.", complaint, found.get());
            }
            sim.runFor(POLL);
        }
    }

    private void awaitClient(String name, Function<SimProcess, CompletableFuture<?>> work) {
        CompletableFuture<Object> done = new CompletableFuture<>();
        Machine machine = cluster.startExtra(
                name,
                process -> work.apply(process).whenComplete((result, failure) -> {
                    if (failure != null) {
                        sim.failWith(failure instanceof CompletionException ? failure.getCause() : failure);
                    }
                    done.complete(result);
                }));
        long deadline = sim.now() + PATIENCE.toNanos();
        sim.runUntil(() -> done.isDone() || sim.now() > deadline);
        if (!done.isDone()) {
            sim.fail("The %s does not finish.", name);
        }
        machine.kill();
    }

    private Optional<String> unrest() {
        return sim.now() - lastOrderNanos >= REST.toNanos()
                ? Optional.empty()
                : Optional.of("orders go on, such as "
                        + TextFormat.printer().emittingSingleLine(true).printToString(lastOrder));
    }

    /** Every byte of every file must be sound on as many servers as the file asks for, unless the faults took it. */
    private Optional<String> missingCopies() {
        Map<Long, List<StoredData.Copy>> copies = data.copies();
        for (Map.Entry<Use, RangeSet<Long>> used :
                cluster.readState(cluster.leader(), Run::uses).entrySet()) {
            long chunk = used.getKey().chunk();
            int wanted = Math.min(used.getKey().copies(), cluster.chunkServers.size());
            List<StoredData.Copy> files = copies.getOrDefault(chunk, List.of());
            RangeSet<Long> lacking = used.getValue();
            lacking.removeAll(data.mayBeLost(chunk));
            lacking.removeAll(StoredData.heldBy(wanted, files));
            if (!lacking.isEmpty()) {
                return Optional.of("bytes %s of chunk %x have fewer than %d sound copies in %s"
                        .formatted(lacking, chunk, wanted, files));
            }
        }
        return Optional.empty();
    }

    private static Map<Use, RangeSet<Long>> uses(FrozenState state) throws IOException {
        Map<Use, RangeSet<Long>> uses = new LinkedHashMap<>();
        state.inodes().forEach((id, record) -> {
            Inode inode = Inode.parseFrom(Table.unstamp(record));
            if (Modes.isRegular(inode.getMode())) {
                int copies = inode.getReplication() != 0 ? inode.getReplication() : SimCluster.REPLICATION;
                ExtentMap.scan(state.pages(), inode.getContent(), 0, extent -> {
                    uses.computeIfAbsent(new Use(extent.getChunk(), copies), none -> TreeRangeSet.create())
                            .addAll(Ranges.between(
                                    extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength()));
                    return true;
                });
            }
        });
        return uses;
    }

    /** There is then always a session that cannot say which files it has open, and space must return all the same. */
    private void keepAClientDying() {
        cluster.startExtra(
                "dying",
                process -> new LeaderFinder(process, process, sim.metaAddresses())
                        .find(Service.NONE, Duration.ofSeconds(5))
                        .thenCompose(leader -> leader.call(
                                MetaRequest.newBuilder()
                                        .setSession(sim.random().nextLong())
                                        .setAttach(Attach.newBuilder().setRegister(true))
                                        .build(),
                                MetaReply.parser(),
                                Duration.ofSeconds(5)))
                        .whenComplete((attached, failure) -> process.machine.kill()));
        sim.after(Duration.ofSeconds(20), this::keepAClientDying);
    }

    private Optional<String> leftovers() {
        for (Machine machine : cluster.chunkServers) {
            for (SimDisk disk : machine.disks) {
                for (String folder : List.of("chunks", "drafts")) {
                    List<Path> files = StoredData.list(disk, folder);
                    if (!files.isEmpty()) {
                        return Optional.of(machine + " still has " + files);
                    }
                }
            }
        }
        return cluster.readState(cluster.leader(), state -> {
            List<String> chunks = new ArrayList<>();
            state.chunks().forEach((id, record) -> chunks.add(Long.toHexString(id)));
            return chunks.isEmpty() ? Optional.empty() : Optional.of("the metadata still has the chunks " + chunks);
        });
    }

    private void compareMembers() {
        await("The members' states differ", () -> {
            List<Long> digests = cluster.metaServers.stream()
                    .map(member -> cluster.readState(
                            member, state -> CheckpointFile.write(state, SimCluster.ID, SimCluster.scratchFile())))
                    .toList();
            digests.forEach(sim::trace);
            return digests.stream().distinct().count() == 1
                    ? Optional.empty()
                    : Optional.of("their digests are " + digests);
        });
    }
}
