package io.varve.chunk.upkeep;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.varve.chunk.disk.Disk;
import io.varve.chunk.store.ChunkStore;
import io.varve.chunk.store.CopyChanges;
import io.varve.chunk.store.Draft;
import io.varve.chunk.store.LeaderSession;
import io.varve.chunk.store.OpenCopy;
import io.varve.chunk.store.StoredCopy;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.chunk.Ranges;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Damage;
import io.varve.protocol.wire.TrimCopy;
import java.io.IOException;
import java.util.Optional;

/** Frees dead space by writing a copy's live blocks, with the checksums that they came with, to a new file. */
public final class Trimmer {
    /** A rewrite must free this share of the file, so that a byte is not rewritten often. */
    private static final int LEAST_GAIN_DIVISOR = 10;

    private final ChunkStore store;
    private final CopyChanges changes;
    private final Verifier verifier;
    private final Meter reclaimedBytes;

    public Trimmer(ChunkStore store, CopyChanges changes, Verifier verifier, MetricRegistry metrics) {
        this.store = store;
        this.changes = changes;
        this.verifier = verifier;
        reclaimedBytes = metrics.meter("chunk.reclaimed_bytes");
    }

    /** Returns the new copy's damage, or nothing if the copy was left as it is. */
    public Optional<Damage> trim(LeaderSession session, TrimCopy order, Throttle throttle) throws FsException {
        long length = order.getLength();
        RangeSet<Long> live = TreeRangeSet.create();
        for (var range : order.getLiveList()) {
            if (range.getOffset() < 0 || range.getLength() < 0) {
                throw FsException.of(Code.EINVAL, "A live range of chunk %016x is out of bounds.", order.getChunk());
            }
            long from = Math.min(range.getOffset(), length);
            live.add(Range.closedOpen(from, from + Math.min(range.getLength(), length - from)));
        }
        changes.seal(session, order.getChunk(), length);
        return store.read(order.getChunk(), open -> {
            StoredCopy copy = open.copy();
            RangeSet<Long> kept = open.file().blocksHolding(live).subRangeSet(Range.closedOpen(0L, length));
            long keptBytes = open.file().fileBytesFor(kept);
            long gain = copy.fileBytes() - keptBytes;
            if (gain < Math.max(Checksums.BLOCK_BYTES, copy.fileBytes() / LEAST_GAIN_DIVISOR)
                    && copy.sealedLength() <= length
                    && !hasDeadDamage(open, kept, throttle)) {
                return Optional.empty();
            }
            try (Draft draft = new Draft(copy.chunk(), diskFor(copy, keptBytes), true)) {
                Damage damage = verifier.read(open, kept, throttle, draft::add);
                // A block that fails for the first time may have been misread, and a new file would make that final.
                if (damage.getFlawed() || copy.isNews(damage)) {
                    Verifier.requireSound(copy.chunk(), damage);
                }
                draft.markBad(Ranges.fromWire(damage.getBadList()));
                changes.install(session, draft, length, copy);
                reclaimedBytes.mark(Math.max(0, gain));
                return Optional.of(draft.damage());
            }
        });
    }

    private boolean hasDeadDamage(OpenCopy open, RangeSet<Long> kept, Throttle throttle) throws FsException {
        if (!open.copy().isDamaged()) {
            return false;
        }
        Damage known = open.copy().knownDamage();
        Damage damage =
                known != null ? known : verifier.scan(open, 0, open.file().length(), throttle);
        return !kept.enclosesAll(Ranges.fromWire(damage.getBadList()));
    }

    private Disk diskFor(StoredCopy copy, long bytes) throws IOException {
        copy.disk().measure();
        return copy.disk().freeBytesWithReserve() > bytes
                ? copy.disk()
                : store.disks().choose(bytes, copy.disk().tier());
    }
}
