package io.varve.meta.upkeep;

import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.meta.namespace.ExtentMap;
import io.varve.meta.namespace.SnapshotHoldings;
import io.varve.meta.state.Conversions;
import io.varve.meta.state.FrozenState;
import io.varve.meta.store.Records;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Prune;
import io.varve.meta.stored.Recount;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Range;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/**
 * What a frozen state shows to be dead or scattered. A range of a sealed chunk that no extent covers is dead for good:
 * commits name only open chunks, and clones copy only extents that exist.
 *
 * @param replicate chunks by the number of copies that they should have and do not: the most that any of their files asks for
 * @param partial there is more to find, now or once some files have gone quiet
 */
public record Survey(
        List<Long> dead,
        List<Thinned> thinned,
        List<Scattered> scattered,
        Map<Integer, List<Long>> replicate,
        long replicationRaises,
        List<Prune> prune,
        List<Recount> recounts,
        boolean partial) {
    static final int MAX_EXTENTS_PER_MOVE = 2048;

    private static final int GRAIN_SHIFT = 12;
    private static final int MAX_FINDINGS = 4096;
    private static final long MIN_GAIN_BYTES = 64 << 10;
    private static final long SMALL_EXTENT_BYTES = 256 << 10;
    private static final long MAX_MOVE_BYTES = 32 << 20;
    private static final int MIN_SEAMS = 32;
    private static final Duration QUIET = Duration.ofSeconds(10);

    /** A chunk that has lost a fifth of what it had when it was last trimmed, or has damage where nothing lives. */
    public record Thinned(long chunk, long liveBytes, List<Range> live) {}

    /** A run of small extents that would be far fewer if they were written again. */
    public record Scattered(long inode, long start, long end) {}

    /**
     * Runs in the background.
     *
     * @param trimmedTo the live bytes of chunks when they were last trimmed
     * @param damage the bytes of chunks that are bad in some copy
     */
    public static Survey of(
            FrozenState state,
            Map<Long, Long> trimmedTo,
            Map<Long, RangeSet<Long>> damage,
            long blockSize,
            long wallMillis)
            throws IOException {
        Map<Long, Marks> live = new HashMap<>();
        Runs runs = new Runs(Math.min(blockSize, MAX_MOVE_BYTES), damage);
        state.inodes().forEach((id, record) -> {
            Inode inode = Inode.parseFrom(Table.unstamp(record));
            long age = wallMillis - TimeUnit.NANOSECONDS.toMillis(inode.getCtimeNanos());
            runs.beginFile(id, Math.abs(age) > QUIET.toMillis() && inode.getLinks() > 0);
            mark(state.pages(), inode, live, damage, runs::add);
            runs.endRun();
        });
        List<Prune> prune = OldVersions.survey(state, (pages, inode) -> mark(pages, inode, live, damage, extent -> {}));
        Map<Integer, List<Long>> replicate = new TreeMap<>();
        List<Long> dead = new ArrayList<>();
        List<Thinned> thinned = new ArrayList<>();
        state.chunks().forEach((id, record) -> {
            Chunk chunk = Chunk.parseFrom(Table.unstamp(record));
            Marks marks = live.get(id);
            if (chunk.hasOwner() || Conversions.isPart(chunk)) {
                return;
            }
            if (marks == null) {
                dead.add(id);
                return;
            }
            if (marks.replication != 0 && marks.replication != chunk.getReplication()) {
                replicate
                        .computeIfAbsent(marks.replication, none -> new ArrayList<>())
                        .add(id);
            }
            RoaringBitmap grains = marks.grains;
            long liveBytes = grains.getLongCardinality() << GRAIN_SHIFT;
            long before = trimmedTo.getOrDefault(id, chunk.getLength());
            if (thinned.size() == MAX_FINDINGS || chunk.hasConversion()) {
                return;
            }
            RangeSet<Long> exact = marks.exact;
            if (exact != null && !exact.enclosesAll(Objects.requireNonNull(damage.get(id)))) {
                if (Ranges.bytes(exact) != before) {
                    thinned.add(new Thinned(id, Ranges.bytes(exact), Ranges.toWire(exact)));
                }
            } else if (before - liveBytes >= Math.max(MIN_GAIN_BYTES, before / 5)) {
                thinned.add(new Thinned(id, liveBytes, ranges(grains)));
            }
        });
        return new Survey(
                dead,
                thinned,
                runs.found,
                replicate,
                state.block().getReplicationRaises(),
                prune,
                SnapshotHoldings.survey(state),
                runs.partial || thinned.size() == MAX_FINDINGS);
    }

    private static void mark(
            Records pages,
            Inode inode,
            Map<Long, Marks> live,
            Map<Long, RangeSet<Long>> damage,
            Consumer<Extent> also) {
        if (Modes.isRegular(inode.getMode())) {
            ExtentMap.scan(pages, inode.getContent(), 0, extent -> {
                long last = extent.getChunkOffset() + extent.getLength() - 1;
                Marks marks = live.computeIfAbsent(extent.getChunk(), chunk -> new Marks(damage.containsKey(chunk)));
                if (marks.exact != null) {
                    marks.exact.addAll(Ranges.between(extent.getChunkOffset(), last + 1));
                }
                marks.grains.add(extent.getChunkOffset() >> GRAIN_SHIFT, (last >> GRAIN_SHIFT) + 1);
                marks.replication = Math.max(marks.replication, inode.getReplication());
                also.accept(extent);
                return true;
            });
        }
    }

    private static List<Range> ranges(RoaringBitmap grains) {
        List<Range> ranges = new ArrayList<>();
        for (long start = grains.nextValue(0); start >= 0; ) {
            long end = grains.nextAbsentValue((int) start);
            ranges.add(Range.newBuilder()
                    .setOffset(start << GRAIN_SHIFT)
                    .setLength((end - start) << GRAIN_SHIFT)
                    .build());
            start = grains.nextValue((int) end);
        }
        return ranges;
    }

    private static final class Marks {
        final RoaringBitmap grains = new RoaringBitmap();
        /** The exact live ranges, for a damaged chunk only: rounding to 4 KiB could keep a bad block that is dead. */
        final @Nullable RangeSet<Long> exact;

        int replication;

        Marks(boolean damaged) {
            exact = damaged ? TreeRangeSet.create() : null;
        }
    }

    private static final class Runs {
        final List<Scattered> found = new ArrayList<>();
        boolean partial;

        private final long maxBytes;
        private final Map<Long, RangeSet<Long>> damage;
        private long inode;
        private boolean quiet;
        private long start;
        private long end;
        private long bytes;
        private int extents;
        /** Places where one extent ends and the next begins, which writing again would remove. */
        private int seams;

        Runs(long maxBytes, Map<Long, RangeSet<Long>> damage) {
            this.damage = damage;
            this.maxBytes = maxBytes;
        }

        void beginFile(long id, boolean isQuiet) {
            inode = id;
            quiet = isQuiet;
        }

        void add(Extent extent) {
            boolean small = extent.getLength() < Math.min(SMALL_EXTENT_BYTES, maxBytes) && !isDamaged(extent);
            if (!small || extents == MAX_EXTENTS_PER_MOVE || bytes + extent.getLength() > maxBytes) {
                endRun();
            }
            if (small) {
                start = extents == 0 ? extent.getFileOffset() : start;
                seams += extents > 0 && extent.getFileOffset() == end ? 1 : 0;
                end = ExtentMap.end(extent);
                bytes += extent.getLength();
                extents++;
            }
        }

        /** Such an extent stays where it is, and the runs on either side of it are moved. */
        private boolean isDamaged(Extent extent) {
            RangeSet<Long> bad = damage.get(extent.getChunk());
            long from = extent.getChunkOffset();
            return bad != null
                    && bad.intersects(
                            Ranges.between(from, from + extent.getLength()).span());
        }

        void endRun() {
            if (seams >= MIN_SEAMS && seams >= extents / 2) {
                if (quiet && found.size() < MAX_FINDINGS) {
                    found.add(new Scattered(inode, start, end));
                } else {
                    partial = true;
                }
            }
            bytes = 0;
            extents = 0;
            seams = 0;
        }
    }
}
