package io.varve.nativetest.harness;

import io.varve.cli.cluster.ClusterFolder;
import io.varve.cli.cluster.ClusterProcess;
import io.varve.cli.daemon.MountCommand;
import io.varve.cli.daemon.Role;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveClient;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.MetaServerStatus;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/**
 * A cluster of real {@code bin/varve} processes in a temporary folder. Closing it, or the end of the JVM, kills,
 * unmounts and deletes everything.
 *
 * <pre>{@code
 * try (LocalCluster cluster = LocalCluster.start("--block-size 1M");
 *         ExtraMount other = cluster.mount("driver=jnr-fuse")) {
 *     cluster.shell().ok("echo hello > $MNT/f");
 *     cluster.process("chunk-1").kill();
 *     assertThat(cluster.shell().cd(other.path()).ok("cat f")).isEqualTo("hello\n");
 * }
 * }</pre>
 */
public final class LocalCluster implements AutoCloseable {
    private static final Set<LocalCluster> OPEN = ConcurrentHashMap.newKeySet();
    /**
     * The logs of closed clusters are kept, since a test usually closes its cluster before JUnit reports its failure.
     */
    private static final BlockingQueue<String> TAILS_OF_CLOSED = new LinkedBlockingQueue<>();

    private static final int TAIL_LINES = 25;
    private static LocalCluster shared;

    static {
        System.setProperty("varve.launcher", Project.launcher().toString());
        Runtime.getRuntime().addShutdownHook(new Thread(() -> OPEN.forEach(LocalCluster::destroy)));
    }

    private final Path top;
    private final ClusterFolder folder;
    private final AtomicInteger lastNumber = new AtomicInteger();

    private LocalCluster(Path top) {
        this.top = top;
        folder = new ClusterFolder(top.resolve("cluster"));
    }

    /**
     * The default cluster that all test classes share, started at first use. Work in a {@link #newDirectory}, and leave
     * its processes alone: a test that harms a cluster starts its own.
     */
    public static synchronized LocalCluster shared() {
        if (shared == null) {
            shared = start("");
        }
        return shared;
    }

    /** Runs {@code varve cluster up} with these options in a new folder. */
    public static LocalCluster start(String options) {
        LocalCluster cluster = prepare();
        try {
            cluster.up(options);
            return cluster;
        } catch (RuntimeException | AssertionError e) {
            cluster.close();
            throw e;
        }
    }

    /** Only the empty folder, for a test that has disks to mount in it or runs {@code cluster up} itself. */
    public static LocalCluster prepare() {
        return Unchecked.get(() -> {
            Path top = Files.createTempDirectory("varve-test").toRealPath();
            Files.setPosixFilePermissions(top, PosixFilePermissions.fromString("rwxr-xr-x"));
            LocalCluster cluster = new LocalCluster(top);
            OPEN.add(cluster);
            Files.createDirectory(cluster.dir());
            Files.createDirectory(cluster.scratch());
            return cluster;
        });
    }

    /** The DIR of {@code cluster up}. */
    public Path dir() {
        return folder.path();
    }

    public Path conf() {
        return folder.conf();
    }

    public Config config() {
        return Unchecked.get(() -> Config.load(conf()));
    }

    /** The cluster's own mount. */
    public Path mnt() {
        return folder.mountPoint();
    }

    /** A folder on the local disk that goes with the cluster. */
    public Path scratch() {
        return top.resolve("scratch");
    }

    /** Makes a directory at the cluster's root that no other test uses, and returns its name. */
    public String newDirectory() {
        String name = "test-" + lastNumber.incrementAndGet();
        shell().ok("mkdir \"$MNT\"/" + name);
        return name;
    }

    /** Starts in {@link #scratch}, with $VARVE_CONF, $DIR, $MNT and $SCRATCH set. */
    public Shell shell() {
        return Shell.in(scratch())
                .with("VARVE_CONF", conf())
                .with("DIR", dir())
                .with("MNT", mnt())
                .with("SCRATCH", scratch());
    }

