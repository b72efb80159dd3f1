package io.varve.nativetest.bench;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.PutOptions;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Times {@code varve mirror} beside {@code rsync -a} between the mounts of the same two clusters, both as deployed. */
@Command(name = "bench-mirror")
public final class MirrorBench implements Callable<Integer> {
    private static final int PER_DIRECTORY = 1000;
    private static final int FILE_BYTES = 4096;
    private static final int CHANGED = 10;
    private static final int LARGE_FILES = 16;

    @Option(names = "--files", defaultValue = "1000000")
    int files;

    /** rsync needs hours for a million, so its first round is timed on some of them. */
    @Option(names = "--rsync-files", defaultValue = "20000")
    int rsyncFiles;

    @Option(names = "--mib", defaultValue = "1024")
    int mebibytes;

    @Option(names = "--rounds", defaultValue = "3")
    int rounds;

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new MirrorBench()).execute(arguments));
    }

    @Override
    public Integer call() throws FsException {
        try (LocalCluster source = LocalCluster.prepare();
                LocalCluster target = LocalCluster.prepare()) {
            Shape.Servers.DEPLOYED.start(source);
            Shape.Servers.DEPLOYED.start(target);
            Shell shell = source.shell()
                    .with("TO", target.conf())
                    .with("OTHER", target.mnt())
                    .within(Duration.ofHours(6));
            System.out.println("| Work | varve mirror, s | rsync -a, s |\n| --- | --- | --- |");
            int directories = Math.max(1, files / PER_DIRECTORY);
            int sample = Math.max(1, Math.min(directories, rsyncFiles / PER_DIRECTORY));
            fill(source, "/sample", sample);
            firstRound(shell, "sample", "%,d files of 4 KiB".formatted(sample * PER_DIRECTORY));
            if (mebibytes > 0) {
                shell.ok("mkdir $MNT/large; for n in $(seq %d); do head -c %dK /dev/urandom > $MNT/large/$n; done"
                        .formatted(LARGE_FILES, mebibytes * 1024 / LARGE_FILES));
                firstRound(shell, "large", "%d files, %,d MiB".formatted(LARGE_FILES, mebibytes));
            }
            if (directories > sample) {
                fill(source, "/all", directories);
                row(
                        "First round, %,d files of 4 KiB".formatted(directories * PER_DIRECTORY),
                        seconds(shell, mirror("all")),
                        "");
            }
            laterRounds(shell, directories > sample ? "all" : "sample", directories);
        }
        return 0;
    }

    /** rsync takes over the mirror's promoted target, which spares it a first round of its own. */
    private void laterRounds(Shell shell, String tree, int directories) {
        Random random = new Random(1);
        Shell inTree = shell.with("TREE", tree);
        String mirrored = afterChanges(inTree, directories, random, mirror(tree));
        shell.ok("varve mirror promote --conf $TO /" + tree);
        String synced = afterChanges(inTree, directories, random, "rsync -a $MNT/$TREE/ $OTHER/$TREE/");
        row("%d changed among %,d".formatted(CHANGED, directories * PER_DIRECTORY), mirrored, synced);
    }

    /** The seconds that each round takes to send a few changed files. */
    private String afterChanges(Shell inTree, int directories, Random random, String send) {
        List<String> times = new ArrayList<>();
        for (int round = 0; round < rounds; round++) {
            String changed = Stream.generate(() -> ManyFiles.directory(random.nextInt(directories)) + "/"
                            + ManyFiles.file(random.nextInt(PER_DIRECTORY)))
                    .distinct()
                    .limit(CHANGED)
                    .collect(Collectors.joining(" "));
            Shell shell = inTree.with("CHANGED", changed);
            shell.ok("for file in $CHANGED; do date +%N >> $MNT/$TREE/$file; done");
            times.add(seconds(shell, send));
            shell.ok("for file in $CHANGED; do cmp {$MNT,$OTHER}/$TREE/$file; done");
        }
        return String.join(", ", times);
    }

    /** rsync goes second, so it finds the servers warm. */
    private static void firstRound(Shell shell, String tree, String what) {
        String rsync = "rsync -a $MNT/%1$s/ $OTHER/%1$s.rsync/".formatted(tree);
        row("First round, " + what, seconds(shell, mirror(tree)), seconds(shell, rsync));
        shell.ok("varve mirror verify /%1$s --to $TO /%1$s".formatted(tree));
    }

    private static void fill(LocalCluster cluster, String top, int directories) throws FsException {
        ExecutorService threads = Threads.pool("fill", Limits.SESSION_SLOTS);
        PutOptions options = PutOptions.newBuilder().setPermissions(0644).build();
        try (VarveClient client = cluster.connect()) {
            for (int d = 0; d < directories; d++) {
                Stat directory =
                        client.files().createDirectories(ClusterPath.of(top).child(ManyFiles.directory(d)));
                Waits.await(CompletableFuture.allOf(IntStream.range(0, PER_DIRECTORY)
                        .mapToObj(f -> Threads.call(threads, () -> {
                            byte[] content = new byte[FILE_BYTES];
                            ThreadLocalRandom.current().nextBytes(content);
                            return client.files()
                                    .fs()
                                    .put(
                                            directory,
                                            ByteString.copyFromUtf8(ManyFiles.file(f)),
                                            ByteBuffer.wrap(content),
                                            options);
                        }))
                        .toArray(CompletableFuture<?>[]::new)));
            }
        } finally {
            threads.shutdownNow();
        }
    }

    private static String mirror(String tree) {
        return "varve mirror /%1$s --to $TO /%1$s".formatted(tree);
    }

    private static String seconds(Shell shell, String script) {
        long start = System.nanoTime();
        shell.ok(script);
        return String.format(Locale.ROOT, "%.1f", (System.nanoTime() - start) / 1e9);
    }

    private static void row(String work, String mirror, String rsync) {
        System.out.printf("| %s | %s | %s |%n", work, mirror, rsync);
    }
}
