package io.varve.cli.inspect;

import io.varve.cli.common.ConfOption;
import io.varve.cli.common.Messages;
import io.varve.cli.common.Mounts;
import io.varve.client.api.ClusterAdmin;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.config.Units;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.math.BigInteger;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        description = {
            "Name the files that are at risk or lost.",
            "Exits 0 only if every chunk of every file has all its copies or parts."
        })
public final class FsckCommand implements Callable<Integer> {
    private static final int THREADS = 8;
    private static final int MAX_WAITING = 256;

    @Parameters(
            paramLabel = "PATH",
            arity = "0..1",
            description = "A path in the cluster or under one of its mounts (default: everything).")
    private @Nullable String path;

    @Mixin
    private ConfOption conf = new ConfOption();

    @Option(names = "--verify", description = "Also have every copy read from its disk and checked.")
    private boolean verify;

    /** Checks run in parallel, but their findings are printed in the order of the walk. */
    private final Deque<Waiting> waiting = new ArrayDeque<>();

    private final Map<Finding.Kind, Long> counts = new EnumMap<>(Finding.Kind.class);
    private BigInteger bytes = BigInteger.ZERO;

    private record Waiting(TreeWalk.Place place, long size, Future<Finding> finding) {}

    @Override
    public Integer call() throws IOException {
        Config config = conf.load();
        ClusterPath top = path == null ? ClusterPath.ROOT : Mounts.read().clusterPath(config, path);
        ExecutorService checkers = Threads.pool("varve-fsck", THREADS);
        try (VarveClient client = VarveClient.connect(config)) {
            // Acts as root if this is a node. The meta server keeps anyone else to their own uid.
            VarveFs fs = client.as(Caller.getDefaultInstance());
            FileCheck check = new FileCheck(client, fs, verify);
            TreeWalk.walk(fs, top, new VarveFiles(fs, Limits.ROOT_INODE).stat(top), new TreeWalk.Visitor() {
                @Override
                public void file(TreeWalk.Place place, Stat stat) throws IOException {
                    add(new Waiting(place, stat.size(), checkers.submit(() -> check.of(stat))));
                }

                @Override
                public void denied(TreeWalk.Place place) throws IOException {
                    add(new Waiting(place, 0, CompletableFuture.completedFuture(Finding.DENIED)));
                }
            });
            while (!waiting.isEmpty()) {
                report(waiting.remove());
            }
        } finally {
            checkers.shutdownNow();
        }
        summarize(config);
        return 0;
    }

    private void add(Waiting file) throws IOException {
        waiting.add(file);
        if (waiting.size() > MAX_WAITING) {
            report(waiting.remove());
        }
    }

    private void report(Waiting file) throws IOException {
        Finding finding = Waits.await(file.finding());
        counts.merge(finding.kind(), 1L, Long::sum);
        if (finding.kind() == Finding.Kind.VANISHED) {
            return;
        }
        bytes = bytes.add(BigInteger.valueOf(file.size()));
        if (finding.kind() != Finding.Kind.WHOLE) {
            System.out.print(finding.describe() + ": ");
            file.place().path().toBytes().writeTo(System.out);
            System.out.println();
        }
    }

    private void summarize(Config config) throws FsException {
        long atRisk = count(Finding.Kind.AT_RISK);
        long lost = count(Finding.Kind.LOST);
        long denied = count(Finding.Kind.DENIED);
        String checked = Messages.count(count(Finding.Kind.WHOLE) + atRisk + lost, "file");
        if (atRisk + lost + denied == 0) {
            if (path == null) {
                requireOtherChunksWhole(config);
            }
            System.out.printf(
                    "%s %s, %s: all whole.%n", verify ? "Verified" : "Checked", checked, Units.describe(bytes));
            return;
        }
        throw FsException.of(
                Code.EIO,
                "Checked %s: %d at risk, %d lost%s.",
                checked,
                atRisk,
                lost,
                denied == 0 ? "" : "; permission was denied for " + Messages.count(denied, "path"));
    }

    /**
     * Checks the chunks that the walk cannot reach: those of deleted files that are still open, and of jobs' records.
     */
    private static void requireOtherChunksWhole(Config config) throws FsException {
        try (ClusterAdmin admin = new ClusterAdmin(config, config.get(Setting.CLUSTER_WAIT))) {
            ClusterStatus status = admin.status();
            long lacking = status.getChunksAtRisk() + status.getChunksUnavailable();
            if (lacking > 0) {
                throw FsException.of(
                        Code.EIO,
                        "Every named file is whole, but copies of %s are missing or damaged where no path leads; see 'varve status'.",
                        Messages.count(lacking, "chunk"));
            }
        }
    }

    private long count(Finding.Kind kind) {
        return counts.getOrDefault(kind, 0L);
    }
}
