package io.varve.chunk.disk;

import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.ChunkKeys;
import io.varve.chunk.format.FileKey;
import io.varve.protocol.daemon.DataFolder;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Tier;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One data folder: its space, its health, and threads of its own, so that a slow disk holds up no other. */
public class Disk implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Disk.class);
    private static final String MARKER = "frame-marker";
    private static final int THREADS = 16;
    /** A small disk keeps this share of itself, where a large one keeps room for whole chunks. */
    private static final int RESERVE_DIVISOR = 8;
    /** With less than this free, a write that fails is put down to the lack of space. */
    private static final long FULL_BYTES = 4L << 20;

    private static final long AMPLE_BYTES = 1L << 30;
    private static final long SMALL_WRITE_BYTES = 64 << 10;
    private static final long MEASURE_NANOS = Duration.ofMillis(50).toNanos();

    private final Environment environment;
    private final DataFolder folder;
    private final UUID cluster;
    private final Path chunks;
    private final Path drafts;
    private final FileStore store;
    private final Object device;
    private final long marker;
    private final ChunkKeys keys;
    private final long capacityBytes;
    private final long reserveBytes;
    /** Stays open and is overwritten in place, so that probing needs neither a descriptor nor space. */
    private final FileChannel probe;
    /** Stays open, so that a lack of descriptors is never taken for a failed sync. */
    private final FileChannel names;

    private final ThreadPoolExecutor readers;
    private final ThreadPoolExecutor writers;
    private final AtomicLong claimedBytes = new AtomicLong();
    private final AtomicLong storedBytes = new AtomicLong();
    private final AtomicLong storedFiles = new AtomicLong();
    private final AtomicLong draftNumber = new AtomicLong();
    private final CompletableFuture<String> failure = new CompletableFuture<>();
    private volatile long usableBytes;
    private volatile long measuredNanos;
    private volatile boolean closed;
    private volatile Tier tier = Tier.DISK;

    /** Takes over the folder if it succeeds. */
    public Disk(Environment environment, DataFolder folder, UUID cluster, long largestReserveBytes) throws IOException {
        this.environment = environment;
        this.folder = folder;
        this.cluster = cluster;
        chunks = folder.path().resolve("chunks");
        drafts = folder.path().resolve("drafts");
        DurableFiles.createFolders(chunks);
        DurableFiles.createFolders(drafts);
        try (Stream<Path> unfinished = Files.list(drafts)) {
            for (Path draft : unfinished.toList()) {
                Files.delete(draft);
            }
        }
        // A process that was killed may have renamed or deleted copies without syncing, and the leader is about to be
        // told.
        DurableFiles.sync(chunks);
        marker = loadMarker(environment, folder);
        keys = new ChunkKeys(environment);
        store = Files.getFileStore(chunks);
        device = Files.getAttribute(chunks, "unix:dev");
        capacityBytes = store.getTotalSpace();
        usableBytes = store.getUsableSpace();
        reserveBytes = Math.min(largestReserveBytes, capacityBytes / RESERVE_DIVISOR);
        probe = FileChannel.open(
                folder.path().resolve("varve.probe"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);

        names = FileChannel.open(chunks);
        measuredNanos = environment.nanoTime();
        readers = environment.pool("varve-read", THREADS);
        writers = environment.pool("varve-write", THREADS);
    }

    public Environment environment() {
        return environment;
    }

    public DataFolder folder() {
        return folder;
    }

    public Tier tier() {
        return tier;
    }

    /** The label comes from the configuration and is stored nowhere, so a disk can be given another at any start. */
    void label(Tier label) {
        tier = label;
    }

    public Path chunks() {
        return chunks;
    }

    public Path newDraftPath() {
        return drafts.resolve(Long.toString(draftNumber.incrementAndGet()));
    }

    public FileKey key(long chunk, long encryptionKey) {
        return keys.under(encryptionKey, new FileKey(cluster, chunk, marker));
    }

    public ChunkKeys keys() {
        return keys;
    }

    public Executor readers() {
        return readers;
    }

    public Executor writers() {
        return writers;
    }

    /** Equal for folders that share their space. */
    public Object device() {
        return device;
    }

    public long capacityBytes() {
        return capacityBytes;
    }

    /** What appends may use, as last measured. Too little for a few frames counts as none, so that no writer is sent. */
    public long freeBytes() {
        long free = freeBytesWithReserve() - reserveBytes;
        return free < FULL_BYTES ? 0 : free;
    }

    public long freeBytesWithReserve() {
        return usableBytes - claimedBytes.get();
    }

    public long reserveBytes() {
        return reserveBytes;
    }

    public long storedBytes() {
        return storedBytes.get();
    }

    public long storedFiles() {
        return storedFiles.get();
    }

    /** Takes note that a copy's file has changed size. Zero stands for no file. */
    public void resized(long oldBytes, long newBytes) {
        storedBytes.addAndGet(newBytes - oldBytes);
        storedFiles.addAndGet(Long.signum(newBytes) - (long) Long.signum(oldBytes));
    }

    public void measure() throws IOException {
        usableBytes = usableSpace();
        measuredNanos = environment.nanoTime();
    }

    protected long usableSpace() throws IOException {
        return store.getUsableSpace();
    }

    /**
     * Sets space aside for a write, until {@link #unclaim}. It measures anew, as others may share the file system, unless
     * the write is small and the disk was far from full a moment ago.
     */
    public void claim(long bytes, boolean fromReserve) throws IOException {
        long claimed = claimedBytes.addAndGet(bytes);
        try {
            if (bytes > SMALL_WRITE_BYTES
                    || freeBytes() < AMPLE_BYTES
                    || environment.nanoTime() - measuredNanos > MEASURE_NANOS) {
                measure();
            }
            if (claimed > usableBytes - (fromReserve ? 0 : reserveBytes)) {
                throw full();
            }
        } catch (IOException e) {
            unclaim(bytes);
            throw e;
        }
    }

    public void unclaim(long bytes) {
        claimedBytes.addAndGet(-bytes);
    }

    /** Every sync of a chunk's bytes passes through here. */
    public void sync(ChunkFile file) throws IOException {
        file.sync();
    }

    /** Makes the names in the chunks' folder durable. */
    public void syncNames() throws IOException {
        names.force(true);
    }

    /** Puts a local error into words, and takes the disk out of service if it no longer works. */
    public FsException explain(IOException error) {
        if (error instanceof FsException coded) {
            return coded;
        }
        probe();
        return isInService() && meansFull(error)
                ? full()
                : FsException.of(Code.EIO, "The disk at %s gave an error: %s.", folder.path(), error.getMessage());
    }

    /** Takes the disk out of service unless it is still there and can sync a write. */
    public void probe() {
        try {
            measure();
            probe.write(ByteBuffer.allocate(1), 0);
            probe.force(false);
        } catch (NoSuchFileException e) {
            fail("its folder has gone");
        } catch (IOException e) {
            if (!meansFull(e)) {
                fail(String.valueOf(e.getMessage()));
            }
        }
    }

    public boolean hasWorkUnderWay() {
        return readers.getActiveCount() + writers.getActiveCount() > 0;
    }

    public boolean isInService() {
        return !failure.isDone();
    }

    /** Completes with a sentence when the disk is taken out of service, which lasts until the server restarts. */
    public CompletableFuture<String> failure() {
        return failure;
    }

    public void fail(String cause) {
        String sentence = outOfService(folder.path(), cause);
        if (!closed && failure.complete(sentence)) {
            LOG.error("{}", sentence);
        }
    }

    @Override
    public void close() throws IOException {
        closed = true;
        Pools.drain(List.of(readers, writers));
        try (folder;
                names) {
            probe.close();
        }
    }

    static String outOfService(Path folder, String cause) {
        return "The disk at %s is out of service: %s.".formatted(folder, cause);
    }

    /** Java does not show the errno. The message also covers a lack of inodes, and the measure covers any language. */
    private boolean meansFull(IOException error) {
        String message = String.valueOf(error.getMessage());
        return message.contains("No space left")
                || message.contains("quota exceeded")
                || (usableBytes < FULL_BYTES && !message.contains("Input/output") && !message.contains("Read-only"));
    }

    private FsException full() {
        return FsException.of(Code.ENOSPC, "The disk at %s is full.", folder.path());
    }

    private static long loadMarker(Environment environment, DataFolder folder) throws IOException {
        long marker = Labels.number(folder, MARKER);
        if (marker == 0) {
            marker = Labels.randomId(environment);
            folder.put(Map.of(MARKER, Long.toString(marker)));
        }
        return marker;
    }
}
