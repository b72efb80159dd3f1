package io.varve.chunk.store;

import static io.varve.chunk.store.Frames.assertFails;
import static io.varve.chunk.store.TestStore.CHUNK;
import static io.varve.chunk.store.TestStore.range;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import io.varve.chunk.format.FileKey;
import io.varve.chunk.upkeep.Scrubber;
import io.varve.chunk.upkeep.Throttle;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Copy;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class DamageTest {
    private static final int FRAME_HEAD_BYTES = 28;

    private TestStore test;

    @BeforeEach
    void start() throws IOException {
        test = new TestStore();
    }

    @AfterEach
    void stop() throws IOException {
        test.close();
    }

    @Test
    void aTailTornAtAnyLengthCostsOnlyTheFramesThatItCuts() throws IOException {
        byte[] content = Frames.random(1, 4400);
        test.write(CHUNK, content, 100, 4200, 100);
        test.restart();
        byte[] whole = Files.readAllBytes(test.file());
        int[] ends = {100, 4300, 4400};
        int[] endPositions = {48 + 28 + 100, 48 + 28 + 32 + 4300, whole.length};

        for (int size = whole.length; size >= 0; size--) {
            try (FileChannel channel = FileChannel.open(test.file(), StandardOpenOption.WRITE)) {
                channel.truncate(size);
            }
            test.reload();
            int kept = 0;
            for (int i = 0; i < ends.length && endPositions[i] <= size; i++) {
                kept = ends[i];
            }
            assertThat(test.listed())
                    .isEqualTo(Copy.newBuilder().setChunk(CHUNK).setLength(kept).build());
            if (kept > 0) {
                assertThat(test.read(0, kept)).isEqualTo(Arrays.copyOf(content, kept));
            }
            long end = kept;
            assertFails(Code.CHUNK_ABSENT, () -> test.read(end, 1));
        }
    }

    @Test
    void aPowerCutThatKeptLaterPagesButNotEarlierOnesLeavesASoundCopy() throws IOException {
        byte[] content = Frames.random(2, 3000);
        test.write(CHUNK, content, 1000, 1000, 1000);
        test.restart();
        Frames.overwrite(test.file(), Frames.positionOf(test.file(), content, 1000) - FRAME_HEAD_BYTES, new byte[500]);

        assertThat(test.listed().getDamaged()).isFalse();
        test.seal(1000);
        test.verify(1000);
        assertThat(test.read(0, 1000)).isEqualTo(Arrays.copyOf(content, 1000));
        assertThat(test.store.reports().pending()).isEmpty();
    }

    @Test
    void aFlipOfAnyByteOfASealedFileIsFoundAndCostsAtMostOneFrame() throws IOException {
        byte[] content = Frames.random(3, 9200);
        test.write(CHUNK, content, 50, 9000, 50, 100);
        test.trim(9200, List.of(range(0, 50), range(9050, 150)));
        for (int position = 0; position < Files.size(test.file()); position++) {
            Frames.flip(test.file(), position);
            test.reload();
            assertThat(unreadableFrames(content, new int[][] {{0, 50}, {9050, 50}, {9100, 100}}))
                    .isLessThanOrEqualTo(1);
            assertFails(Code.RANGE_GONE, () -> test.read(50, 9000));
            assertFails(Code.CHUNK_DAMAGED, () -> test.verify(9200));
            assertThat(test.listed().getDamaged()).isTrue();
            Frames.flip(test.file(), position);
        }
        test.verify(9200);
        assertThat(test.listed().getDamaged()).isFalse();
    }

    @Test
    void aFlipOfAnyByteOfAnOpenFileCostsAtMostOneFrame() throws IOException {
        byte[] content = Frames.random(4, 300);
        test.write(CHUNK, content, 100, 100, 99, 1);
        test.restart();
        for (int position = 0; position < Files.size(test.file()) - FRAME_HEAD_BYTES - 1; position++) {
            Frames.flip(test.file(), position);
            test.reload();
            int lost = unreadableFrames(content, new int[][] {{0, 100}, {100, 100}, {200, 99}, {299, 1}});
            assertThat(lost).isEqualTo(position < FileKey.FILE_HEADER_BYTES ? 0 : 1);
            Frames.flip(test.file(), position);
        }
    }

    @Test
    void aCopyThatLostACommittedFrameIsKeptWholeWhenItCannotBeSealed() throws IOException {
        byte[] content = Frames.random(5, 3000);
        test.write(CHUNK, content, 1000, 1000, 1000);
        test.restart();
        Frames.overwrite(test.file(), 0, new byte[512]);
        byte[] before = Files.readAllBytes(test.file());

        assertFails(Code.CHUNK_DAMAGED, () -> test.read(0, 10));
        assertFails(Code.CHUNK_DAMAGED, () -> test.seal(2000));

        test.restart();
        assertThat(test.file()).hasBinaryContent(before);
        assertThat(test.listed().getDamaged()).isTrue();
        assertThat(test.read(1000, 2000)).isEqualTo(Arrays.copyOfRange(content, 1000, 3000));
    }

    @Test
    void aChunkFileStoredAsDataIsNotMistakenForFrames() throws IOException {
        test.write(CHUNK + 1, Frames.random(6, 300), 100, 100, 100);
        byte[] inner =
                Files.readAllBytes(test.store.catalog().require(CHUNK + 1).path());
        byte[] content = Bytes.concat(inner, Frames.random(7, 100));
        test.write(CHUNK, content, inner.length, 100);
        test.restart();
        Frames.flip(test.file(), FileKey.FILE_HEADER_BYTES);

        assertFails(Code.CHUNK_DAMAGED, () -> test.read(100, 100));
        assertThat(test.read(inner.length, 100)).isEqualTo(Frames.random(7, 100));
    }

    @Test
    void aBlockThatTurnsUpInAnothersPlaceFailsEvenWithItsOwnChecksum() throws IOException {
        byte[] content = Frames.random(8, 200);
        test.write(CHUNK, content, 100, 100);
        test.seal(200);
        int first = Frames.positionOf(test.file(), content, 0);
        byte[] checksumAndData = Arrays.copyOfRange(Files.readAllBytes(test.file()), first - 4, first + 100);
        Frames.overwrite(test.file(), Frames.positionOf(test.file(), content, 100) - 4, checksumAndData);

        assertFails(Code.CHUNK_DAMAGED, () -> test.read(100, 100));
    }

    @Test
    void anotherChunksFileUnderThisNameIsNeverServed() throws IOException {
        test.write(CHUNK, Frames.random(9, 100), 100);
        test.write(CHUNK + 1, Frames.random(10, 100), 100);
        test.restart();
        Files.write(
                test.file(),
                Files.readAllBytes(test.store.catalog().require(CHUNK + 1).path()));

        assertFails(Code.CHUNK_DAMAGED, () -> test.read(0, 100));
        assertThat(test.store.reports().pending()).containsExactly(CHUNK);
    }

    @Test
    void trimmingRefusesRotInLiveBlocksAndShedsItInDeadOnes() throws IOException {
        byte[] content = Frames.random(11, 40_000);
        test.write(CHUNK, content, 40_000);
        test.seal(40_000);
        Frames.flip(test.file(), Frames.positionOf(test.file(), content, 10_000));

        assertFails(Code.CHUNK_DAMAGED, () -> test.trim(40_000, List.of(range(0, 12_000))));
        assertFails(Code.CHUNK_DAMAGED, () -> test.read(10_000, 1));
        assertThat(test.store.reports().pending()).containsExactly(CHUNK);

        test.trim(40_000, List.of(range(0, 8000)));
        test.restart();
        assertThat(test.listed().getDamaged()).isFalse();
        assertThat(test.read(0, 8000)).isEqualTo(Arrays.copyOf(content, 8000));
    }

    @Test
    void theScrubFindsRotWithinAPeriodHoweverOftenTheServerRestarts() throws IOException {
        for (long chunk = 1; chunk <= 10; chunk++) {
            test.write(chunk, Frames.random(chunk, 100), 100);
            Frames.flip(test.changes.seal(test.session, chunk, 100).path(), 100);
        }
        List<Long> found = new ArrayList<>();
        for (long hour = 0; hour <= 10; hour++) {
            long now = Duration.ofHours(1000 + hour).toMillis();
            Scrubber scrubber = new Scrubber(
                    test.store, test.verifier, test.disk, Duration.ofHours(10), Throttle.UNLIMITED, () -> now);
            scrubber.catchUp();
            scrubber.save();
            found.addAll(test.store.reports().pending());
            assertThat(found).hasSize((int) hour);
            test.restart();
        }
        assertThat(found).containsExactly(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L);
    }

    /** Every frame gives its own bytes or CHUNK_DAMAGED. */
    private int unreadableFrames(byte[] content, int[][] frames) {
        int lost = 0;
        for (int[] frame : frames) {
            try {
                assertThat(test.read(frame[0], frame[1]))
                        .isEqualTo(Arrays.copyOfRange(content, frame[0], frame[0] + frame[1]));
            } catch (FsException e) {
                assertThat(e.code()).isEqualTo(Code.CHUNK_DAMAGED);
                lost++;
            }
        }
        return lost;
    }
}
