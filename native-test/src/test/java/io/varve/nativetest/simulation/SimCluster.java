package io.varve.nativetest.simulation;

import com.codahale.metrics.NoopMetricRegistry;
import io.varve.chunk.server.ChunkServer;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.raft.CheckpointStorage;
import io.varve.meta.server.MetaService;
import io.varve.meta.server.Replica;
import io.varve.meta.upkeep.Surveyor;
import io.varve.nativetest.simulation.disk.SimDisk;
import io.varve.nativetest.simulation.disk.SimFileSystem;
import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.LabelledFolder;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Tier;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The machines of one run, with the real servers on them. */
final class SimCluster {
    static final UUID ID = new UUID(1, 2);
    static final int REPLICATION = 3;
    static final Duration LONGEST_REPAIR_GRACE = Duration.ofSeconds(30);

    private static final int CLIENTS = 3;

    final SimNetwork network;
    final SimEncryption encryption;
    final SimRotation rotation;
    final List<Machine> metaServers = new ArrayList<>();
    final List<Machine> chunkServers = new ArrayList<>();
    final List<Machine> clients = new ArrayList<>();
    final List<SimRaft.Member> members = new ArrayList<>();

    /** The label of each chunk server's disk. Only looked up, since its order is arbitrary. */
    final Map<SimDisk, Tier> tiers = new HashMap<>();

    private final Simulation sim;
    private final Map<Machine, MetaService> services = new HashMap<>();
    private final Map<Long, Long> digestsByIndex = new HashMap<>();
    private final Map<Setting<?>, String> settings = new LinkedHashMap<>();

    SimCluster(Simulation sim, Workload workload) {
        this.sim = sim;
        network = new SimNetwork(sim);
        encryption = new SimEncryption(sim, this);
        rotation = new SimRotation(sim, this);
        settings.put(Setting.CLUSTER_ID, ID.toString());
        settings.put(Setting.META_SERVERS, String.join(",", sim.metaAddresses()));
        settings.put(Setting.BLOCK_SIZE, sim.pick(List.of("64K", "256K", "512K")));
        settings.put(Setting.REPAIR_GRACE, sim.pick(List.of("1s", "3s", LONGEST_REPAIR_GRACE.toSeconds() + "s")));
        settings.put(Setting.SCRUB_PERIOD, sim.pick(List.of("60s", "120s")));
        settings.put(Setting.AUDIT_KEEP, "0");
        for (int i = 1; i <= sim.metaAddresses().size(); i++) {
            SimRaft.Member member = new SimRaft.Member();
            member.machine = add(metaServers, "meta-" + i, 1, process -> startMetaServer(process, member));
            members.add(member);
        }
        for (int i = 1, count = sim.random().nextInt(4, 6); i <= count; i++) {
            String rack = "rack-" + sim.random().nextInt(2);
            add(chunkServers, "chunk-" + i, sim.chance(0.3) ? 2 : 1, process -> startChunkServer(process, rack));
        }
        boolean labelled = sim.chance(0.4);
        chunkServers.forEach(machine ->
                machine.disks.forEach(disk -> tiers.put(disk, labelled ? sim.pick(Tiers.ALL) : Tier.DISK)));
        for (int i = 1; i <= CLIENTS; i++) {
            add(clients, "client-" + i, 0, workload::start);
        }
    }

    List<Machine> servers() {
        return Stream.concat(metaServers.stream(), chunkServers.stream()).toList();
    }

    List<Machine> all() {
        return Stream.concat(servers().stream(), clients.stream()).toList();
    }

    /** Starts a machine that no fault will hit. */
    Machine startExtra(String name, Machine.Program program) {
        Machine machine = new Machine(sim, network, name, 0, program);
        machine.start();
        return machine;
    }

    /** Makes one call from a new process, which is killed when that has ended. */
    CompletableFuture<MetaReply> askLeader(MetaRequest.Builder request) {
        Duration limit = Duration.ofSeconds(10);
        SimProcess process = startExtra("caller", started -> {}).process();
        return new LeaderFinder(process, process, sim.metaAddresses())
                .find(Service.NONE, limit)
                .thenCompose(leader -> leader.call(request.build(), MetaReply.parser(), limit))
                .whenComplete((reply, failure) -> process.machine.kill());
    }

