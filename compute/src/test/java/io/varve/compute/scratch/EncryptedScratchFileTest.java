package io.varve.compute.scratch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.primitives.Bytes;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EncryptedScratchFileTest {
    @Test
    void anyRangeReadsBackWhileItGrowsAndAfterwardsAndNoneIsOnTheDisk(@TempDir Path folder) throws IOException {
        Random random = new Random(1);
        for (int size : new int[] {0, 1, 8191, 8192, 8193, 81_920, 300_000}) {
            byte[] content = new byte[size];
            random.nextBytes(content);
            ScratchPath path = new ScratchFolder(folder, true).resolve("file");
            try (ScratchFile file = path.create()) {
                for (int done = 0; done < size; ) {
                    int step = Math.min(size - done, 1 + random.nextInt(1 << random.nextInt(18)));
                    file.append(content, done, step);
                    done += step;
                    assertReads(file, Arrays.copyOf(content, done), random);
                }
                file.finish();
            }
            try (ScratchFile file = path.open()) {
                assertReads(file, content, random);
                assertThat(ScratchStreams.reading(file).readAllBytes()).isEqualTo(content);
            }
            if (size > 16) {
                byte[] stored = Files.readAllBytes(path.path());
                assertThat(Bytes.indexOf(stored, Arrays.copyOf(content, 16))).isNegative();
                assertThat(Bytes.indexOf(stored, Arrays.copyOfRange(content, size - 16, size)))
                        .isNegative();
            }
        }
    }

    private static void assertReads(ScratchFile file, byte[] content, Random random) throws IOException {
        int from = random.nextInt(content.length + 1);
        ByteBuffer read = ByteBuffer.allocate(random.nextInt(content.length - from + 1));
        file.read(from, read);

        assertThat(file.size()).isEqualTo(content.length);
        assertThat(read.array()).isEqualTo(Arrays.copyOfRange(content, from, from + read.capacity()));
        assertThatThrownBy(() -> file.read(content.length, ByteBuffer.allocate(1)))
                .isInstanceOf(EOFException.class);
    }
}
