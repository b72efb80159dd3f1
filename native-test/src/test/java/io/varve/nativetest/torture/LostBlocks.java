package io.varve.nativetest.torture;

import com.google.common.base.Preconditions;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.fault.Rot;
import io.varve.nativetest.harness.Await;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * Small files that share a chunk, in which one block is corrupted on every copy. They stay for the rest of the run, so
 * their chunk is repaired and moved like any other.
 */
final class LostBlocks {
    private static final int FILES_PER_CHUNK = 5;
    private static final int BLOCK = Checksums.BLOCK_BYTES;
    /** Three blocks and a bit, so that the files do not start on multiples of a block. */
    private static final int FILE_BYTES = 3 * BLOCK + 100;

    private static final Duration LIMIT = Duration.ofMinutes(2);

    private final Rig rig;
    private final List<Sample> samples = new ArrayList<>();

    /**
     * One of the files.
     *
     * @param rotten the number of its corrupted block, or -1
     */
    private record Sample(String name, long seed, int rotten) {
        ByteBuffer content() {
            return Records.of(seed, FILE_BYTES);
        }

        ByteBuffer block(int number) {
            return content().slice(number * BLOCK, Math.min(BLOCK, FILE_BYTES - number * BLOCK));
        }
    }

    private interface BlockReader {
        void read(String name, long offset, ByteBuffer target) throws IOException;
    }

    LostBlocks(Rig rig) {
        this.rig = rig;
    }

    /** Returns once the block cannot be read. */
    void loseOne(Random dice) throws IOException {
        List<Sample> added = new ArrayList<>();
        int hit = dice.nextInt(FILES_PER_CHUNK);
        for (int i = 0; i < FILES_PER_CHUNK; i++) {
            added.add(new Sample("kept-" + (samples.size() + i), dice.nextLong(), i == hit ? dice.nextInt(3) : -1));
        }
        // Retried, since the leader may still believe that a disk from an earlier round is full.
        Await.until("the files are written", LIMIT, () -> write(added));
        samples.addAll(added);
        Sample sample = added.get(hit);
        try (VarveClient client = rig.cluster.connect()) {
            // Repair may save the block before every copy is corrupted, in which case it is corrupted again.
            Await.until("the block has rotted on every copy", LIMIT, () -> {
                for (String server : Rig.CHUNK) {
                    Rot.flipWherever(rig.disk(server).path(), sample.block(sample.rotten()));
                }
                return read(through(client), sample, sample.rotten()) == null;
            });
        }
    }

    /** Reads every block through the API and each mount, asks fsck, and then deletes the files that were hit. */
    List<String> checkAndDelete() throws IOException {
        List<String> violations = new ArrayList<>();
        try (VarveClient client = rig.cluster.connect()) {
            // A copy that was being made during the corruption may have saved the block, so fsck is compared with what
            // reads really return.
            Await.until("fsck names only the files that cannot be read", LIMIT, () -> {
                Set<String> expected = unreadable(through(client), new ArrayList<>()).stream()
                        .map(name -> "lost (0 of 3 copies): /" + name)
                        .collect(Collectors.toSet());
                for (String fsck :
                        samples.isEmpty() ? List.<String>of() : List.of("varve fsck --verify", "varve fsck")) {
                    Set<String> named = Set.copyOf(rig.cluster.shell().run(fsck).lines());
                    Preconditions.checkState(named.equals(expected), "%s gave %s, not %s", fsck, named, expected);
                }
                return true;
            });
            Set<String> lost = unreadable(through(client), violations);
            for (Path mount : rig.mountPoints()) {
                if (!unreadable(through(mount), violations).equals(lost)) {
                    violations.add(mount + " does not fail for the same files as the API: " + lost);
                }
            }
            System.out.printf(
                    "Of %d files in chunks that rotted on every copy, %d lost a block.%n", samples.size(), lost.size());
            for (String name : lost) {
                rig.cluster
                        .shell()
                        .with("FILE", rig.mountPoints().get(0).resolve(name))
                        .ok("rm \"$FILE\"");
            }
        }
        return violations;
    }

    private boolean write(List<Sample> added) throws IOException {
        try (VarveClient client = rig.cluster.connect()) {
            for (Sample sample : added) {
                try (OutputStream out = client.files().newOutputStream(ClusterPath.ROOT.child(sample.name()))) {
                    out.write(sample.content().array());
                }
            }
        }
        return true;
    }

    private Set<String> unreadable(BlockReader reader, List<String> violations) {
        Set<String> names = new TreeSet<>();
        for (Sample sample : samples) {
            for (int block = 0; block < Checksums.blocks(FILE_BYTES); block++) {
                ByteBuffer bytes = read(reader, sample, block);
                if (bytes == null && block == sample.rotten()) {
                    names.add(sample.name());
                } else if (!sample.block(block).equals(bytes)) {
                    violations.add("Block %d of %s %s."
                            .formatted(block, sample.name(), bytes == null ? "was sound, and is lost" : "reads wrong"));
                }
            }
        }
        return names;
    }

    /** Null if the read fails. */
    private static ByteBuffer read(BlockReader reader, Sample sample, int block) {
        ByteBuffer bytes = ByteBuffer.allocate(BLOCK);
        try {
            reader.read(sample.name(), (long) block * BLOCK, bytes);
            return bytes.flip();
        } catch (IOException e) {
            boolean damaged = e instanceof FsException coded
                    ? coded.code() == Code.CHUNK_DAMAGED
                    : e.getMessage().equals("Input/output error");
            Preconditions.checkState(damaged, "Reading %s failed with %s", sample.name(), e);
            return null;
        }
    }

    private static BlockReader through(VarveClient client) {
        return (name, offset, target) -> {
            try (VarveFile file = client.files().open(ClusterPath.ROOT.child(name), Access.READ)) {
                file.read(offset, target);
            }
        };
    }

    private static BlockReader through(Path mount) {
        return (name, offset, target) -> {
            try (FileChannel file = FileChannel.open(mount.resolve(name))) {
                file.read(target, offset);
            }
        };
    }
}
