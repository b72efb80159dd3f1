package io.varve.nativetest.bench;

import com.google.common.base.Preconditions;
import com.google.common.io.Closer;
import io.varve.nativetest.bench.Workload.Kind;
import io.varve.nativetest.bench.Workload.Row;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * Measures Varve against other file systems and against the local disk (the "limit"). They take turns within one run,
 * so that all see the same noise.
 */
@Command(name = "bench")
public final class Bench implements Callable<Integer> {
    private static final String START = "start";

    static final Path EXAMPLES = Project.root().resolve("native-test/target/jobs/hadoop-mapreduce-examples.jar");

    static final String VARVE_COMMANDS = """
            fs() { varve fs "$@"; }
            stream() { varve job stream "$@"; }
            examples() { varve job jar "$EXAMPLES" "$@"; }""";

    private static final String HADOOP_COMMANDS = """
            fs() { bash "$SCRIPT" run "$PEER" fs "$@"; }
            stream() { bash "$SCRIPT" run "$PEER" jar "$PEER/lib/hadoop-streaming.jar" "$@"; }
            examples() { bash "$SCRIPT" run "$PEER" jar "$EXAMPLES" "$@"; }""";

    @Option(names = "--peers", description = "The folder that holds moosefs.sh and hadoop.sh.")
    Path peers;

    @Option(names = "--rounds", defaultValue = "5")
    int rounds;

    @Option(names = "--only", split = ",", description = "The workloads to run; all if none is given.")
    List<String> only = new ArrayList<>();

    private final Report report = new Report();

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Bench()).execute(arguments));
    }

    @Override
    public Integer call() throws IOException {
        Preconditions.checkArgument(rounds > 0, "--rounds must be at least 1");
        List<String> names = new ArrayList<>(List.of(START));
        Workloads.ALL.forEach(workload -> names.add(workload.name()));
        Preconditions.checkArgument(names.containsAll(only), "The workloads are %s", names);
        try {
            for (Kind kind : Kind.values()) {
                List<Workload> chosen = Workloads.ALL.stream()
                        .filter(workload -> workload.kind() == kind && isChosen(workload.name()))
                        .toList();
                if (!chosen.isEmpty()) {
                    measure(kind, chosen);
                }
            }
            if (isChosen(START)) {
                measureStart();
            }
        } finally {
            System.out.print(report);
        }
        return 0;
    }

    private boolean isChosen(String name) {
        return only.isEmpty() || only.contains(name);
    }

    private void measure(Kind kind, List<Workload> workloads) throws IOException {
        try (Closer started = Closer.create()) {
            LocalCluster cluster = LocalCluster.start("");
            started.register(cluster::close);
            if (kind == Kind.MOUNT_OVER_TLS) {
                cluster.down();
                cluster.addSetting("local-sockets = false");
                cluster.up();
            }
            Shell shell = cluster.shell()
                    .within(Duration.ofMinutes(20))
                    .with("RESOURCES", Project.root().resolve("native-test/src/test/resources/bench"))
                    .with("EXAMPLES", EXAMPLES);
            Path local = Files.createDirectory(cluster.scratch().resolve("local"));
            List<Contender> contenders = new ArrayList<>(List.of(
                    new Contender(Contender.VARVE, shell.with("AT", cluster.mnt()), VARVE_COMMANDS),
                    // It needs no loading step, since its input is already on the local disk.
                    new Contender(Contender.LIMIT, shell.with("AT", local), "fs() { :; }; examples() { :; }")));
            if (peers != null && kind != Kind.MAP) {
                Peer peer = new Peer(peers.resolve(kind == Kind.COMMANDS ? "hadoop.sh" : "moosefs.sh"));
                started.register(peer::close);
                peer.up();
                contenders.add(
                        kind == Kind.COMMANDS
                                ? new Contender(
                                        "Hadoop",
                                        shell.with("SCRIPT", peer.script).with("PEER", peer.folder),
                                        HADOOP_COMMANDS)
                                : new Contender("MooseFS", shell.with("AT", peer.folder.resolve("mnt")), ""));
            }
            for (Workload workload : workloads) {
                shell.ok(workload.input());
                contenders.forEach(contender -> contender.run(workload.load()));
                // Round 0 warms up the daemons' JIT. Hadoop's jobs run in fresh JVMs, so those workloads skip it.
                for (int round = kind == Kind.COMMANDS ? 1 : 0; round <= rounds; round++) {
                    for (int turn = 0; turn < contenders.size(); turn++) {
                        takeTurn(contenders.get((round + turn) % contenders.size()), workload, round);
                    }
                }
                contenders.forEach(contender -> contender.run(workload.unload()));
            }
        }
    }

    private void takeTurn(Contender contender, Workload workload, int round) {
        for (Row common : workload.rows()) {
            Row row = contender.name().equals(Contender.LIMIT) ? common.limit() : common;
            if (row != null) {
                // What an earlier turn left unsynced must not be charged to this one.
                contender.run(row.before() + "\nsync");
                record(row.name(), contender.name(), round, contender.seconds(row.timed()));
                contender.run(row.verify());
            }
        }
    }

    private void measureStart() throws IOException {
        String row = "Start a new cluster, and write to it";
        try (Peer hadoop = peers == null ? null : new Peer(peers.resolve("hadoop.sh"))) {
            if (hadoop != null) {
                // The first start fetches its jars.
                hadoop.up();
                hadoop.down();
            }
            for (int round = 1; round <= rounds; round++) {
                try (LocalCluster cluster = LocalCluster.prepare()) {
                    Contender varve = new Contender(Contender.VARVE, cluster.shell(), "");
                    record(
                            row,
                            varve.name(),
                            round,
                            varve.seconds("varve cluster up \"$DIR\"; echo probe | varve fs -put - /probe"));
                }
                if (hadoop != null) {
                    Shell.in(hadoop.folder).ok("rm -r data");
                    record(row, "Hadoop", round, hadoop.up());
                    hadoop.down();
                }
            }
        }
    }

    private void record(String row, String contender, int round, double seconds) {
        System.err.printf("round %d, %s, %s: %.2f s%n", round, contender, row, seconds);
        if (round > 0) {
            report.add(row, contender, seconds);
        }
    }
}
