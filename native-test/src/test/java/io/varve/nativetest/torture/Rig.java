package io.varve.nativetest.torture;

import com.google.common.base.Preconditions;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.session.Deferral;
import io.varve.nativetest.fault.LoopDisk;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.MetaServerStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The cluster under torture: each server on a machine and a disk of its own, and the clients and mounts on theirs. */
final class Rig implements AutoCloseable {
    static final List<String> META = List.of("meta-1", "meta-2", "meta-3");
    static final List<String> CHUNK = List.of("chunk-1", "chunk-2", "chunk-3", "chunk-4");
    static final List<String> SERVERS =
            Stream.concat(META.stream(), CHUNK.stream()).toList();
    static final List<String> CLIENTS = List.of("client-1", "client-2", "client-3");

    /** Of each client. The first two use a cache, as a mount does. */
    private static final List<Deferral> DEFERRALS = List.of(Deferral.WRITEBACK, Deferral.NEW_FILES, Deferral.NONE);

    static final List<String> MOUNTS = List.of("mount-1", "mount-2");

    private static final String READERS = "mount-readers";
    private static final Duration RECOVERY_LIMIT = Duration.ofMinutes(4);
    /** With a dozen processes that keep restarting, the optimising compiler would take most of the CPU. */
    private static final String QUICK_START = "-XX:TieredStopAtLevel=1";

    private static final String JAVA = System.getProperty("java.home") + "/bin/java";

    final History history = new History();
    final Queue<Sighting> sightings = new ConcurrentLinkedQueue<>();
    final Network network = new Network(
            Stream.of(SERVERS, CLIENTS, MOUNTS).flatMap(List::stream).toList());
    final LocalCluster cluster = LocalCluster.prepare();

    private final Map<String, Machine> machines = new ConcurrentHashMap<>();
    private final Map<String, LoopDisk> disks = new HashMap<>();
    private final ClusterAdmin admin;
    private int lives;

