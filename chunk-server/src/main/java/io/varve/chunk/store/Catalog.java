package io.varve.chunk.store;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import com.google.common.util.concurrent.Striped;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Disks;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Which file holds each chunk. A chunk's lock is held to open, rename or delete its file, but not to read it. */
public final class Catalog {
    private static final Comparator<StoredCopy> BEST_LAST = Comparator.<StoredCopy, Boolean>comparing(
                    copy -> !copy.isDamaged())
            .thenComparingLong(StoredCopy::sealedLength)
            .thenComparingLong(StoredCopy::fileBytes);

    private final ConcurrentNavigableMap<Long, StoredCopy> copies = new ConcurrentSkipListMap<>();
    /** Second files of a chunk, from a crash in mid-replacement or a disk that came back. They go with the first. */
    private final ListMultimap<Long, StoredCopy> spares =
            Multimaps.synchronizedListMultimap(ArrayListMultimap.create());

    private final Striped<Lock> locks = Striped.lock(1024);

    @FunctionalInterface
    interface Action<T> {
        T run() throws FsException;
    }

    Catalog(Disks disks) {
        for (Disk disk : disks.inService()) {
            try {
                StoredCopy.findAll(disk).forEach(copy -> copies.merge(copy.chunk(), copy, this::better));
            } catch (IOException e) {
                disk.fail(e.toString());
            }
            disk.failure().thenRun(() -> forget(disk));
        }
    }

    public @Nullable StoredCopy find(long chunk) {
        StoredCopy copy = copies.get(chunk);
        return copy != null && copy.disk().isInService() ? copy : null;
    }

    public StoredCopy require(long chunk) throws FsException {
        StoredCopy copy = find(chunk);
        if (copy == null) {
            throw absent(chunk);
        }
        return copy;
    }

    /** A live view, in rising order. */
    public Iterable<StoredCopy> after(long chunk) {
        return Iterables.filter(
                copies.tailMap(chunk, false).values(), copy -> copy.disk().isInService());
    }

    /** Whether any of the chunk's files, served or spare, is plain or under an older key. */
    public boolean hasOutdatedKey(long chunk) {
        return filesOf(chunk).stream().anyMatch(StoredCopy::hasOutdatedKey);
    }

    public long highestChunk() {
        Map.Entry<Long, StoredCopy> last = copies.lastEntry();
        return last == null ? 0 : last.getKey();
    }

    public int size() {
        return copies.size();
    }

    static FsException absent(long chunk) {
        return FsException.of(Code.CHUNK_ABSENT, "The chunk server has no copy of chunk %016x.", chunk);
    }

    /** Needs no lock. Returns false if the chunk has a copy. */
    boolean addNew(StoredCopy copy) {
        return copies.putIfAbsent(copy.chunk(), copy) == null;
    }

    void put(StoredCopy copy) {
        copies.put(copy.chunk(), copy);
    }

    void remove(StoredCopy copy) {
        copies.remove(copy.chunk(), copy);
        spares.remove(copy.chunk(), copy);
    }

    List<StoredCopy> sparesOf(long chunk) {
        return List.copyOf(spares.get(chunk)).stream()
                .filter(spare -> spare.disk().isInService())
                .toList();
    }

    /** The chunk's spare files, and then the one that is served. */
    List<StoredCopy> filesOf(long chunk) {
        return Stream.concat(sparesOf(chunk).stream(), Stream.ofNullable(find(chunk)))
                .toList();
    }

    <T> T locked(long chunk, Action<T> action) throws FsException {
        Lock lock = locks.get(chunk);
        try {
            if (!lock.tryLock(1, TimeUnit.MINUTES)) {
                throw FsException.of(Code.EIO, "Chunk %016x has waited a minute for a disk.", chunk);
            }
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
        try {
            return action.run();
        } finally {
            lock.unlock();
        }
    }

    private void forget(Disk failed) {
        copies.values().removeIf(copy -> copy.disk() == failed);
        synchronized (spares) {
            spares.values().removeIf(spare -> !spare.disk().isInService());
            for (StoredCopy spare :
                    spares.values().stream().sorted(BEST_LAST.reversed()).toList()) {
                if (addNew(spare)) {
                    spares.remove(spare.chunk(), spare);
                }
            }
        }
    }

    private StoredCopy better(StoredCopy one, StoredCopy other) {
        boolean oneWins = BEST_LAST.compare(one, other) >= 0;
        spares.put(one.chunk(), oneWins ? other : one);
        return oneWins ? one : other;
    }
}
