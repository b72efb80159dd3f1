package io.varve.meta.state;

import com.google.common.collect.Lists;
import com.google.common.primitives.Bytes;
import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Pages;
import io.varve.meta.store.Shard;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Step;
import io.varve.meta.stored.Superblock;
import io.varve.meta.stored.TrashEntry;
import io.varve.meta.stored.TrashState;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The names that the trash holds, by number, by path and by the time at which they expire. */
public final class TrashTable {
    /** While the trash holds anything, the leader advances its clock at least this often. */
    public static final Duration CLOCK_PERIOD = Duration.ofSeconds(10);

    /** A longer path is indexed by its start, since a page of the index must hold several keys. */
    private static final int PATH_KEY_BYTES = 400;

    private static final byte[] EMPTY = new byte[0];

    /** Entries have the even keys, and the pages of the two indexes the odd ones. */
    final Table records;

    private final TrashState.Builder roots;
    private final Pages pages = new Pages() {
        @Override
        public @Nullable ByteString get(long number) {
            return records.get(number << 1 | 1);
        }

        @Override
        public long newPageNumber() {
            return nextNumber();
        }

        @Override
        public void put(long number, ByteString page) {
            records.put(number << 1 | 1, page);
        }

        @Override
        public void remove(long number) {
            records.remove(number << 1 | 1);
        }
    };

    TrashTable(Shard.Factory shards, Superblock block) {
        records = new Table(shards, 192, () -> 0);
        roots = block.getTrash().toBuilder();
    }

    /** Until some directory has kept a trash, no removal needs to look for one. */
    public boolean hasBeenKept() {
        return roots.getHasBeenKept();
    }

    public void noteKept() {
        roots.setHasBeenKept(true);
    }

    public long count() {
        return roots.getCount();
    }

    public @Nullable TrashEntry find(long id) {
        ByteString record = id > 0 ? records.get(id << 1) : null;
        return record == null ? null : Stored.parse(TrashEntry.parser(), record);
    }

    /** Gives it a number, higher than that of any before it. */
    public TrashEntry add(TrashEntry.Builder unnumbered, Duration keep) {
        if (count() == 0) {
            roots.setAdvancedNanos(unnumbered.getRemovedNanos());
        }
        // The next advance will include time from before the removal.
        long behind = Longs.constrainToRange(
                unnumbered.getRemovedNanos() - roots.getAdvancedNanos(), 0, CLOCK_PERIOD.toNanos());
        TrashEntry entry = unnumbered
                .setId(nextNumber())
                .setExpiresNanos(unnumbered.getRemovedNanos() + keep.toNanos())
                .setDueNanos(roots.getClockNanos() + behind + keep.toNanos())
                .build();
        records.put(entry.getId() << 1, entry.toByteString());
        roots.setByPath(PagedMap.put(pages, roots.getByPath(), pathKey(entry), EMPTY))
                .setByExpiry(PagedMap.put(pages, roots.getByExpiry(), expiryKey(entry), EMPTY))
                .setCount(count() + 1);
        return entry;
    }

    public void remove(TrashEntry entry) {
        records.remove(entry.getId() << 1);
        roots.setByPath(PagedMap.remove(pages, roots.getByPath(), pathKey(entry)))
                .setByExpiry(PagedMap.remove(pages, roots.getByExpiry(), expiryKey(entry)))
                .setCount(count() - 1);
    }

    /** By no more than the log's time has advanced too, so that none counts from before the trash was last empty. */
    public void advance(long elapsedNanos, long nowNanos) {
        long counted = Longs.constrainToRange(nowNanos - roots.getAdvancedNanos(), 0, elapsedNanos);
        roots.setClockNanos(roots.getClockNanos() + counted).setAdvancedNanos(nowNanos);
    }

    /** Up to so many of the entries that are due once the clock has advanced by this much. */
    public List<TrashEntry> expired(long elapsedNanos, int limit) {
        long nowNanos = roots.getClockNanos() + elapsedNanos;
        List<TrashEntry> found = new ArrayList<>();
        PagedMap.scan(
                pages,
                roots.getByExpiry(),
                EMPTY,
                each -> Longs.fromByteArray(each.key()) <= nowNanos
                        && found.add(entryOf(each.key()))
                        && found.size() < limit);
        return found;
    }

    /**
     * Visits the entries at a path, and unless it is to be exact those below it, after a {@link #pathKey} and while the
     * visitor returns true. Others come along if the path is very long. Returns whether it has reached their end.
     */
    public boolean scan(List<ByteString> names, boolean exact, byte[] after, Predicate<TrashEntry> visitor) {
        byte[] prefix = prefix(names, exact);
        boolean[] stopped = {false};
        PagedMap.scan(
                pages,
                roots.getByPath(),
                Arrays.compareUnsigned(after, prefix) > 0 ? PagedMap.successor(after) : prefix,
                each -> {
                    byte[] key = each.key();
                    if (!Arrays.equals(key, 0, Math.min(key.length, prefix.length), prefix, 0, prefix.length)) {
                        return false;
                    }
                    stopped[0] = !visitor.test(entryOf(key));
                    return !stopped[0];
                });
        return !stopped[0];
    }

    /** The names of its path, from the top. */
    public static List<ByteString> names(TrashEntry entry) {
        return Lists.transform(entry.getPathList(), Step::getName);
    }

    /** The step from the directory that it was in. */
    public static Step lastStep(TrashEntry entry) {
        return entry.getPath(entry.getPathCount() - 1);
    }

    /** Sorts the versions of a name by age, and ahead of all that lay below it. */
    public static byte[] pathKey(TrashEntry entry) {
        return Bytes.concat(prefix(names(entry), true), Longs.toByteArray(entry.getId()));
    }

    void save(Superblock.Builder block) {
        TrashState saved = roots.build();
        if (!saved.equals(TrashState.getDefaultInstance())) {
            block.setTrash(saved);
        }
    }

    private long nextNumber() {
        return roots.setLastNumber(roots.getLastNumber() + 1).getLastNumber();
    }

    private TrashEntry entryOf(byte[] key) {
        return Objects.requireNonNull(find(ByteBuffer.wrap(key).getLong(key.length - Long.BYTES)));
    }

    /** A zero byte, which no name holds, follows each name, and another ends a whole path. */
    private static byte[] prefix(List<ByteString> names, boolean whole) {
        ByteArrayOutputStream key = new ByteArrayOutputStream();
        for (ByteString name : names) {
            key.writeBytes(name.toByteArray());
            key.write(0);
        }
        return Arrays.copyOf(key.toByteArray(), Math.min(PATH_KEY_BYTES, key.size() + (whole ? 1 : 0)));
    }

    private static byte[] expiryKey(TrashEntry entry) {
        return Bytes.concat(Longs.toByteArray(entry.getDueNanos()), Longs.toByteArray(entry.getId()));
    }
}
