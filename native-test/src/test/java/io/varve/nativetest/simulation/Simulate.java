package io.varve.nativetest.simulation;

import com.google.common.base.Throwables;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ThreadLocalRandom;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** {@code make simulate}: runs seeds one after another, and ends with a verdict. */
@Command(name = "simulate")
public final class Simulate implements Callable<Integer> {
    @Option(names = "--seed", description = "The first seed.")
    private long seed = ThreadLocalRandom.current().nextLong(1_000_000_000);

    @Option(names = "--runs")
    private int runs = 1;

    @Option(names = "--verbose", description = "Print the faults and every process's log.")
    private boolean verbose;

    @Option(names = "--keep-going", description = "Do not stop at a seed that fails.")
    private boolean keepGoing;

    @Option(names = "--histories", description = "Print a hash of each run's history.")
    private boolean histories;

    private final SortedMap<String, Long> counts = new TreeMap<>();
    private final SortedMap<String, Long> faults = new TreeMap<>();

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Simulate()).execute(arguments));
    }

    @Override
    public Integer call() {
        SimulationLog.install(verbose);
        List<Long> failed = new ArrayList<>();
        long history = 0;
        long simulatedNanos = 0;
        for (long next = seed; next < seed + runs && (keepGoing || failed.isEmpty()); next++) {
            Simulation sim = new Simulation(next);
            SimulationLog.follow(sim);
            try {
                new Run(sim, new ClientWorkload(sim)).execute();
            } catch (AssertionError | RuntimeException e) {
                failed.add(next);
                System.out.println("Seed " + next + " failed. "
                        + (keepGoing ? e.getMessage() : Throwables.getStackTraceAsString(e)));
            }
            sim.counts().forEach((what, count) -> counts.merge(what, count, Long::sum));
            sim.faults().forEach((what, count) -> faults.merge(what, count, Long::sum));
            if (histories) {
                System.out.printf("Seed %d: history %016x%n", next, sim.history());
            }
            history = 31 * history + sim.history();
            simulatedNanos += sim.now();
        }
        print("Exercised", counts);
        print("Faults", faults);
        long total = faults.values().stream().mapToLong(Long::longValue).sum();
        double seconds =
                ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis() / 1e3;
        System.out.printf(
                "%,.1f hours simulated in %,.1f s of processor time: %,.0f faults a second%n",
                simulatedNanos / 3.6e12, seconds, total / seconds);
        if (failed.isEmpty()) {
            System.out.printf("PASSED: %,d runs from seed %d, %,d faults, history %016x%n", runs, seed, total, history);
            return 0;
        }
        System.out.printf(
                "FAILED: seeds %s. See one with: make simulate SEED=%d RUNS=1 VERBOSE=1%n", failed, failed.get(0));
        return 1;
    }

    private static void print(String title, Map<String, Long> table) {
        System.out.println(title + ":");
        table.forEach((what, count) -> System.out.printf("%,12d  %s%n", count, what));
    }
}
