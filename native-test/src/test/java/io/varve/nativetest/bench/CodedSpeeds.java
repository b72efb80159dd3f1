package io.varve.nativetest.bench;

import com.google.common.base.Verify;
import com.google.common.collect.Iterables;
import com.google.common.collect.LinkedListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.math.Quantiles;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.TestProcess;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.Stripe;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Reading, converting and rebuilding under 4+2, each against plain copies in the same round. The cluster has the deployed
 * shape, with six chunk servers and no throttle. Background work is timed from its first new file, so the leader's wait for
 * its next survey is left out.
 */
final class CodedSpeeds {
    private static final int SERVERS = 6;
    private static final Policy CODED =
            Policy.newBuilder().setDataParts(4).setParityParts(2).build();
    private static final Duration POLL = Duration.ofMillis(10);
    private static final Duration LIMIT = Duration.ofMinutes(5);

    private final long bytes;
    private final int rounds;
    private final ListMultimap<String, Double> ratios = LinkedListMultimap.create();
    private LocalCluster cluster;
    private VarveFiles files;

    private interface Action {
        void run() throws IOException;
    }

    private interface Condition {
        boolean holds() throws IOException;
    }

    CodedSpeeds(int mebibytes, int rounds) {
        bytes = (long) mebibytes << 20;
        this.rounds = rounds;
    }

    void measure() throws IOException {
        try (LocalCluster started = LocalCluster.start("--meta-servers 3 --chunk-servers " + SERVERS)) {
            cluster = started;
            cluster.down();
            cluster.addSetting("local-sockets = false\nbackground-rate = 0\nrepair-grace = 1h");
            cluster.up();
            cluster.processes().stream()
                    .filter(process -> process.name().startsWith("compute"))
                    .forEach(TestProcess::stop);
            try (VarveClient client = cluster.connect()) {
                files = client.files();
                write("copies");
                // In round 0 the daemons' JIT is cold.
                for (int round = 0; round <= rounds; round++) {
                    measureHealthy(round);
                }
                cluster.process("chunk-1").kill();
                cluster.process("chunk-2").kill();
                for (int round = 0; round <= rounds; round++) {
                    add("Read with two servers down", round, read("copies"), read("coded"));
                }
            }
        }
    }

    @Override
    public String toString() {
        StringBuilder table = new StringBuilder();
        ratios.asMap()
                .forEach((row, values) -> table.append(Workloads.text(
                        "| %s | %.2f (%.2f to %.2f) |%n",
                        row, Quantiles.median().compute(values), Collections.min(values), Collections.max(values))));
        return table.isEmpty() ? "" : "\n| Under 4+2 | Speed against copies |\n| --- | --- |\n" + table;
    }

    private void measureHealthy(int round) throws IOException {
        cluster.shell().ok("rm -f \"$MNT\"/coded");
        Handle file = write("coded");
        double copying = time(
                () -> files.fs()
                        .setAttributes(SetAttributes.newBuilder()
                                .setInode(file)
                                .setReplication(4)
                                .build()),
                () -> extents().allMatch(extent -> extent.getSoundCopies() == 4));
        double converting =
                time(() -> files.fs().setPolicy(file, CODED), () -> extents().allMatch(LocatedExtent::hasStripe));
        add("Convert, against one more copy of the file", round, copying, converting);
        cluster.shell().ok("sleep 1; sync");

        // So that both are in the page cache.
        read("copies");
        read("coded");
        add("Read", round, read("copies") + read("copies"), read("coded") + read("coded"));

        List<Path> lost = new ArrayList<>();
        for (Stripe stripe : layout().getStripesList()) {
            String part = "%016x".formatted(stripe.getParts(round % SERVERS).getChunk());
            lost.add(Iterables.find(
                    stored(), path -> path.getFileName().toString().startsWith(part)));
        }
        double share = lost.stream().mapToLong(path -> path.toFile().length()).sum() / (double) bytes;
        double rebuilding = time(
                () -> lost.forEach(path -> path.toFile().delete()),
                () -> lost.stream().allMatch(Files::exists));
        add(
                "Rebuild a part of each chunk, against copying as many bytes as it reads",
                round,
                copying * 4 * share,
                rebuilding);
        add("The same, against copying as many bytes as it writes", round, copying * share, rebuilding);
    }

    private void add(String row, int round, double baselineSeconds, double seconds) {
        System.err.printf("round %d, %s: %.2f s against %.2f s%n", round, row, seconds, baselineSeconds);
        if (round > 0) {
            ratios.put(row, baselineSeconds / seconds);
        }
    }

    /** By a client of its own, whose end seals its chunks. */
    private Handle write(String name) throws IOException {
        byte[] block = new byte[1 << 20];
        new Random(1).nextBytes(block);
        try (VarveClient client = cluster.connect();
                OutputStream out = client.files().newOutputStream(ClusterPath.ROOT.child(name))) {
            for (long at = 0; at < bytes; at += block.length) {
                out.write(ByteBuffer.wrap(block).putLong(at).array());
            }
        }
        return files.stat(ClusterPath.ROOT.child(name)).handle();
    }

    private double read(String name) throws IOException {
        ByteBuffer block = ByteBuffer.allocateDirect(1 << 20);
        long start = System.nanoTime();
        try (VarveFile file = files.open(ClusterPath.ROOT.child(name), Access.READ)) {
            for (long at = 0; at < bytes; at += block.capacity()) {
                Verify.verify(
                        file.read(at, block.clear()) == block.capacity() && block.getLong(0) == at,
                        "A read was wrong.");
            }
        }
        return (System.nanoTime() - start) / 1e9;
    }

    private double time(Action cause, Condition done) throws IOException {
        cluster.shell().ok("sync");
        Set<Path> before = Set.copyOf(stored());
        cause.run();
        poll(() -> !before.containsAll(stored()));
        long start = System.nanoTime();
        poll(done);
        return (System.nanoTime() - start) / 1e9;
    }

    private static void poll(Condition done) throws IOException {
        for (long start = System.nanoTime(); !done.holds(); Waits.pause(POLL)) {
            Verify.verify(System.nanoTime() - start < LIMIT.toNanos(), "The background work does not get done.");
        }
    }

    private List<Path> stored() throws IOException {
        List<Path> found = new ArrayList<>();
        for (int server = 1; server <= SERVERS; server++) {
            for (String folder : List.of("chunks", "drafts")) {
                try (Stream<Path> listed =
                        Files.list(cluster.dir().resolve("chunk-" + server).resolve(folder))) {
                    listed.forEach(found::add);
                }
            }
        }
        return found;
    }

    private Stream<LocatedExtent> extents() throws FsException {
        return layout().getExtentsList().stream();
    }

    private Layout layout() throws FsException {
        try (VarveFile file = files.open(ClusterPath.ROOT.child("coded"), Access.READ)) {
            return file.locate(0, bytes);
        }
    }
}
