package io.varve.meta.state;

import com.google.protobuf.ByteString;
import io.varve.meta.store.Records;
import io.varve.meta.store.Shard;
import io.varve.meta.store.Table;
import io.varve.meta.stored.Prune;
import io.varve.meta.stored.Snapshot;
import io.varve.meta.stored.Superblock;
import io.varve.meta.stored.Version;
import io.varve.meta.stored.Versions;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.Code;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Snapshots, and the old records that they need. Taking one only ends the epoch. From then on the first change to any
 * inode or page keeps its old version, and the leader later prunes those that turn out to lie outside every snapshot.
 */
public final class SnapshotTable {
    private static final Comparator<ByteString> BYTE_ORDER = ByteString.unsignedLexicographicalComparator();

    private static final int MAX_SHOWN = 16 << 10;

    final Table versions;
    final Table oldRecords;

    private final Runnable onGarbage;
    private final Runnable beforeEpochEnds;
    private final NavigableMap<Long, Snapshot> byEpoch = new TreeMap<>();
    private final Map<Integer, Snapshot> byNumber = new HashMap<>();
    private final Map<Long, NavigableMap<ByteString, Snapshot>> byDirectory = new HashMap<>();
    /** Each directory's charged snapshots, by epoch. */
    private final Map<Long, NavigableMap<Long, Snapshot>> charged = new HashMap<>();

    /** Directories, numbered as in a snapshot, which that has been found to show. Not replicated. */
    private final Set<Long> shown = new HashSet<>();

    private final ChangedInodes changedInodes = new ChangedInodes();

    private long epoch;
    private int lastNumber;
    private long lastVersion;

    SnapshotTable(Shard.Factory shards, Superblock block, Runnable onGarbage, Runnable beforeEpochEnds) {
        this.beforeEpochEnds = beforeEpochEnds;
        this.onGarbage = onGarbage;
        versions = new Table(shards, 16, () -> 0);
        oldRecords = new Table(shards, 128, () -> 0);
        epoch = block.getSnapshotEpoch();
        lastNumber = block.getLastSnapshot();
        lastVersion = block.getLastVersion();
        block.getSnapshotsList().forEach(this::add);
    }

    public static FsException readOnly() {
        return FsException.of(Code.EROFS, "A snapshot is read-only.");
    }

    public int count() {
        return byEpoch.size();
    }

    public long oldVersionCount() {
        return oldRecords.size();
    }

    public @Nullable Snapshot find(int number) {
        return byNumber.get(number);
    }

    /** By name. Callers only read it. */
    public NavigableMap<ByteString, Snapshot> of(long directory) {
        NavigableMap<ByteString, Snapshot> named = byDirectory.get(directory);
        return named != null ? named : new TreeMap<>(BYTE_ORDER);
    }

    /** Those that have snapshots. Callers only read it. */
    public Set<Long> directories() {
        return byDirectory.keySet();
    }

    /** For {@code Links.isShownBy} to add to, so that reading deep in a snapshot need not climb to its top each time. */
    public Set<Long> knownToBeShown() {
        if (shown.size() > MAX_SHOWN) {
            shown.clear();
        }
        return shown;
    }

    public ChangedInodes changedInodes() {
        return changedInodes;
    }

    public boolean hasCharged() {
        return !charged.isEmpty();
    }

    public @Nullable Snapshot newestCharged(long directory) {
        NavigableMap<Long, Snapshot> ofDirectory = charged.get(directory);
        return ofDirectory == null ? null : ofDirectory.lastEntry().getValue();
    }

    /** Fills in its number and its epoch. */
    public void take(Snapshot.Builder snapshot) {
        beforeEpochEnds.run();
        add(snapshot.setNumber(nextNumber()).setEpoch(epoch++).build());
    }

    /** Gives it one if it has none. */
    public int secondNumber(Snapshot snapshot) {
        int number = snapshot.getSecondNumber() != 0 ? snapshot.getSecondNumber() : nextNumber();
        add(snapshot.toBuilder().setSecondNumber(number).build());
        return number;
    }

    /** A schedule leaves a snapshot alone once it has another name. */
    public void rename(Snapshot snapshot, ByteString name) {
        remove(snapshot);
        add(snapshot.toBuilder().setName(name).clearIntervalSeconds().build());
    }

