package io.varve.meta.raft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.CodedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LogCheckTest {
    private static final int PREALLOCATED = 8192;

    @TempDir
    Path group;

    private final List<Integer> entryEnds = new ArrayList<>();
    private Path segment;
    private byte[] whole;

    @BeforeEach
    void writeALog() throws IOException {
        Random random = new Random(1);
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        out.write("RaftLog1".getBytes(StandardCharsets.US_ASCII));
        for (int length : List.of(40, 700, 100, 1500, 90)) {
            byte[] content = new byte[length];
            random.nextBytes(content);
            byte[] entry = new byte[CodedOutputStream.computeByteArraySizeNoTag(content)];
            CodedOutputStream.newInstance(entry).writeByteArrayNoTag(content);
            CRC32C crc = new CRC32C();
            crc.update(entry);
            out.write(entry);
            new DataOutputStream(out).writeInt((int) crc.getValue());
            entryEnds.add(out.size());
        }
        whole = Arrays.copyOf(out.toByteArray(), PREALLOCATED);
        segment = Files.createDirectory(group.resolve("current")).resolve("log_inprogress_2");
    }

    @Test
    void anEntryThatACrashCutShortIsClearedAndTheRestKept() throws IOException {
        for (int written = 512; written < entryEnds.get(4); written += 512) {
            int upTo = written;
            Files.write(segment, Arrays.copyOf(Arrays.copyOf(whole, written), PREALLOCATED));
            LogCheck.run(group, 1);
            int kept = entryEnds.stream().filter(end -> end <= upTo).reduce(0, Math::max);
            assertThat(Files.readAllBytes(segment)).isEqualTo(Arrays.copyOf(whole, kept));
        }
    }

    @Test
    void soIsOneWhoseSectorsReachedTheDiskInAnyOrder() throws IOException {
        int start = entryEnds.get(2);
        int end = entryEnds.get(3);
        int sectors = end / 512 - start / 512 + 1;
        for (int lost = 1; lost < (1 << sectors) - 1; lost++) {
            byte[] torn = Arrays.copyOf(Arrays.copyOf(whole, end), PREALLOCATED);
            for (int at = start; at < end; at++) {
                torn[at] = (lost >> (at / 512 - start / 512) & 1) == 1 ? 0 : torn[at];
            }
            Files.write(segment, torn);
            LogCheck.run(group, 1);
            assertThat(Files.readAllBytes(segment)).isEqualTo(Arrays.copyOf(whole, start));
        }
    }

    @Test
    void aBlankSectorInAnEntryThatOthersFollowIsDamage() throws IOException {
        // From the second entry into the fourth, which here is the last.
        Arrays.fill(whole, 512, 1024, (byte) 0);
        Files.write(segment, Arrays.copyOf(Arrays.copyOf(whole, entryEnds.get(3)), PREALLOCATED));
        assertThatThrownBy(() -> LogCheck.run(group, 1)).hasMessageContaining(segment + " is damaged");
    }

    @Test
    void aFlippedBitAnywhereIsNamedAndNothingIsCleared() throws IOException {
        for (int at = 0; at < entryEnds.get(4); at++) {
            for (int bit : List.of(0x08, 0x80)) {
                byte[] flipped = whole.clone();
                flipped[at] ^= (byte) bit;
                Files.write(segment, flipped);
                assertThatThrownBy(() -> LogCheck.run(group, 1), "byte %d", at)
                        .hasMessageContaining(segment + " is damaged");
            }
        }
    }

    @Test
    void aGapBeforeTheLogOrAShortSegmentIsNamed() throws IOException {
        Files.write(segment, whole);
        assertThatThrownBy(() -> LogCheck.run(group, 0)).hasMessageContaining("missing");
        Files.move(segment, segment.resolveSibling("log_2-7"));
        assertThatThrownBy(() -> LogCheck.run(group, 1)).hasMessageContaining("ends early");
    }
}
