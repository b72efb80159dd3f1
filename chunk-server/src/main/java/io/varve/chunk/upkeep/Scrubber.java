package io.varve.chunk.upkeep;

import io.varve.chunk.disk.Disk;
import io.varve.chunk.disk.Labels;
import io.varve.chunk.disk.PageCache;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Verifies one disk's sealed copies in turn, once in each period. Each copy is due when its share of the period has
 * passed. The place and the time reached are kept in the disk's label, so a restart loses neither.
 */
public final class Scrubber {
    private static final Logger LOG = LoggerFactory.getLogger(Scrubber.class);
    private static final String AFTER = "scrub-after";
    private static final String LAST = "scrub-last";
    private static final String TIME = "scrub-millis";
    /** What opening a file costs, as so many bytes of reading. */
    private static final long FILE_COST_BYTES = 256 << 10;

    private static final long SAVE_MILLIS = 10_000;

    private final ChunkStore store;
    private final Verifier verifier;
    private final Disk disk;
    private final long periodMillis;
    private final Throttle throttle;
    private final LongSupplier clockMillis;
    private long after;
    /** Where this round ends. Without it, a stream of new chunks could keep the old ones waiting for ever. */
    private long last;

    private double reachedMillis;
    private long savedMillis;
    private boolean unsaved;

    public Scrubber(
            ChunkStore store,
            Verifier verifier,
            Disk disk,
            Duration period,
            Throttle throttle,
            LongSupplier clockMillis) {
        this.store = store;
        this.verifier = verifier;
        this.disk = disk;
        this.throttle = throttle;
        this.clockMillis = clockMillis;
        periodMillis = Math.max(1, period.toMillis());
        try {
            after = Labels.number(disk.folder(), AFTER);
            last = Labels.number(disk.folder(), LAST);
            reachedMillis = (double) Labels.number(disk.folder(), TIME);
        } catch (IOException e) {
            LOG.warn("The scrub of {} starts afresh: {}.", disk.folder().path(), e.getMessage());
        }
        if (reachedMillis == 0) {
            reachedMillis = (double) clockMillis.getAsLong();
            unsaved = true;
        }
    }

    /** Verifies the copies that are due. */
    public void catchUp() throws IOException {
        long now = clockMillis.getAsLong();
        // After a long stop one round makes up for all, and a clock that was set back costs no time.
        reachedMillis = Math.min((double) now, Math.max(reachedMillis, (double) (now - periodMillis)));
        for (StoredCopy copy = next(); copy != null; copy = next()) {
            double share = (double) periodMillis * (copy.fileBytes() + FILE_COST_BYTES) / (double) totalCost();
            if (reachedMillis + Math.max(share, 0.001) > now) {
                break;
            }
            verify(copy);
            after = copy.chunk();
            reachedMillis += Math.max(share, 0.001);
            unsaved = true;
            saveNowAndThen();
        }
        saveNowAndThen();
    }

    public void save() throws IOException {
        if (unsaved) {
            savedMillis = clockMillis.getAsLong();
            disk.folder().put(Map.of(AFTER, Long.toString(after), LAST, Long.toString(last), TIME, Long.toString((long)
                    reachedMillis)));
            unsaved = false;
        }
    }

    private void saveNowAndThen() throws IOException {
        if (Math.abs(clockMillis.getAsLong() - savedMillis) >= SAVE_MILLIS) {
            save();
        }
    }

    private long totalCost() {
        return Math.max(FILE_COST_BYTES, disk.storedBytes() + disk.storedFiles() * FILE_COST_BYTES);
    }

    private @Nullable StoredCopy next() {
        StoredCopy copy = firstAfterPlace();
        if (copy == null) {
            after = 0;
            last = store.catalog().highestChunk();
            copy = firstAfterPlace();
        }
        return copy;
    }

    private @Nullable StoredCopy firstAfterPlace() {
        if (disk.storedFiles() == 0) {
            return null;
        }
        for (StoredCopy copy : store.catalog().after(after)) {
            if (copy.chunk() > last) {
                break;
            }
            if (copy.disk() == disk) {
                return copy;
            }
        }
        return null;
    }

    private void verify(StoredCopy copy) throws FsException {
        throttle.step((int) FILE_COST_BYTES);
        // Only the leader knows where the torn tail of an open copy begins, and it seals them within minutes.
        if (copy.isSealed()) {
            try {
                verifier.verify(copy.chunk(), copy.sealedLength(), throttle);
                PageCache.evict(copy.path());
            } catch (FsException e) {
                if (e.code() != Code.CHUNK_DAMAGED && e.code() != Code.CHUNK_ABSENT) {
                    throw e;
                }
            }
        }
    }
}
