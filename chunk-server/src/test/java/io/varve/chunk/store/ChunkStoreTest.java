package io.varve.chunk.store;

import static io.varve.chunk.store.Frames.assertFails;
import static io.varve.chunk.store.TestStore.CHUNK;
import static io.varve.chunk.store.TestStore.range;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.Unpooled;
import io.netty.channel.FileRegion;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.FileKey;
import io.varve.chunk.format.NewFrame;
import io.varve.chunk.format.RangeReader;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class ChunkStoreTest {
    private static final byte[] CONTENT = Frames.random(1, 300_000);
    private static final byte[] FRAME = Frames.random(2, 100);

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
    void aSyncIsAcknowledgedOnlyAfterTheBytesAndTheNameAreSynced() throws IOException {
        Waits.await(test.append(CHUNK, 0, FRAME, false));
        assertThat(test.syncs).hasValue(0);

        Waits.await(test.append(CHUNK, 100, new byte[0], true));
        assertThat(test.syncs).hasValue(1);
        assertThat(test.nameSyncs).hasValue(1);
    }

    @Test
    void writesGoOnDuringASyncAndShareTheNextOne() throws IOException {
        CompletableFuture<Void> begun = new CompletableFuture<>();
        CompletableFuture<Void> disk = new CompletableFuture<>();
        test.beforeSync = () -> {
            begun.complete(null);
            disk.join();
        };
        List<CompletableFuture<Void>> synced = new ArrayList<>(List.of(test.append(CHUNK, 0, FRAME, true)));
        begun.join();
        for (int i = 1; i < 20; i++) {
            synced.add(test.append(CHUNK, i * 100L, FRAME, true));
        }
        Waits.await(test.append(CHUNK, 2000, FRAME, false));
        assertThat(synced).noneMatch(CompletableFuture::isDone);

        disk.complete(null);
        synced.forEach(CompletableFuture::join);
        assertThat(test.syncs).hasValue(2);
    }

    @Test
    void theZerosAheadOfSmallSyncedAppendsAreNeitherDataNorKept() throws IOException {
        for (int offset = 0; offset < CONTENT.length; offset += 2000) {
            Waits.await(test.append(CHUNK, offset, Arrays.copyOfRange(CONTENT, offset, offset + 2000), true));
        }
        assertThat(Files.size(test.file())).isGreaterThan(400_000).isEqualTo(test.disk.storedBytes());
        test.restart();

        assertThat(test.listed().getLength()).isEqualTo(CONTENT.length);
        test.seal(CONTENT.length);
        test.verify(CONTENT.length);
        assertThat(test.read(0, CONTENT.length)).isEqualTo(CONTENT);
        assertThat(Files.size(test.file())).isLessThan(310_000);
    }

    @Test
    void aFailedSyncPoisonsTheCopyForGood() throws IOException {
        test.write(CHUNK, FRAME, 100);
        test.beforeSync = () -> {
            test.beforeSync = () -> {};
            throw new IOException("Input/output error");
        };
        assertFails(Code.EIO, () -> Waits.await(test.append(CHUNK, 100, FRAME, true)));
        assertFails(Code.EIO, () -> Waits.await(test.append(CHUNK, 200, new byte[0], true)));
        assertThat(test.store.reports().pending()).containsExactly(CHUNK);
        assertThat(test.disk.isInService()).isTrue();

        test.restart();
        assertFails(Code.CHUNK_DAMAGED, () -> test.seal(100));
        assertFails(Code.CHUNK_DAMAGED, () -> test.verify(100));
        assertThat(test.listed().getDamaged()).isTrue();
        assertThat(test.read(0, 100)).isEqualTo(FRAME);
    }

    @Test
    void aSealWhoseNameCannotBeSyncedIsNotRepeatedIntoASuccess() throws IOException {
        test.write(CHUNK, FRAME, 100);
        test.beforeNameSync = () -> {
            test.beforeNameSync = () -> {};
            throw new IOException("Input/output error");
        };
        assertFails(Code.EIO, () -> test.seal(100));
        assertFails(Code.CHUNK_ABSENT, () -> test.seal(100));
        assertThat(test.store.disks().failures()).hasSize(1);
    }

    @Test
    void aFullDiskRefusesAppendsButStillTrimsAndThenTakesMore() throws IOException {
        test.capacityBytes = TestStore.RESERVE_BYTES + 20L * CONTENT.length + 100_000;
        for (int i = 0; i < 20; i++) {
            Waits.await(test.append(CHUNK, (long) i * CONTENT.length, CONTENT, true));
        }
        long length = 20L * CONTENT.length;
        assertFails(Code.ENOSPC, () -> Waits.await(test.append(CHUNK, length, CONTENT, true)));
        assertFails(Code.ENOSPC, () -> test.append(CHUNK + 1, 0, FRAME, true));
        assertThat(test.disk.freeBytes()).isZero();

        assertFails(Code.ENOSPC, () -> test.trim(length, List.of(range(0, length / 2))));
        test.trim(length, List.of(range(0, 5L * CONTENT.length)));

        assertThat(test.read(4L * CONTENT.length, CONTENT.length)).isEqualTo(CONTENT);
        test.write(CHUNK + 1, CONTENT, CONTENT.length);
        assertThat(test.store.disks().failures()).isEmpty();
        assertThat(test.store.reports().pending()).isEmpty();
    }

    @Test
    void aFlagThatOutlivesItsCopyDoesNotCondemnTheNext() throws IOException {
        test.write(CHUNK, FRAME, 100);
        assertFails(Code.CHUNK_DAMAGED, () -> test.seal(101));
        Files.delete(test.file());
        test.restart();

        test.write(CHUNK, FRAME, 100);
        test.restart();
        assertThat(test.listed().getDamaged()).isFalse();
    }

    @Test
    void anAppendAtZeroNeverOverwritesACopy() throws IOException {
        test.write(CHUNK, CONTENT, CONTENT.length);
        assertFails(Code.EIO, () -> test.append(CHUNK, 0, FRAME, true));
        test.restart();
        assertFails(Code.CHUNK_SEALED, () -> test.append(CHUNK, 0, FRAME, true));
        test.seal(CONTENT.length);
        assertFails(Code.CHUNK_SEALED, () -> test.append(CHUNK, 0, FRAME, true));
        assertFails(Code.CHUNK_ABSENT, () -> test.append(CHUNK + 1, 100, FRAME, true));

        assertThat(test.read(0, CONTENT.length)).isEqualTo(CONTENT);
    }

    @Test
    void ordersOfAClosedSessionChangeNothing() throws IOException {
        test.write(CHUNK, CONTENT, 100_000, 200_000);
        test.write(CHUNK + 1, FRAME, 100);
        test.seal(CONTENT.length);
        // The connection is lost when the trim has all but finished.
        test.beforeSync = test.session::close;

        assertFails(Code.NOT_LEADER, () -> test.trim(CONTENT.length, List.of(range(0, 1))));
        assertFails(Code.NOT_LEADER, () -> test.changes.drop(test.session, CHUNK));
        assertFails(Code.NOT_LEADER, () -> test.changes.seal(test.session, CHUNK + 1, 0));

        assertThat(test.read(0, CONTENT.length)).isEqualTo(CONTENT);
        Waits.await(test.append(CHUNK + 1, 100, FRAME, false));
        assertThat(test.disk.folder().path().resolve("drafts")).isEmptyDirectory();
    }

    @Test
    void aTrimDoesNotBringBackACopyThatWasDroppedMeanwhile() throws IOException {
        test.write(CHUNK, CONTENT, CONTENT.length);
        test.seal(CONTENT.length);
        test.beforeSync = () -> test.changes.drop(test.session, CHUNK);

        assertFails(Code.CHUNK_ABSENT, () -> test.trim(CONTENT.length, List.of(range(0, 1))));
        assertThat(test.disk.chunks()).isEmptyDirectory();
    }

    @Test
    void aRegionOutlivesItsCopyAndTheFileClosesAfterIt() throws IOException {
        test.write(CHUNK, CONTENT, CONTENT.length);
        ChunkFile file = test.store.read(CHUNK, OpenCopy::file);
        FileRegion region;
        try (FileChannel sink = FileChannel.open(Path.of("/dev/null"), StandardOpenOption.WRITE)) {
            region = (FileRegion) new RangeReader(file, 0, CONTENT.length, false)
                    .toRegions(sink)
                    .payload()
                    .get(0);
        }
        test.changes.drop(test.session, CHUNK);

        ByteArrayOutputStream sent = new ByteArrayOutputStream();
        region.transferTo(Channels.newChannel(sent), 0);
        assertThat(sent.toByteArray()).isEqualTo(CONTENT);
        region.release();
        assertThat(file.refCnt()).isZero();
    }

    @Test
    void aSealedChunkOfManyTinyFramesOpensInAFewReads() throws IOException {
        int[] lengths = new int[100_000];
        Arrays.fill(lengths, 3);
        test.write(CHUNK, CONTENT, lengths);
        test.seal(CONTENT.length);
        assertThat(test.read(0, CONTENT.length)).isEqualTo(CONTENT);
        test.restart();

        long before = readCallsOfThisThread();
        byte[] read = test.read(0, CONTENT.length);
        assertThat(readCallsOfThisThread() - before).isLessThan(20);
        assertThat(read).isEqualTo(CONTENT);
    }

    @Test
    void aCopyTakesABoundedNumberOfFrames() throws IOException {
        int[] lengths = new int[Appender.MAX_FRAMES];
        Arrays.fill(lengths, 1);
        test.write(CHUNK, Arrays.copyOf(CONTENT, lengths.length), lengths);

        assertFails(Code.CHUNK_SEALED, () -> test.append(CHUNK, lengths.length, FRAME, true));
    }

    @Test
    void aCrashInMidReplacementLeavesTwoFilesAndADropTakesBoth() throws IOException {
        test.write(CHUNK, FRAME, 100);
        Path open = test.file();
        byte[] openBytes = Files.readAllBytes(open);
        test.seal(100);
        Files.write(open, openBytes);
        Files.write(test.disk.newDraftPath(), openBytes);
        test.restart();

        assertThat(test.listed().getSealed()).isTrue();
        assertThat(open).exists();
        assertThat(test.disk.folder().path().resolve("drafts")).isEmptyDirectory();
        test.changes.drop(test.session, CHUNK);
        assertThat(test.disk.chunks()).isEmptyDirectory();
        assertThat(test.disk.storedBytes()).isZero();
    }

    /** These bytes are version 1 of the format, which stays readable for good. */
    @Test
    void theFormatIsTheOneThatTheManualDescribes() throws IOException {
        Path file = test.disk.newDraftPath();
        byte[] text = "varve".getBytes(StandardCharsets.US_ASCII);
        try (ChunkFile written = ChunkFile.create(file, new FileKey(new UUID(1, 2), 7, 0x1122_3344_5566_7788L))) {
            written.appendGone(4096);
            written.append(List.of(NewFrame.of(Unpooled.wrappedBuffer(text), 0, 5, Frames.checksums(text))));
            written.finish(4101);
        }
        assertThat(HexFormat.of().formatHex(Files.readAllBytes(file)))
                .isEqualTo(
                        "564152564543484b000000010000000000000001000000000000000200000000000000071122334455667788a34f7155"
                                + "11223344556677880000000000000000fffff000fb236fba"
                                + "1122334455667788000000000000100000000005a3bebcb6de3dcd4a7661727665"
                                + "fffff000000000050000000246ac2347");
    }

    private static long readCallsOfThisThread() throws IOException {
        return Files.readAllLines(Path.of("/proc/thread-self/io")).stream()
                .filter(line -> line.startsWith("syscr: "))
                .mapToLong(line -> Long.parseLong(line.substring("syscr: ".length())))
                .sum();
    }
}
