package io.varve.nativetest.torture;

import com.google.common.base.Throwables;
import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Project;
import io.varve.protocol.error.FsException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** {@code make torture}: clients at work on a cluster under faults, and then a check of all that they saw. */
@Command(name = "torture")
public final class Torture implements Callable<Integer> {
    private static final int SHOWN_VIOLATIONS = 10;

    @Option(names = "--seed")
    private long seed = ThreadLocalRandom.current().nextLong(1_000_000_000);

    @Option(names = "--faults", description = "Stop after this many faults.")
    private int faults = Integer.MAX_VALUE;

    @Option(names = "--rounds", description = "Stop after this many rounds.")
    private int rounds = Integer.MAX_VALUE;

    @Option(names = "--minutes", description = "Start no round after this long.")
    private int minutes = Integer.MAX_VALUE;

    @Option(names = "--kinds", split = ",", description = "The main faults, in turn.")
    private List<String> kinds = new ArrayList<>();

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Torture()).execute(arguments));
    }

    @Override
    public Integer call() throws IOException {
        List<Fault> chosen = kinds.stream().map(Fault::ofLabel).toList();
        Path logs = Project.root().resolve("native-test/target/torture-" + seed);
        if (Files.exists(logs)) {
            MoreFiles.deleteRecursively(logs, RecursiveDeleteOption.ALLOW_INSECURE);
        }
        Files.createDirectories(logs);
        System.out.println("Seed " + seed + "; the logs and the history go to " + logs);
        List<String> violations = new ArrayList<>();
        try (Rig rig = new Rig(seed, logs)) {
            try {
                run(rig, new Nemesis(rig, seed, chosen), violations);
            } finally {
                Files.write(
                        logs.resolve("history"),
                        rig.history.operations().stream().map(Operation::toLine).toList());
            }
        } catch (IOException | RuntimeException | AssertionError e) {
            violations.add(Throwables.getCausalChain(e).stream()
                    .map(Throwable::toString)
                    .collect(Collectors.joining(": ")));
        }
        violations.stream().limit(SHOWN_VIOLATIONS).forEach(System.out::println);
        System.out.println(
                violations.isEmpty()
                        ? "PASSED with SEED=" + seed
                        : "FAILED with SEED=" + seed + "; violations: " + violations.size());
        return violations.isEmpty() ? 0 : 1;
    }

    private void run(Rig rig, Nemesis nemesis, List<String> violations) throws IOException {
        rig.start();
        long start = System.nanoTime();
        while (nemesis.total() < faults
                && nemesis.rounds.size() < rounds
                && Duration.ofNanos(System.nanoTime() - start).toMinutes() < minutes) {
            nemesis.round();
            System.out.printf(
                    Locale.ROOT,
                    "              longest stall %.1f s%n",
                    Verdict.stallNanos(rig.history.operations(), Iterables.getLast(nemesis.rounds)) / 1e9);
        }
        long seconds = Duration.ofNanos(System.nanoTime() - start).toSeconds();
        rig.stopClients();
        rig.awaitUp(Rig.SERVERS);
        if (!rig.stopReaders()) {
            violations.add("A reader on a mount failed where it should only have paused; see mount-readers.log.");
        }
        Map<String, ByteBuffer> logs = readEverything(rig, violations);
        List<Operation> history = rig.history.operations();
        System.out.printf(
                "%n%s%n%d faults in %d rounds and %d s; %d operations, of which failed: %s%n",
                Verdict.stalls(history, nemesis.rounds, nemesis.counts),
                nemesis.total(),
                nemesis.rounds.size(),
                seconds,
                history.size(),
                history.stream()
                        .filter(Operation::failed)
                        .collect(Collectors.groupingBy(Operation::result, Collectors.counting())));
        violations.addAll(Verdict.violations(history, logs, nemesis.rounds));
        System.out.printf("%d reads on mounts.%n", rig.sightings.size());
        violations.addAll(Sighting.violations(rig.sightings, history, logs));
        violations.addAll(nemesis.coldFiles.violations());
        violations.addAll(nemesis.lostBlocks.checkAndDelete());
        if (violations.isEmpty()) {
            Await.until(
                    "every copy is there and sound",
                    Duration.ofMinutes(2),
                    () -> !rig.cluster.shell().ok("varve fsck --verify").isEmpty());
        }
    }

    /** Reads all names and blocks once more, adding those reads to the history, and returns the logs' content. */
    private static Map<String, ByteBuffer> readEverything(Rig rig, List<String> violations) throws IOException {
        Map<String, ByteBuffer> logs = new HashMap<>();
        try (VarveClient client = rig.cluster.connect()) {
            Function<String, Workload> reader =
                    job -> new Workload(client, "checker", job, 0, new AtomicLong(), rig.history::add);
            Workload.DIRECTORIES.forEach(directory -> reader.apply(directory).list());
            IntStream.range(0, Workload.BLOCK_COUNT).forEach(reader.apply(Workload.BLOCKS)::readBlock);
            Rig.CLIENTS.forEach(reader.apply(Workload.OWN_FILES)::readLatestOf);
            for (String name : Rig.logs()) {
                ByteArrayOutputStream content = new ByteArrayOutputStream();
                try (InputStream in = client.files().newInputStream(ClusterPath.ROOT.child(name))) {
                    in.transferTo(content);
                } catch (FsException e) {
                    violations.add(name + " cannot be read to its end: " + e.getMessage());
                }
                logs.put(name, ByteBuffer.wrap(content.toByteArray()));
            }
        }
        return logs;
    }
}
