package io.varve.chunk.store;

import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Timer;
import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.chunk.format.ChunkFile;
import io.varve.chunk.format.NewFrame;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Copy;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Tier;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Opens copies to read and to append. What the leader orders done to them is in {@link CopyChanges}. */
public final class ChunkStore implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ChunkStore.class);
    private static final int CACHE_BYTES = 32 << 20;
    private static final int CACHE_FILES = 1024;
    private static final int MAX_APPENDERS = 4096;
    private static final long MAX_OPEN_FRAMES = 1 << 20;
    /** Longer than a write token lasts. */
    private static final Duration MAX_IDLE = Duration.ofMinutes(15);

    private final Disks disks;
    private final DamageReports reports;
    private final Catalog catalog;
    private final Timer syncTimes;
    private final Map<StoredCopy, Appender> appenders = new ConcurrentHashMap<>();
    private final Cache<StoredCopy, ChunkFile> files = CacheBuilder.newBuilder()
            .concurrencyLevel(1)
            .maximumWeight(CACHE_BYTES)
            .<StoredCopy, ChunkFile>weigher((copy, file) -> Math.max(file.memoryBytes(), CACHE_BYTES / CACHE_FILES))
            .removalListener(
                    removed -> Objects.requireNonNull(removed.getValue()).release())
            .build();

    @FunctionalInterface
    public interface Reading<T> {
        T from(OpenCopy open) throws IOException;
    }

    public ChunkStore(Disks disks, DamageReports reports, MetricRegistry metrics) {
        this.disks = disks;
        this.reports = reports;
        catalog = new Catalog(disks);
        syncTimes = metrics.timer("chunk.sync");
        metrics.registerGauge("chunk.copies", catalog::size);
        metrics.registerGauge("chunk.open_copies", appenders::size);
    }

    public Catalog catalog() {
        return catalog;
    }

    public Disks disks() {
        return disks;
    }

    public DamageReports reports() {
        return reports;
    }

    /**
     * Does not block. The frames lie in the payload, and none is empty.
     *
     * @param fromReserve a copy that this creates may use its disk's reserve
     */
    public CompletableFuture<Void> append(
            long chunk,
            Tier tier,
            long offset,
            ByteBuf payload,
            List<NewFrame> frames,
            boolean sync,
            boolean fromReserve)
            throws FsException {
        StoredCopy copy =
                offset == 0 && catalog.find(chunk) == null ? create(chunk, tier, fromReserve) : catalog.require(chunk);
        Appender appender = appenders.get(copy);
        if (appender == null) {
            throw Appender.sealed(chunk);
        }
        return appender.append(offset, payload, frames, sync);
    }

    /** Lends out the chunk's copy, and reports it if the reading finds it damaged. */
    public <T> T read(long chunk, Reading<T> reading) throws FsException {
        try (OpenCopy open = open(chunk)) {
            try {
                return reading.from(open);
            } catch (IOException e) {
                FsException failure = open.copy().disk().explain(e);
                if (failure.code() == Code.CHUNK_DAMAGED) {
                    if (!open.copy().isDamaged()) {
                        open.copy().disk().probe();
                    }
                    reports.damaged(open.copy(), failure);
                }
                throw failure;
            }
        }
    }

    /** The chunk's files that are not served, but for any that does not open. The caller closes them. */
    public List<OpenCopy> openSpares(long chunk) {
        List<OpenCopy> opened = new ArrayList<>();
        for (StoredCopy spare : catalog.sparesOf(chunk)) {
            try {
                opened.add(new OpenCopy(spare, ChunkFile.open(spare.path(), spare.fileKey(), spare.sealedLength())));
            } catch (IOException e) {
                LOG.warn("{} cannot be read: {}", spare.path(), e.toString());
            }
        }
        return opened;
    }

    /** Makes the next reading see the file as it is on the disk now. */
    public void reload(StoredCopy copy) throws FsException {
        catalog.locked(copy.chunk(), () -> {
            files.invalidate(copy);
            return copy;
        });
        noticeIfVanished(copy);
    }

    public CopyList list(long after, int limit) throws FsException {
        CopyList.Builder list = CopyList.newBuilder();
        for (StoredCopy copy : catalog.after(after)) {
            if (list.getCopiesCount() >= limit) {
                break;
            }
            Copy.Builder entry = Copy.newBuilder()
                    .setChunk(copy.chunk())
                    .setSealed(copy.isSealed())
                    .setTier(copy.disk().tier());
            try {
                entry.setLength(
                        entry.getSealed()
                                ? copy.sealedLength()
                                : read(copy.chunk(), open -> open.file().length()));
            } catch (FsException e) {
                if (e.code() != Code.CHUNK_ABSENT && e.code() != Code.CHUNK_DAMAGED) {
                    throw e;
                }
            }
            if (catalog.find(copy.chunk()) != null) {
                list.addCopies(entry.setDamaged(copy.isDamaged()));
            }
        }
        return list.build();
    }

    /** Forgets and reports the copy if something other than this server has deleted its file. */
    public void noticeIfVanished(StoredCopy copy) throws FsException {
        if (Files.notExists(copy.path())) {
            catalog.locked(copy.chunk(), () -> {
                Appender appender = appenders.get(copy);
                boolean made = appender == null || appender.file() != null;
                if (made && catalog.find(copy.chunk()) == copy && Files.notExists(copy.path())) {
                    vanished(copy);
                }
                return copy;
            });
        }
    }

    /** Takes a copy off the damaged list, unless a sync of it has failed. */
    public void passedCheck(StoredCopy copy) throws FsException {
        try {
            copy.passedCheck();
        } catch (IOException e) {
            throw copy.disk().explain(e);
        }
    }

    /** Ends the appends to copies that were abandoned, and to the largest if all together take too much memory. */
    public void limitAppenders(Disk disk) throws FsException {
        long frames = appenders.values().stream().mapToLong(Appender::frames).sum();
        int largest =
                appenders.values().stream().mapToInt(Appender::frames).max().orElse(0);
        for (Map.Entry<StoredCopy, Appender> entry : appenders.entrySet()) {
            StoredCopy copy = entry.getKey();
            Appender appender = entry.getValue();
            boolean due = appender.idleTime().compareTo(MAX_IDLE) > 0
                    || (frames > MAX_OPEN_FRAMES && appender.frames() >= largest);
            if (due && copy.disk() == disk) {
                catalog.locked(copy.chunk(), () -> stopAppends(copy));
            }
        }
    }

    /** Closes the files on a disk that has failed. */
    public void release(Disk disk) {
        for (StoredCopy copy : appenders.keySet()) {
            try {
                if (copy.disk() == disk) {
                    stopAppends(copy);
                }
            } catch (FsException e) {
                LOG.warn("{}", e.getMessage());
            }
        }
        files.asMap().keySet().removeIf(copy -> copy.disk() == disk);
    }

    @Override
    public void close() {
        appenders.keySet().stream().map(StoredCopy::disk).distinct().toList().forEach(this::release);
        files.invalidateAll();
    }

    /** The caller holds the chunk's lock. */
    StoredCopy stopAppends(StoredCopy copy) throws FsException {
        Appender appender = appenders.get(copy);
        if (appender != null) {
            appender.stop();
            ChunkFile file = appender.file();
            if (appenders.remove(copy) != null && file != null) {
                files.put(copy, file);
            }
        }
        return copy;
    }

    /** The caller holds the chunk's lock, and has stopped the appends. */
    void uncache(StoredCopy copy) {
        files.invalidate(copy);
    }

    OpenCopy open(long chunk) throws FsException {
        OpenCopy open = alreadyOpen(catalog.require(chunk));
        return open != null ? open : catalog.locked(chunk, () -> load(catalog.require(chunk)));
    }

    private @Nullable OpenCopy alreadyOpen(StoredCopy copy) throws FsException {
        Appender appender = appenders.get(copy);
        ChunkFile file = appender != null ? appender.file() : files.getIfPresent(copy);
        if (appender != null && file == null) {
            throw Catalog.absent(copy.chunk());
        }
        return file != null && file.tryRetain() ? new OpenCopy(copy, file) : null;
    }

    private OpenCopy load(StoredCopy copy) throws FsException {
        OpenCopy open = alreadyOpen(copy);
        if (open != null) {
            return open;
        }
        ChunkFile file;
        try {
            file = ChunkFile.open(copy.path(), copy.fileKey(), copy.sealedLength());
        } catch (NoSuchFileException e) {
            vanished(copy);
            throw Catalog.absent(copy.chunk());
        } catch (IOException e) {
            throw cannotOpen(copy, e);
        }
        if (file.isFlawed() && copy.isSealed()) {
            reports.damaged(copy, FsException.of(Code.CHUNK_DAMAGED, "Its header or its index is unsound."));
        }
        file.retain();
        files.put(copy, file);
        return new OpenCopy(copy, file);
    }

    private FsException cannotOpen(StoredCopy copy, IOException error) {
        FsException explained = copy.disk().explain(error);
        try {
            // If the folder cannot be opened either, as when descriptors have run out, the copy is not to blame.
            FileChannel.open(copy.disk().chunks()).close();
        } catch (IOException e) {
            return explained;
        }
        FsException failure = FsException.of(Code.CHUNK_DAMAGED, "%s", explained.getMessage());
        reports.damaged(copy, failure);
        return failure;
    }

    private void vanished(StoredCopy copy) throws FsException {
        copy.disk().probe();
        LOG.warn("{} has vanished.", copy.path());
        stopAppends(copy);
        uncache(copy);
        catalog.remove(copy);
        reports.add(copy.chunk());
        try {
            copy.retire();
        } catch (IOException e) {
            throw copy.disk().explain(e);
        }
    }

    private StoredCopy create(long chunk, Tier tier, boolean fromReserve) throws FsException {
        if (appenders.size() >= MAX_APPENDERS) {
            throw FsException.of(
                    Code.EBUSY, "The chunk server is writing %d chunks, which is its limit.", MAX_APPENDERS);
        }
        Disk disk = fromReserve ? disks.roomiest().orElseThrow(disks::noneLeft) : disks.choose(0, tier);

        long key = disk.keys().addNewFile();
        StoredCopy copy = new StoredCopy(chunk, disk, ChunkFile.UNSEALED, key);
        appenders.put(copy, new Appender(copy, reports, syncTimes, fromReserve));
        if (!catalog.addNew(copy)) {
            appenders.remove(copy);
            disk.keys().removeFile(key);
            throw Appender.sealed(chunk);
        }
        return copy;
    }
}