    /** Runs {@code cluster up}, which starts every process that is not running, except the web daemon. */
    public void up() {
        up("");
    }

    public void up(String options) {
        upWithWeb("--no-web " + options);
    }

    public void upWithWeb(String options) {
        shell().within(Duration.ofMinutes(4)).ok("varve cluster up \"$DIR\" " + options);
    }

    public void down() {
        shell().ok("varve cluster down \"$DIR\"");
    }

    /** Puts a line such as {@code repair-grace = 2s} at the top of the configuration, for processes started later. */
    public void addSetting(String line) {
        Unchecked.run(() -> Files.writeString(conf(), line + "\n" + Files.readString(conf())));
    }

    /** Mounts the cluster once more, with these options for {@code -o}, or "". */
    public ExtraMount mount(String options) {
        String name = "mount-" + lastNumber.incrementAndGet();
        Path point = Unchecked.get(() -> Files.createDirectory(top.resolve(name)));
        List<String> arguments = MountCommand.inForeground(conf(), point, options);
        TestProcess process = new TestProcess(
                new ClusterProcess(name, arguments, folder.log(name), folder.pidFile(name)),
                () -> Leftovers.unmountBelow(point));
        process.start();
        return new ExtraMount(point, process);
    }

    /** By its name, such as "meta-1", "chunk-2", "compute-3" or "mount". */
    public TestProcess process(String name) {
        if (!name.equals(ClusterFolder.MOUNT) && Role.ofSection(name).isEmpty()) {
            throw new IllegalArgumentException("A cluster has no process called " + name);
        }
        return new TestProcess(folder.process(name), () -> {
            if (name.equals(ClusterFolder.MOUNT)) {
                Leftovers.unmountBelow(mnt());
            }
        });
    }

    /** The servers and the cluster's own mount, running or not. */
    public List<TestProcess> processes() {
        return Stream.concat(config().sectionNames().stream(), Stream.of(ClusterFolder.MOUNT))
                .map(this::process)
                .toList();
    }

    /** {@code kill -9} of every process at once, extra mounts included. The dead mounts stay. */
    public void killAll() {
        Leftovers.killProcessesOf(top);
        processes().forEach(TestProcess::awaitExit);
    }

    /** The meta server that leads now. */
    public TestProcess leader() {
        String address = status().getMetaServersList().stream()
                .filter(MetaServerStatus::getLeader)
                .findFirst()
                .orElseThrow()
                .getAddress();
        return process(Role.META.sectionNames(config()).stream()
                .filter(name -> address(name).equals(address))
                .findFirst()
                .orElseThrow());
    }

    /** Where the server of that name listens. */
    public String address(String name) {
        return Unchecked.get(() -> config().section(name).get(Setting.LISTEN));
    }

    public ClusterStatus status() {
        return Unchecked.get(() -> {
            try (ClusterAdmin admin = new ClusterAdmin(config(), Duration.ofSeconds(30))) {
                return admin.status();
            }
        });
    }

    /** A client in this JVM, which the caller closes. */
    public VarveClient connect() {
        return Unchecked.get(() -> VarveClient.connect(config()));
    }

    /** Does nothing to the shared cluster. */
    @Override
    public void close() {
        if (this != shared) {
            TAILS_OF_CLOSED.add(logTails());
            destroy();
        }
    }

    static List<String> takeLogTailsOfClosed() {
        List<String> tails = new ArrayList<>();
        TAILS_OF_CLOSED.drainTo(tails);
        return tails;
    }

    static List<String> logTailsOfAllOpen() {
        return OPEN.stream().map(LocalCluster::logTails).toList();
    }

    private String logTails() {
        return Shell.in(top)
                .run("shopt -s nullglob; tail -v -n " + TAIL_LINES
                        + " /dev/null \"$PWD\"/cluster/log/*.log | tail -n +2")
                .text();
    }

    private void destroy() {
        if (OPEN.remove(this)) {
            Leftovers.remove(top);
        }
    }
}
