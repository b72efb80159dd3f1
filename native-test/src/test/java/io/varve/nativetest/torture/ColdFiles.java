package io.varve.nativetest.torture;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.harness.Await;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.Policy;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;

/**
 * Files that are written once, under a policy that keeps changing, so that converting, repacking and rebuilding go on under
 * the faults. Every form bears two losses, as three copies do: a round may take one server, and flip a byte on another.
 */
final class ColdFiles {
    static final Policy CODED =
            Policy.newBuilder().setDataParts(2).setParityParts(2).build();

    private static final ClusterPath DIRECTORY = ClusterPath.ROOT.child("cold");
    private static final List<Policy> POLICIES = List.of(
            CODED,
            CODED.toBuilder().setCompression(Policy.Compression.ZSTD).build(),
            Policy.newBuilder()
                    .setCopies(3)
                    .setCompression(Policy.Compression.ZSTD)
                    .build(),
            CODED.toBuilder().setCompression(Policy.Compression.ZSTD).build(),
            Policy.newBuilder().setCopies(3).build());
    private static final int ROUNDS_PER_POLICY = 3;
    private static final int FILES = 24;
    private static final int REPLACED_PER_ROUND = 3;
    private static final List<String> WORK = List.of("converted", "assembled", "rebuilt", "reconstructed");
    private static final Duration LIMIT = Duration.ofMinutes(3);

    private final Rig rig;
    private final Random random;
    private final long[] seeds = new long[FILES];
    private final List<String> violations = new ArrayList<>();
    private final Map<String, Double> lastMetrics = new HashMap<>();
    private final Map<String, Long> work = new TreeMap<>();
    private int rounds;

    ColdFiles(Rig rig, long seed) {
        this.rig = rig;
        random = new Random(seed);
    }

    /** Before a round's faults. It tries again, since the leader may still believe that a disk is full. */
    void change() {
        int round = rounds++;
        Map<Integer, Long> written = new TreeMap<>();
        for (int i = 0; i < (round == 0 ? FILES : REPLACED_PER_ROUND); i++) {
            written.put(round == 0 ? i : random.nextInt(FILES), random.nextLong());
        }
        Await.until("the cold files are changed", LIMIT, () -> {
            try (VarveClient client = rig.cluster.connect()) {
                VarveFiles files = client.files();
                Policy policy = POLICIES.get(round / ROUNDS_PER_POLICY % POLICIES.size());
                files.fs().setPolicy(files.createDirectories(DIRECTORY).handle(), policy);
                for (Map.Entry<Integer, Long> file : written.entrySet()) {
                    try (OutputStream out = files.newOutputStream(path(file.getKey()))) {
                        out.write(content(file.getValue()));
                    }
                }
            }
            return true;
        });
        written.forEach((file, seed) -> seeds[file] = seed);
        countWork();
    }

    /** Reads them all, also while a fault lasts. */
    void check() throws IOException {
        try (VarveClient client = rig.cluster.connect()) {
            for (int file = 0; file < FILES; file++) {
                try (InputStream in = client.files().newInputStream(path(file))) {
                    if (!Arrays.equals(in.readAllBytes(), content(seeds[file]))) {
                        violations.add("%s reads wrong in round %d.".formatted(path(file), rounds));
                    }
                } catch (FsException e) {
                    violations.add("%s cannot be read in round %d: %s".formatted(path(file), rounds, e.getMessage()));
                }
            }
        }
    }

    /** Once the faults have ended. */
    List<String> violations() throws IOException {
        if (rounds > 0) {
            rig.cluster.shell().within(LIMIT).ok("varve policy wait /cold");
            check();
            countWork();
            System.out.println("Bytes that the chunk servers have at least " + work);
        }
        return violations;
    }

    /** What a server did since it was last asked is missed if it has been killed meanwhile. */
    private void countWork() {
        for (ChunkServerStatus server : rig.cluster.status().getChunkServersList()) {
            for (String kind : server.getUp() ? WORK : List.<String>of()) {
                double now = server.getMetrics().getValuesOrDefault("chunk." + kind + "_bytes", 0);
                double before = Objects.requireNonNullElse(
                        lastMetrics.put(server.getServer().getName() + kind, now), 0.0);
                work.merge(kind, (long) (now >= before ? now - before : now), Long::sum);
            }
        }
    }

    private static ClusterPath path(int file) {
        return DIRECTORY.child("file-" + file);
    }

    /** Mostly small, and mostly compressible. */
    private static byte[] content(long seed) {
        SplittableRandom dice = new SplittableRandom(seed);
        byte[] bytes = new byte[dice.nextInt(1, dice.nextInt(4) == 0 ? 1_500_000 : 30_000)];
        int mask = dice.nextInt(4) == 0 ? 0xff : 0x07;
        dice.nextBytes(bytes);
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] &= (byte) mask;
        }
        return bytes;
    }
}