    /** One of the members that believe that they lead, or else any. */
    Machine leader() {
        return members.stream()
                .filter(member -> member.machine.isRunning() && member.running.isLeading())
                .findFirst()
                .orElse(members.get(0))
                .machine;
    }

    /** Reads a member's state as the leader's survey does. */
    <T> T readState(Machine member, Surveyor.Reading<T> reading) {
        CompletableFuture<T> result = services.get(member).withFrozenState(reading);
        long deadline = sim.now() + Duration.ofMinutes(1).toNanos();
        sim.runUntil(() -> result.isDone() || sim.now() > deadline);
        if (!result.isDone()) {
            throw new AssertionError("The state of " + member + " cannot be read.");
        }
        return result.join();
    }

    private Machine add(List<Machine> kind, String name, int disks, Machine.Program program) {
        Machine machine = new Machine(sim, network, name, disks, program);
        network.add(machine);
        kind.add(machine);
        return machine;
    }

    private void startMetaServer(SimProcess process, SimRaft.Member member) throws IOException {
        Path folder = process.path("/disk-0");
        CheckpointStorage checkpoints = new CheckpointStorage(folder);
        // After a power cut, a draft may be a second name of the checkpoint that it became.
        for (Path draft : List.of(folder.resolve("checkpoint.draft"), folder.resolve("received"))) {
            Files.deleteIfExists(draft);
        }
        if (member.running == null) {
            checkpoints.publish(
                    Files.write(folder.resolve("first"), encryption.firstCheckpoint()), CheckpointStorage.FOUNDING);
        }
        Keyring keys = encryption.openKeyring(process, member.running == null);
        Replica replica = new Replica(process, keys, checkpoints, HeapShard.FACTORY, process::exit);
        SimRaft raft = new SimRaft(sim, network, process, member, members, replica, checkpoints);
        raft.start();
        MetaService service =
                new MetaService(config(process), replica, raft, process, new NoopMetricRegistry(), sim::failWith);
        services.put(process.machine, service);
        process.listen(process.name() + ":7000", service, 0);
        ScheduledExecutorService timer = process.timer("tick");
        timer.scheduleWithFixedDelay(service::tick, 0, MetaService.TICK.toMillis(), TimeUnit.MILLISECONDS);
        timer.scheduleWithFixedDelay(
                () -> new TreeMap<>(service.digests()).forEach(this::compareDigest), 1, 1, TimeUnit.SECONDS);
    }

    /** Stricter than the members' own check, which needs a majority and forgets at a restart. */
    private void compareDigest(long index, long digest) {
        Long other = digestsByIndex.putIfAbsent(index, digest);
        if (other == null) {
            sim.count("checkpoints");
            sim.trace(digest);
        } else if (other != digest) {
            sim.fail("The members' digests differ at entry %d.", index);
        }
    }

    private void startChunkServer(SimProcess process, String rack) throws IOException {
        Daemon server =
                ChunkServer.start(config(process).with(Setting.RACK, rack), process, process, new NoopMetricRegistry());
        process.closeAfterDeath(server);
        server.stopped().whenComplete((stopped, failure) -> process.exit(failure));
    }

    private Config config(SimProcess process) throws FsException {
        Config config = Config.blank(process.path("/varve.conf"))
                .with(Setting.LISTEN, process.name() + ":7000")
                .with(Setting.HOST, process.name())
                .with(
                        Setting.DATA,
                        process.machine.disks.stream()
                                .map(disk -> new LabelledFolder(tiers.getOrDefault(disk, Tier.DISK), disk.mountPoint())
                                        .toString())
                                .collect(Collectors.joining(",")));
        for (Map.Entry<Setting<?>, String> setting : settings.entrySet()) {
            config = config.with(setting.getKey(), setting.getValue());
        }
        return config;
    }

    /** A path on a disk of its own. */
    static Path scratchFile() {
        return new SimFileSystem(List.of(new SimDisk("/disk-0", null)), false).getPath("/disk-0/checkpoint");
    }
}
