package io.varve.nativetest.bench;

import com.google.common.math.Quantiles;
import com.google.errorprone.annotations.FormatMethod;
import io.varve.client.api.VarveClient;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.Unchecked;
import io.varve.protocol.config.Setting;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Measures how time and memory grow with ten times the files, or ten times the bytes. */
@Command(name = "scale")
public final class Scale implements Callable<Integer> {
    private static final Duration LIMIT = Duration.ofMinutes(40);
    private static final int OPERATIONS = 10_000;

    /** A fixed, pre-touched heap, so that any growth in memory is off-heap. */
    private static final String FIXED_HEAP = "-Xms512m -Xmx512m -XX:+AlwaysPreTouch";

    enum Part {
        IDLE,
        FILES,
        FILE,
        SORT
    }

    @Option(names = "--only", split = ",", defaultValue = "idle,files,file,sort")
    List<Part> parts;

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Scale())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
        for (Part part : parts) {
            for (int size : part == Part.IDLE ? List.of(1) : List.of(1, 10)) {
                // With one copy, ten times the bytes fit on the disk.
                try (LocalCluster cluster = LocalCluster.start(part == Part.IDLE ? "" : "--chunk-servers 1")) {
                    switch (part) {
                        case IDLE -> idle(cluster);
                        case FILES -> files(cluster, size * 1_000_000);
                        case FILE -> file(cluster, size);
                        case SORT -> sort(cluster, size);
                    }
                }
            }
        }
        return 0;
    }

    private static void idle(LocalCluster cluster) throws InterruptedException {
        cluster.upWithWeb("");
        Thread.sleep(20_000);
        String ticks = "{ sum += $14 + $15 } END { print sum }";
        long before = total(cluster, "stat", ticks);
        Thread.sleep(20_000);
        say(
                "Idle: %.1f%% of a core; %d MiB resident, or %d MiB with shared pages counted once",
                (total(cluster, "stat", ticks) - before) / 20.0,
                mebibytes(cluster, "status", "VmRSS"),
                mebibytes(cluster, "smaps_rollup", "Pss"));
    }

    private static void files(LocalCluster cluster, int files) throws IOException {
        cluster.down();
        ManyFiles.write(cluster.scratch().resolve("backup"), cluster.config().get(Setting.CLUSTER_ID), files);
        Shell shell = cluster.shell().within(LIMIT);
        shell.ok("rm -r $DIR/meta-1 $DIR/chunk-1; varve admin restore backup --name meta-1; rm backup");
        shell.with("VARVE_JAVA_OPTS", FIXED_HEAP).ok("varve cluster up $DIR");
        for (int members : List.of(1, 3)) {
            Shell fixed = shell.with("VARVE_JAVA_OPTS", FIXED_HEAP);
            fixed.ok("varve cluster up $DIR --meta-servers " + members);
            cluster.process("meta-1").kill();
            double restart = new Contender("", fixed, "").seconds("varve cluster up $DIR > /dev/null");
            long offHeap =
                    Long.parseLong(shell.ok("awk '/^RssAnon/ { print $2 }' /proc/$(cat $DIR/run/meta-1.pid)/status")
                                            .strip())
                                    / 1024
                            - 512;
            try (VarveClient client = cluster.connect()) {
                Random random = new Random(members);
                Supplier<ClusterPath> directory = () ->
                        ClusterPath.of("/" + ManyFiles.directory(random.nextInt(files / ManyFiles.PER_DIRECTORY)));
                double stat = micros(
                        OPERATIONS,
                        n -> Unchecked.get(() -> client.files()
                                .stat(directory.get().child(ManyFiles.file(n % ManyFiles.PER_DIRECTORY)))));
                double make = micros(
                        OPERATIONS / members / members,
                        n -> Unchecked.run(() -> client.files()
                                .createDirectory(directory.get().child("new-" + random.nextLong()), 0755)));
                say(
                        "%,d files, %d meta servers: %d MiB off the heap, restart %.1f s, stat by path %.0f us, mkdir %.0f us",
                        files, members, offHeap, restart, stat, make);
            }
        }
    }

    private static void file(LocalCluster cluster, int gibibytes) {
        Contender varve = new Contender("", cluster.shell().within(LIMIT).with("GIB", gibibytes), "");
        varve.run(
                "head -c 1G /dev/urandom > part; cat part > $MNT/warm; dd if=$MNT/warm iflag=direct bs=1M status=none | cmp part");
        String parts = "for n in $(seq $GIB); do cat part; done";
        PeakMemory memory = new PeakMemory(cluster);
        double write = varve.seconds(parts + " | dd of=$MNT/large bs=1M iflag=fullblock conv=fsync status=none");
        varve.run("dd if=$MNT/large iflag=nocache count=0 status=none");
        double read = varve.seconds(parts + " | cmp $MNT/large");
        say(
                "A file of %d GiB: write %.1f s, read and compare %.1f s, at most %d MiB in the daemons",
                gibibytes, write, read, memory.stop());
    }

    private static void sort(LocalCluster cluster, int gigabytes) {
        Contender varve =
                new Contender("", cluster.shell().within(LIMIT).with("EXAMPLES", Bench.EXAMPLES), Bench.VARVE_COMMANDS);
        varve.run(Workloads.GENERATE.formatted(gigabytes * 10_000_000));
        PeakMemory memory = new PeakMemory(cluster);
        double seconds = varve.seconds("examples terasort /tera /out");
        long peak = memory.stop();
        varve.run(Workloads.VALIDATE_SORT);
        say("Terasort of %d GB: %.1f s, at most %d MiB in daemons and tasks", gigabytes, seconds, peak);
    }

    /** The median of five runs' means, after a run that lets the code be compiled. */
    private static double micros(int count, IntConsumer operation) {
        IntStream.range(0, count).forEach(operation);
        double[] means = new double[5];
        for (int run = 0; run < means.length; run++) {
            long start = System.nanoTime();
            IntStream.range(0, count).forEach(operation);
            means[run] = (System.nanoTime() - start) / 1e3 / count;
        }
        return Quantiles.median().compute(means);
    }

    private static long mebibytes(LocalCluster cluster, String procFile, String field) {
        return total(cluster, procFile, "/^" + field + ":/ { sum += $2 } END { print sum }") / 1024;
    }

    private static long total(LocalCluster cluster, String procFile, String awk) {
        return Long.parseLong(cluster.shell()
                .with("PROGRAM", awk)
                .ok("awk \"$PROGRAM\" $(sed 's|.*|/proc/&/%s|' $DIR/run/*.pid)".formatted(procFile))
                .strip());
    }

    @FormatMethod
    private static void say(String format, Object... values) {
        System.out.println(String.format(Locale.ROOT, format, values));
    }
}
