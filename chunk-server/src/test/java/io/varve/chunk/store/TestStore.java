package io.varve.chunk.store;

import static org.assertj.core.api.Assertions.assertThat;

import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.chunk.disk.Step;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.FileKey;
import io.varve.chunk.format.NewFrame;
import io.varve.chunk.format.RangeReader;
import io.varve.chunk.upkeep.Throttle;
import io.varve.chunk.upkeep.Trimmer;
import io.varve.chunk.upkeep.Verifier;
import io.varve.protocol.daemon.DataFolder;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.Range;
import io.varve.protocol.wire.Tier;
import io.varve.protocol.wire.TrimCopy;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** A store on one temporary disk whose syncs a test can count, hold up and fail. */
final class TestStore implements AutoCloseable {
    static final long CHUNK = 0x1234_0000_0007L;
    static final int RESERVE_BYTES = 2 << 20;
    private static final UUID CLUSTER = new UUID(1, 2);

    final LeaderSession session = new LeaderSession();
    final AtomicInteger syncs = new AtomicInteger();
    final AtomicInteger nameSyncs = new AtomicInteger();
    volatile Step beforeSync = () -> {};
    volatile Step beforeNameSync = () -> {};
    volatile long capacityBytes = 1L << 30;
    Disk disk;
    ChunkStore store;
    CopyChanges changes;
    Verifier verifier;
    Trimmer trimmer;
    private final Path folder = Files.createTempDirectory("varve-store");

    TestStore() throws IOException {
        start();
    }

    void restart() throws IOException {
        stop();
        start();
    }

    /** Appends the content in frames of these lengths, and syncs. */
    void write(long chunk, byte[] content, int... lengths) throws FsException {
        int offset = 0;
        CompletableFuture<Void> last = null;
        for (int length : lengths) {
            last = append(
                    chunk,
                    offset,
                    Arrays.copyOfRange(content, offset, offset + length),
                    offset + length == content.length);
            offset += length;
        }
        assertThat(offset).isEqualTo(content.length);
        Waits.await(last);
    }

    CompletableFuture<Void> append(long chunk, long offset, byte[] frame, boolean sync) throws FsException {
        ByteBuf payload = Unpooled.wrappedBuffer(frame);
        List<NewFrame> frames =
                frame.length == 0 ? List.of() : List.of(NewFrame.of(payload, 0, frame.length, Frames.checksums(frame)));
        return store.append(chunk, Tier.DISK, offset, payload, frames, sync, false);
    }

    byte[] read(long offset, int length) throws FsException {
        return Frames.verified(
                store.read(CHUNK, open -> new RangeReader(open.file(), offset, length, false).toBuffer()),
                offset,
                length);
    }

    void seal(long length) throws FsException {
        changes.seal(session, CHUNK, length);
    }

    void verify(long length) throws FsException {
        verifier.verify(CHUNK, length, Throttle.UNLIMITED);
    }

    void trim(long length, List<Range> live) throws FsException {
        TrimCopy order = TrimCopy.newBuilder()
                .setChunk(CHUNK)
                .setLength(length)
                .addAllLive(live)
                .build();
        trimmer.trim(session, order, Throttle.UNLIMITED);
    }

    StoredCopy copy() throws FsException {
        return store.catalog().require(CHUNK);
    }

    Path file() throws FsException {
        return copy().path();
    }

    /** Forgets what is known of the file's layout, as a restart would. */
    void reload() throws FsException {
        store.reload(copy());
    }

    Copy listed() throws FsException {
        return Iterables.getOnlyElement(store.list(0, 10).getCopiesList());
    }

    static Range range(long offset, long length) {
        return Range.newBuilder().setOffset(offset).setLength(length).build();
    }

    @Override
    public void close() throws IOException {
        stop();
        MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
    }

    private void start() throws IOException {
        disk =
                new Disk(
                        Environment.SYSTEM,
                        DataFolder.open(folder, "chunk-server", FileKey.VERSION, CLUSTER),
                        CLUSTER,
                        RESERVE_BYTES) {
                    @Override
                    public void sync(ChunkFile file) throws IOException {
                        syncs.incrementAndGet();
                        beforeSync.run();
                        super.sync(file);
                    }

                    @Override
                    protected long usableSpace() {
                        return capacityBytes
                                - Stream.of("chunks", "drafts")
                                        .flatMap(name -> Arrays.stream(
                                                folder.resolve(name).toFile().listFiles()))
                                        .mapToLong(File::length)
                                        .sum();
                    }

                    @Override
                    public void syncNames() throws IOException {
                        beforeNameSync.run();
                        super.syncNames();
                        nameSyncs.incrementAndGet();
                    }
                };
        MetricRegistry metrics = new MetricRegistry();
        store = new ChunkStore(
                new Disks(Environment.SYSTEM, 1, List.of(disk), List.of()),
                new DamageReports(() -> {}, metrics),
                metrics);
        changes = new CopyChanges(store);
        verifier = new Verifier(store, metrics);
        trimmer = new Trimmer(store, changes, verifier, metrics);
    }

    private void stop() throws IOException {
        store.close();
        disk.close();
    }
}
