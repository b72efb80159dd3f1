package io.varve.nativetest.bench;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import io.varve.nativetest.harness.TestProcess;
import java.time.Duration;
import java.util.function.LongSupplier;

/** What the chunk servers' disks hold under a policy, in allocated blocks, as a multiple of the data. */
final class StoredBytes {
    private static final int LARGE_FILES = 8;
    /** More than Varve's own services keep in an idle cluster. */
    private static final int SERVICES_BYTES = 4096;

    private final int smallFiles;
    private final int mebibytes;
    private final StringBuilder table = new StringBuilder();

    StoredBytes(int smallFiles, int mebibytes) {
        this.smallFiles = smallFiles;
        this.mebibytes = mebibytes;
    }

    void measure() {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 6")) {
            cluster.processes().stream()
                    .filter(process -> process.name().startsWith("compute"))
                    .forEach(TestProcess::stop);
            Shell shell = cluster.shell().within(Duration.ofMinutes(20)).with("PROJECT", Project.root());
            measureCoded(
                    shell, LARGE_FILES + " large files", 1, LARGE_FILES, ((long) mebibytes << 20) / LARGE_FILES, 0);
            measureCoded(
                    shell,
                    Workloads.text("%,d files of 1 to 8 KiB", smallFiles),
                    100,
                    smallFiles / 100,
                    1 << 10,
                    7 << 10);
            measureCompressed(shell);
        }
    }

    @Override
    public String toString() {
        return table.isEmpty()
                ? ""
                : "\n| Stored bytes | Against | Ratio | Took, s |\n| --- | --- | --- | --- |\n" + table;
    }

    private void measureCoded(Shell shell, String what, int directories, int each, long leastBytes, long spread) {
        shell.ok("""
                python3 - <<'END'
                import os, random
                random.seed(1)
                for d in range(%d):
                    os.makedirs(f"input/{d}")
                    for f in range(%d):
                        with open(f"input/{d}/{f}", "wb") as out:
                            out.write(os.urandom(%d + random.randint(0, %d)))
                END
                varve fs -put input /input""".formatted(directories, each, leastBytes, spread));
        add(shell, what + ", 4+2", "the data", () -> length(shell), "varve policy set /input --erasure 4+2");
        shell.ok("find input \"$MNT\"/input -type f -name '*[02468]' -print0 | xargs -0 -P 16 -n 500 rm");
        add(shell, "The same, after deleting every other one", "the data", () -> length(shell), "");
        compareAndRemove(shell);
    }

    private void measureCompressed(Shell shell) {
        shell.ok("""
                mkdir input
                (cd "$PROJECT"; find . -name '*.java' -path '*/src/*' -print0 | xargs -0 cp --parents -t "$SCRATCH"/input)
                varve fs -put input /input""");
        long whole = Long.parseLong(shell.ok("find input -type f -print0 | sort -z | xargs -0 cat | zstd -3 | wc -c")
                .strip());
        add(
                shell,
                "Varve's source files, zstd and one copy",
                "`zstd -3` of them all",
                () -> whole,
                "varve policy set /input --copies 1 --compress zstd");
        compareAndRemove(shell);
    }

    private void add(Shell shell, String row, String against, LongSupplier baseline, String change) {
        long start = System.nanoTime();
        shell.ok(change + "\nvarve policy wait /input");
        double seconds = (System.nanoTime() - start) / 1e9;
        // A deleted file is freed only once every client has said that it does not have it open.
        long length = length(shell);
        Await.until(
                "what was deleted is dead",
                Duration.ofMinutes(5),
                () -> logicalBytes(shell) <= length + SERVICES_BYTES);
        // Dropping copies follows the surveys.
        long[] stored = {-1};
        Await.until("the disks come to rest", Duration.ofMinutes(5), () -> {
            long before = stored[0];
            shell.ok("varve policy wait /input");
            stored[0] = stored(shell);
            return stored[0] == before;
        });
        String line = Workloads.text(
                "| %s | %s | %.3f | %.1f |%n", row, against, (double) stored[0] / baseline.getAsLong(), seconds);
        System.err.print(line);
        table.append(line);
    }

    private static void compareAndRemove(Shell shell) {
        shell.ok(
                "varve fs -get /input output; diff -r input output; rm -r input output; varve fs -rm -r -skipTrash /input");
        Await.until("the disks are empty", Duration.ofMinutes(5), () -> stored(shell) == 0);
    }

    private static long logicalBytes(Shell shell) {
        return Long.parseLong(shell.ok("varve status --json | grep logical_bytes | tr -cd 0-9"));
    }

    private static long length(Shell shell) {
        return sum(shell.ok("find input -type f -printf '%s\\n'"));
    }

    private static long stored(Shell shell) {
        return 512 * sum(shell.ok("find \"$DIR\"/chunk-*/chunks -ignore_readdir_race -type f -printf '%b\\n'"));
    }

    private static long sum(String numbers) {
        return numbers.lines().mapToLong(Long::parseLong).sum();
    }
}