    Rig(long seed, Path logs) throws IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> machines.values().forEach(Machine::startKilling)));
        configure();
        for (String name : SERVERS) {
            disks.put(name, LoopDisk.create(cluster, name, "1G"));
            addDaemon(name, logs, META.contains(name) ? "meta-server" : "chunk-server", "--name", name);
        }
        for (String name : MOUNTS) {
            addDaemon(
                    name,
                    logs,
                    "mount",
                    "--foreground",
                    "-o",
                    "wait=4m",
                    Files.createDirectory(cluster.dir().resolve(name)).toString());
        }
        for (String name : CLIENTS) {
            Supplier<List<String>> command = () -> on(
                    name,
                    JAVA,
                    QUICK_START,
                    "-XX:+UseSerialGC",
                    "-XX:-UsePerfData",
                    "-Dorg.slf4j.simpleLogger.defaultLogLevel=info",
                    "-Dorg.slf4j.simpleLogger.log.io.varve.client=debug",
                    "-cp",
                    System.getProperty("java.class.path"),
                    ClientMain.class.getName(),
                    cluster.conf().toString(),
                    name,
                    DEFERRALS.get(CLIENTS.indexOf(name)).name(),
                    Long.toString(seed),
                    Integer.toString(++lives));
            machines.put(
                    name,
                    new Machine(
                            name,
                            command,
                            logs.resolve(name + ".log"),
                            line -> history.add(Operation.parse(line)),
                            () -> history.died(name)));
        }
        List<String> readers = new ArrayList<>(List.of(
                JAVA,
                QUICK_START,
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "-cp",
                System.getProperty("java.class.path"),
                MountReaders.class.getName(),
                Long.toString(seed)));
        mountPoints().forEach(mount -> readers.add(mount.toString()));
        machines.put(
                READERS,
                new Machine(
                        READERS,
                        () -> readers,
                        logs.resolve(READERS + ".log"),
                        line -> sightings.add(Sighting.parse(line)),
                        () -> {}));
        admin = new ClusterAdmin(cluster.config(), Duration.ofSeconds(5));
    }

    /** Returns when every client is at work. */
    void start() throws IOException {
        CHUNK.forEach(name -> machine(name).start());
        META.subList(1, META.size()).forEach(name -> machine(name).start());
        cluster.shell().with("VARVE_JAVA_OPTS", QUICK_START).ok("varve meta-server --found --name meta-1");
        machine("meta-1").start();
        awaitUp(SERVERS);
        try (VarveClient client = cluster.connect()) {
            VarveFiles files = client.files();
            for (String name : Workload.DIRECTORIES) {
                files.createDirectory(ClusterPath.ROOT.child(name), 0777);
            }
            for (String name : CLIENTS) {
                files.createDirectory(ClusterPath.ROOT.child(Workload.ownDirectory(name)), 0777);
            }
            for (String name : logs()) {
                files.create(ClusterPath.ROOT.child(name), 0666).close();
            }
            try (VarveFile blocks = files.create(ClusterPath.ROOT.child(Workload.BLOCKS), 0666)) {
                blocks.truncate((long) Workload.BLOCK_COUNT * Records.BLOCK_BYTES);
            }
            // A client writes these into the same chunks as its other files, so those are repacked too.
            for (String name : List.of(Workload.BLOCKS, Workload.SHARED_LOG, Workload.ownDirectory(CLIENTS.get(0)))) {
                files.fs().setPolicy(files.stat(ClusterPath.ROOT.child(name)).handle(), ColdFiles.CODED);
            }
        }
        CLIENTS.forEach(name -> machine(name).start());
        MOUNTS.forEach(name -> machine(name).start());
        Await.until(
                "the mounts are there",
                RECOVERY_LIMIT,
                () -> !dead(MOUNTS).isEmpty()
                        || mountPoints().stream().allMatch(mount -> Files.exists(mount.resolve(Workload.BLOCKS))));
        requireAlive(MOUNTS);
        machine(READERS).start();
        awaitProgress(CLIENTS, true);
    }

    static List<String> logs() {
        return Stream.concat(Stream.of(Workload.SHARED_LOG), CLIENTS.stream().map(Workload::ownLog))
                .toList();
    }

    List<Path> mountPoints() {
        return MOUNTS.stream().map(cluster.dir()::resolve).toList();
    }

    Machine machine(String name) {
        return machines.get(name);
    }

    LoopDisk disk(String name) {
        return disks.get(name);
    }

    /** Waits until the leader hears from these servers, and returns the leader's name. */
    String awaitUp(List<String> servers) {
        AtomicReference<String> leader = new AtomicReference<>();
        Await.until(servers + " are up", RECOVERY_LIMIT, () -> {
            if (!dead(servers).isEmpty()) {
                return true;
            }
            ClusterStatus status = admin.status();
            Set<String> up = new HashSet<>();
            for (MetaServerStatus member : status.getMetaServersList()) {
                String name = META.stream()
                        .filter(each -> listen(each).equals(member.getAddress()))
                        .findAny()
                        .orElseThrow();
                if (member.getUp()) {
                    up.add(name);
                }
                if (member.getLeader()) {
                    leader.set(name);
                }
            }
            status.getChunkServersList().stream()
                    .filter(ChunkServerStatus::getUp)
                    .forEach(server -> up.add(server.getServer().getName()));
            return up.containsAll(servers) && leader.get() != null;
        });
        requireAlive(servers);
        return leader.get();
    }

    /** Waits until each thread of these clients has begun and ended an operation. */
    void awaitProgress(Collection<String> clients, boolean needSuccess) {
        long from = System.nanoTime();
        Await.until("the clients get on", RECOVERY_LIMIT, () -> {
            List<String> stuck = history.stuckSince(from, clients, needSuccess);
            Preconditions.checkState(stuck.isEmpty() || !dead(clients).isEmpty(), "These are stuck: %s", stuck);
            return true;
        });
        requireAlive(clients);
    }

    void stopClients() throws IOException {
        for (String name : CLIENTS) {
            machine(name).closeInput();
        }
        CLIENTS.forEach(name -> machine(name).awaitExit());
    }

    /** Returns false if they had stopped already, as they do at any error. */
    boolean stopReaders() throws IOException {
        Machine readers = machine(READERS);
        readers.closeInput();
        readers.awaitExit();
        return readers.exitCode() == 0;
    }

    @Override
    public void close() {
        admin.close();
        machines.values().forEach(Machine::startKilling);
        cluster.close();
    }

    private void addDaemon(String name, Path logs, String... arguments) {
        List<String> command = new ArrayList<>(on(
                name,
                "env",
                "VARVE_JAVA_OPTS=" + QUICK_START + " " + System.getenv().getOrDefault("VARVE_JAVA_OPTS", ""),
                Project.launcher().toString()));
        command.addAll(List.of(arguments));
        command.addAll(List.of("--conf", cluster.conf().toString()));
        machines.put(name, new Machine(name, () -> command, logs.resolve(name + ".log"), line -> {}, () -> {}));
    }

    private void requireAlive(Collection<String> names) {
        Preconditions.checkState(dead(names).isEmpty(), "%s stopped unasked.", dead(names));
    }

    private List<String> dead(Collection<String> names) {
        return names.stream().filter(name -> !machine(name).isAlive()).toList();
    }

    /** Small chunks, and a short grace and scrub period, keep repair and reclaiming at work throughout. */
    private void configure() throws IOException {
        UUID id = UUID.randomUUID();
        StringBuilder text = new StringBuilder(
                """
                cluster-id = %s
                meta-servers = %s
                cluster-wait = 4m
                block-size = 1M
                repair-grace = 2s
                scrub-period = 30s
                """.formatted(id, META.stream().map(this::listen).collect(Collectors.joining(", "))));
        for (String name : SERVERS) {
            text.append("[%1$s]\nlisten = %2$s\nraft-port = 7001\ndata = %1$s\nhost = %1$s\n"
                    .formatted(name, listen(name)));
        }
        Files.writeString(cluster.conf(), text);
        Path keys = cluster.dir().resolve("keys");
        CertificateAuthority.create(keys, id).issueNode("torture", keys.resolve("node.p12"));
    }

    private String listen(String server) {
        return network.address(server) + ":7000";
    }

    private List<String> on(String machine, String... command) {
        return Stream.concat(network.on(machine).stream(), Stream.of(command)).toList();
    }
}
