package io.varve.fuse.core;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import io.varve.client.model.Stat;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the kernel's pages true. The kernel drops a file's pages by itself when it sees a new size or mtime, and at an
 * open unless told to keep them. This class decides that, and {@link OpenPages} covers what the kernel would miss.
 */
public final class PageCache {
    private static final int MAX_ERAS = 100_000;
    /** A drop waits for reads that are under way, so one stuck file holds up only its own lane. */
    private static final int LANES = 4;

    private final Cache<Long, Era> eras =
            CacheBuilder.newBuilder().maximumSize(MAX_ERAS).build();
    private final Map<Long, OpenPages> open = new ConcurrentHashMap<>();
    private final List<ScheduledExecutorService> lanes =
            Stream.generate(() -> Threads.timer("varve-pages")).limit(LANES).toList();
    private volatile @Nullable LongConsumer dropInKernel;

    /** A time in which every cached page of a file is of one version. */
    private static final class Era {
        final long version;
        /** The kernel drops the older pages only after the answer to an open, and does not say when. */
        volatile boolean begun;

        Era(long version) {
            this.version = version;
        }
    }

    /** Until a driver gives the way to drop an inode's pages, which may block, every file bypasses them. */
    public void useWith(LongConsumer drop) {
        dropInKernel = drop;
    }

    /** The file is about to change elsewhere, or has lost a write. Never blocks. */
    public void stale(long inode) {
        eras.invalidate(inode);
        OpenPages pages = open.get(inode);
        if (pages != null) {
            pages.dropLater();
        }
    }

    /** Must come before the kernel hears attributes that it asked for. Returns them as it may hear them. */
    public Stat beforeReporting(Call call, Stat stat) throws FsException {
        OpenPages pages = open.get(stat.inode());
        return pages == null || pages.beforeReporting(stat, call.pid())
                ? stat
                : new Stat(stat.attributes(), System.nanoTime(), stat.nameUntilNanos());
    }

    /** For the answer to a change made here. It cannot wait: while it truncates, the kernel holds back page writes. */
    public void changedHere(Stat stat) {
        OpenPages pages = open.get(stat.inode());
        if (pages != null) {
            pages.changedHere(stat);
        }
    }

    public boolean isOpen(long inode) {
        return open.containsKey(inode);
    }

    boolean isInUse() {
        return dropInKernel != null;
    }

    Use open(Stat stat, boolean reads) {
        long version = stat.attributes().getVersion();
        Era era = eras.asMap()
                .compute(stat.inode(), (inode, old) -> old != null && old.version == version ? old : new Era(version));
        boolean keepsPages = era.begun;
        OpenPages pages = open.compute(stat.inode(), (inode, old) -> {
            OpenPages shared = old != null
                    ? old
                    : new OpenPages(stat, keepsPages, () -> drop(inode), lanes.get(Math.floorMod(inode, LANES)));
            shared.uses++;
            shared.readers.addAndGet(reads ? 1 : 0);
            return shared;
        });
        return new Use(stat.inode(), pages, era, keepsPages, reads);
    }

    void close() {
        dropInKernel = null;
        open.clear();
        lanes.forEach(ExecutorService::shutdown);
    }

    private void drop(long inode) {
        LongConsumer drop = dropInKernel;
        if (drop != null) {
            drop.accept(inode);
        }
    }

    /** One open file's part in this. */
    final class Use {
        private final long inode;
        private final OpenPages pages;
        private final Era era;
        private final boolean keepsPages;
        private final boolean reads;

        private Use(long inode, OpenPages pages, Era era, boolean keepsPages, boolean reads) {
            this.reads = reads;
            this.inode = inode;
            this.pages = pages;
            this.era = era;
            this.keepsPages = keepsPages;
        }

        boolean keepsPages() {
            return keepsPages;
        }

        OpenPages shared() {
            return pages;
        }

        void openHasReturned() {
            era.begun = true;
        }

        /** The version rises only when the write is committed, if ever. */
        void writing() {
            eras.invalidate(inode);
        }

        void close() {
            open.computeIfPresent(inode, (key, shared) -> {
                shared.readers.addAndGet(reads ? -1 : 0);
                if (--shared.uses > 0) {
                    return shared;
                }
                shared.cancelLateDrop();
                return null;
            });
        }
    }
}