    public void remove(Snapshot snapshot) {
        shown.clear();
        byEpoch.remove(snapshot.getEpoch());
        byNumber.remove(snapshot.getNumber());
        byNumber.remove(snapshot.getSecondNumber());
        byDirectory.computeIfPresent(snapshot.getDirectory(), (directory, named) -> {
            named.remove(snapshot.getName());
            return named.isEmpty() ? null : named;
        });
        charged.computeIfPresent(snapshot.getDirectory(), (directory, ofDirectory) -> {
            ofDirectory.remove(snapshot.getEpoch());
            return ofDirectory.isEmpty() ? null : ofDirectory;
        });
        onGarbage.run();
    }

    public void prune(Prune prune) {
        for (int i = 0; i < prune.getKeysCount(); i++) {
            long key = prune.getKeys(i);
            long number = prune.getNumbers(i);
            List<Version> kept = new ArrayList<>();
            for (Version version : versionsIn(versions, key).getVersionsList()) {
                if (version.getNumber() == number) {
                    changedInodes.remove(key, version.getLastEpoch());
                } else {
                    kept.add(version);
                }
            }
            store(key, kept);
            oldRecords.remove(number);
        }
    }

    void skipNumbers(long count) {
        lastNumber = (int) ((lastNumber + count) % (InodeNumbers.SNAPSHOT_LIST - 1));
    }

    public long epoch() {
        return epoch;
    }

    /** To be called before a record is changed or removed. */
    void keepOld(long versionsKey, Table table, long key) {
        byte[] old = byEpoch.isEmpty() ? null : table.getStamped(key);
        if (old == null || Table.stamp(old) > byEpoch.lastKey()) {
            return;
        }
        List<Version> kept = new ArrayList<>();
        // Dropping those of deleted snapshots here keeps the list within one record, however late the pruning is.
        for (Version version : versionsIn(versions, versionsKey).getVersionsList()) {
            if (byEpoch.subMap(version.getFirstEpoch(), true, version.getLastEpoch(), true)
                    .isEmpty()) {
                oldRecords.remove(version.getNumber());
                changedInodes.remove(versionsKey, version.getLastEpoch());
            } else {
                kept.add(version);
            }
        }
        kept.add(Version.newBuilder()
                .setFirstEpoch(Table.stamp(old))
                .setLastEpoch(epoch - 1)
                .setNumber(++lastVersion)
                .build());
        oldRecords.putStamped(lastVersion, old);
        changedInodes.add(versionsKey, epoch - 1);
        store(versionsKey, kept);
        onGarbage.run();
    }

    public static Versions versionsIn(Records versions, long key) {
        return Stored.parse(Versions.parser(), Objects.requireNonNullElse(versions.get(key), ByteString.EMPTY));
    }

    /** For a record that is loaded from a checkpoint. */
    void index(long key, Versions loaded) {
        loaded.getVersionsList().forEach(version -> changedInodes.add(key, version.getLastEpoch()));
    }

    void save(Superblock.Builder block) {
        block.setSnapshotEpoch(epoch)
                .setLastSnapshot(lastNumber)
                .setLastVersion(lastVersion)
                .addAllSnapshots(byEpoch.values());
    }

    private void store(long key, List<Version> list) {
        if (list.isEmpty()) {
            versions.remove(key);
        } else {
            versions.put(key, Versions.newBuilder().addAllVersions(list).build().toByteString());
        }
    }

    /** Numbers go round, so that one comes again as late as it can. */
    private int nextNumber() {
        do {
            lastNumber = lastNumber % (InodeNumbers.SNAPSHOT_LIST - 1) + 1;
        } while (byNumber.containsKey(lastNumber));
        return lastNumber;
    }

    private void add(Snapshot snapshot) {
        byEpoch.put(snapshot.getEpoch(), snapshot);
        byNumber.put(snapshot.getNumber(), snapshot);
        if (snapshot.getSecondNumber() != 0) {
            byNumber.put(snapshot.getSecondNumber(), snapshot);
        }
        if (snapshot.getCharged()) {
            charged.computeIfAbsent(snapshot.getDirectory(), none -> new TreeMap<>())
                    .put(snapshot.getEpoch(), snapshot);
        }
        byDirectory
                .computeIfAbsent(snapshot.getDirectory(), none -> new TreeMap<>(BYTE_ORDER))
                .put(snapshot.getName(), snapshot);
    }
}
