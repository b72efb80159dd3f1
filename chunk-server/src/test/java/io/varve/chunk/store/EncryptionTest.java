package io.varve.chunk.store;

import static io.varve.chunk.store.Frames.assertFails;
import static io.varve.chunk.store.TestStore.CHUNK;
import static io.varve.chunk.store.TestStore.range;
import static org.assertj.core.api.Assertions.assertThat;

import com.codahale.metrics.MetricRegistry;
import com.google.common.primitives.Bytes;
import com.google.common.primitives.Ints;
import com.google.protobuf.ByteString;
import io.varve.chunk.upkeep.Copier;
import io.varve.chunk.upkeep.Reencrypter;
import io.varve.chunk.upkeep.Throttle;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.EncryptionKey;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class EncryptionTest {
    private static final EncryptionKey FIRST = Keys.generate(new UUID(1, 2), 1, new Random(1));
    private static final EncryptionKey SECOND = Keys.generate(new UUID(1, 2), 2, new Random(2));
    private static final int BLOCK = Checksums.BLOCK_BYTES;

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
    void anyRangeReadsBackAndNeitherItsBytesNorItsChecksumsAreInTheFile() throws IOException {
        give(FIRST);
        byte[] content = Frames.random(1, 1_200_000);
        test.write(CHUNK, content, 1, 4095, 4096, 4097, 1 << 20, 139_135);
        Random random = new Random(2);

        for (int round = 0; round < 2; round++) {
            for (int i = 0; i < 30; i++) {
                int from = random.nextInt(1 << random.nextInt(21));
                int length = 1 + random.nextInt(Math.min(content.length - from, 1 << random.nextInt(21)));
                assertThat(test.read(from, length)).isEqualTo(Arrays.copyOfRange(content, from, from + length));
            }
            byte[] stored = Files.readAllBytes(test.file());
            byte[] block = Arrays.copyOfRange(content, BLOCK, 2 * BLOCK);
            int checksum = Frames.checksums(block).get(0);
            assertThat(List.of(
                            Arrays.copyOf(block, 16),
                            Ints.toByteArray(checksum),
                            Ints.toByteArray(Checksums.mask(checksum, CHUNK, BLOCK))))
                    .allMatch(plain -> Bytes.indexOf(Arrays.copyOf(stored, 20_000), plain) < 0);
            test.seal(content.length);
            restartWith(FIRST);
        }
    }

    @Test
    void oneReadTakesThousandsOfSmallFrames() throws IOException {
        give(FIRST);
        byte[] content = Frames.random(10, 1_000_000);
        test.write(CHUNK, content, IntStream.generate(() -> 250).limit(4000).toArray());

        assertThat(test.read(0, content.length)).isEqualTo(content);
    }

    @Test
    void theSameBytesAtTheSamePlaceAreNeverEncryptedAlike() throws IOException {
        Set<ByteString> blocks = new HashSet<>();
        for (int attempt = 0; attempt < 2; attempt++) {
            restartWith(FIRST);
            test.write(CHUNK, new byte[3 * BLOCK], 2 * BLOCK, BLOCK);
            for (int offset = 0; offset < 3 * BLOCK; offset += BLOCK) {
                blocks.add(ByteString.copyFrom(Files.readAllBytes(test.file()), positionOf(offset) + 100, 16));
            }
            test.changes.drop(test.session, CHUNK);
        }

        assertThat(blocks).hasSize(6);
    }

    @Test
    void aFlipOfAnyByteIsFoundAndCostsAtMostOneBlock() throws IOException {
        give(FIRST);
        byte[] content = Frames.random(3, BLOCK + 150);
        test.write(CHUNK, content, 50, BLOCK + 50, 50);
        test.seal(content.length);
        int[] starts = {0, 50, BLOCK + 50, BLOCK + 100, content.length};
        int skipFrom = positionOf(50) + 40;

        for (int position = 0; position < Files.size(test.file()); position += position == skipFrom ? 4000 : 1) {
            Frames.flip(test.file(), position);
            test.reload();
            int lost = 0;
            for (int i = 0; i + 1 < starts.length; i++) {
                try {
                    assertThat(test.read(starts[i], starts[i + 1] - starts[i]))
                            .isEqualTo(Arrays.copyOfRange(content, starts[i], starts[i + 1]));
                } catch (FsException e) {
                    assertThat(e.code()).isEqualTo(Code.CHUNK_DAMAGED);
                    lost++;
                }
            }
            assertThat(lost).isLessThanOrEqualTo(1);
            assertFails(Code.CHUNK_DAMAGED, () -> test.verify(content.length));
            Frames.flip(test.file(), position);
        }
        test.verify(content.length);
    }

    @Test
    void losingTheHeaderAndTheIndexTogetherCostsNoOtherFrame() throws IOException {
        give(FIRST);
        byte[] content = Frames.random(4, 3000);
        test.write(CHUNK, content, 1000, 2000);
        test.seal(3000);
        Frames.overwrite(test.file(), 0, new byte[512]);
        Frames.overwrite(test.file(), Files.size(test.file()) - 16, new byte[16]);
        restartWith(FIRST);

        assertThat(test.read(1000, 2000)).isEqualTo(Arrays.copyOfRange(content, 1000, 3000));
    }

    @Test
    void aBlockInAnothersPlaceFails() throws IOException {
        give(FIRST);
        test.write(CHUNK, Frames.random(5, 2 * BLOCK), 2 * BLOCK);
        byte[] first = Arrays.copyOfRange(Files.readAllBytes(test.file()), positionOf(0), positionOf(BLOCK));
        Frames.overwrite(test.file(), positionOf(BLOCK), first);

        assertFails(Code.CHUNK_DAMAGED, () -> test.read(BLOCK, 1));
    }

    @Test
    void aMissingKeyIsNeverTakenForDamage() throws IOException {
        give(FIRST);
        byte[] content = Frames.random(6, 50_000);
        test.write(CHUNK, content, 50_000);
        test.seal(50_000);
        byte[] stored = Files.readAllBytes(test.file());
        restartWith(SECOND);

        assertThat(assertFails(Code.EAGAIN, () -> test.read(0, 1))).hasMessageContaining(Keys.spell(FIRST.getId()));
        assertFails(Code.EAGAIN, () -> test.verify(50_000));
        assertFails(Code.EAGAIN, () -> test.trim(50_000, List.of(range(0, 10))));
        assertFails(Code.EAGAIN, this::rewrite);

        assertThat(test.listed().getDamaged()).isFalse();
        assertThat(test.store.reports().pending()).isEmpty();
        assertThat(test.file()).hasBinaryContent(stored);
        give(SECOND, FIRST);
        assertThat(test.read(0, 50_000)).isEqualTo(content);
    }

    @Test
    void rewritingKeepsReclaimedRangesReclaimedAndBadBlocksBad() throws IOException {
        byte[] content = Frames.random(7, 10 * BLOCK);
        test.write(CHUNK, content, content.length);
        test.trim(content.length, List.of(range(0, 3 * BLOCK), range(8 * BLOCK, BLOCK)));
        Frames.flip(test.file(), positionOf(BLOCK));
        give(FIRST);
        assertFails(Code.CHUNK_DAMAGED, this::rewrite);
        test.verifier.examine(CHUNK, content.length, Throttle.UNLIMITED);

        for (EncryptionKey key : List.of(FIRST, SECOND)) {
            give(key);
            rewrite();

            assertThat(test.disk.keys().filesByKey()).isEqualTo(Map.of(key.getId(), 1L));
            assertThat(test.read(2 * BLOCK, BLOCK)).isEqualTo(Arrays.copyOfRange(content, 2 * BLOCK, 3 * BLOCK));
            assertFails(Code.CHUNK_DAMAGED, () -> test.read(BLOCK, 1));
            assertFails(Code.RANGE_GONE, () -> test.read(9 * BLOCK, 1));
            assertThat(test.listed().getDamaged()).isTrue();
        }
    }

    @Test
    void aPlainFileThatACrashLeftBesideItsReplacementIsRemovedToo() throws IOException {
        test.write(CHUNK, Frames.random(8, 100), 100);
        test.seal(100);
        Path plain = test.file();
        byte[] stored = Files.readAllBytes(plain);
        give(FIRST);
        rewrite();
        Files.write(plain, stored);
        restartWith(FIRST);
        assertThat(test.disk.keys().hasOutdatedFiles()).isTrue();

        rewrite();

        assertThat(plain).doesNotExist();
        assertThat(test.disk.keys().hasOutdatedFiles()).isFalse();
        assertThat(test.read(0, 100)).isEqualTo(Frames.random(8, 100));
    }

    @Test
    void aPlainOpenCopyTakesNoMoreBytesAndADeposedLeaderCannotTurnEncryptionOff() throws IOException {
        test.write(CHUNK, new byte[10], 10);
        give(FIRST);
        test.disk.keys().learn(Keys.PLAIN, List.of());

        assertFails(Code.CHUNK_SEALED, () -> test.append(CHUNK, 10, new byte[1], true));
        assertThat(test.disk.keys().current()).isEqualTo(FIRST.getId());
    }

    @Test
    void rewritingBorrowsTheReserveButDoesNotGrowIntoIt() throws IOException {
        test.write(CHUNK, Frames.random(9, 1 << 20), 1 << 20);
        test.seal(1 << 20);
        give(FIRST);

        test.capacityBytes = Files.size(test.file()) + TestStore.RESERVE_BYTES;
        test.disk.measure();
        assertFails(Code.ENOSPC, this::rewrite);
        test.capacityBytes = Files.size(test.file()) + TestStore.RESERVE_BYTES + 10_000;
        rewrite();

        assertThat(test.disk.keys().hasOutdatedFiles()).isFalse();
    }

    private void give(EncryptionKey... keys) {
        test.disk.keys().learn(keys[0].getId(), List.of(keys));
    }

    private void restartWith(EncryptionKey key) throws IOException {
        test.restart();
        give(key);
    }

    private int positionOf(long offset) throws FsException {
        return test.store
                .<Long>read(CHUNK, open -> open.file().positionOfBlock(offset))
                .intValue();
    }

    private void rewrite() throws FsException {
        MetricRegistry metrics = new MetricRegistry();
        Copier copier = new Copier(test.store, test.changes, test.verifier, null, metrics);
        new Reencrypter(test.store, test.verifier, copier, Runnable::run, metrics)
                .rewrite(test.session, CHUNK, Throttle.UNLIMITED);
    }
}
