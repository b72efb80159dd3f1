package io.varve.nativetest.client;

import static org.assertj.core.api.Assertions.assertThat;

import com.codahale.metrics.Meter;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.model.ClusterPath;
import io.varve.nativetest.fault.Rot;
import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.protocol.error.FsException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** A node reads copies on its own machine directly from disk, bypassing their chunk server. */
class InPlaceReadTest {
    private static final int BYTES = 3 << 20;

    private final Random random = new Random(8);
    private final List<Integer> wrong = new ArrayList<>();
    private final byte[] content = new byte[BYTES];

    @Test
    void everyRangeIsRightWhereverFramesEndAndWhateverHasRotted() throws Exception {
        try (LocalCluster cluster = LocalCluster.start("--chunk-servers 2");
                VarveClient client = cluster.connect();
                VarveFile file = client.files().create(ClusterPath.of("/file"), 0644)) {
            random.nextBytes(content);
            for (int at = 0; at < BYTES; ) {
                int length = Math.min(BYTES - at, 1 + random.nextInt(random.nextBoolean() ? 9000 : 300_000));
                file.write(at, ByteBuffer.wrap(content, at, length));
                file.sync();
                at += length;
            }
            Meter inPlace = client.metrics().meter("client.read_in_place_bytes");
            Await.until("much has been read in place", () -> {
                readSome(file);
                return inPlace.getCount() > 10L * BYTES;
            });

            // Each copy is corrupted at a different place, so whichever one is being read has damage.
            String chunk =
                    "%016x".formatted(file.locate(0, 1).getExtents(0).getToken().getChunk());
            List<String> copies = cluster.shell()
                    .ok("ls $DIR/chunk-*/chunks/" + chunk + ".*")
                    .lines()
                    .toList();
            for (int i = 0; i < copies.size(); i++) {
                Rot.flipByte(Path.of(copies.get(i)), 100_000 + i * 1_400_000L);
            }
            Await.until("the rot has been met", () -> {
                readSome(file);
                return client.metrics().meter("client.damaged_reads").getCount() > 0;
            });
            assertThat(wrong).isEmpty();
        }
    }

    private void readSome(VarveFile file) throws FsException {
        for (int i = 0; i < 50; i++) {
            int offset = random.nextInt(BYTES);
            ByteBuffer read = ByteBuffer.allocate(1 + random.nextInt(random.nextBoolean() ? 5000 : 1_500_000));
            file.read(offset, read);
            if (!read.flip().equals(ByteBuffer.wrap(content, offset, Math.min(read.capacity(), BYTES - offset)))) {
                wrong.add(offset);
            }
        }
    }
}
