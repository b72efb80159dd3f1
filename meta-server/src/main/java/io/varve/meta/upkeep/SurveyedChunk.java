package io.varve.meta.upkeep;

import io.varve.meta.state.Conversions;
import io.varve.meta.stored.Chunk;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Policy;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What a survey knows of a chunk that is not a part: how it is stored, which of its bytes live, and what their files ask. */
final class SurveyedChunk {
    final long id;
    final int replication;
    final boolean open;
    final long writtenSeconds;
    final Policy form;
    /** What the disks hold for each live byte. */
    final double expansion;

    final LiveRanges live = new LiveRanges();
    /** Of present files. */
    int extents;
    /** The highest replication among its files. */
    int mostCopies;
    /** Some extent could be moved out of it, unless it turns out to be shared. */
    boolean hasLooseExtents;
    /** The safest form that is asked of an extent which cannot. */
    @Nullable
    Policy fixedForm;

    /** Its files are about to ask for something else, or to leave it, so converting it now would be wasted. */
    boolean awaitsFiles;

    boolean dueForConversion;
    /** Copies of it or of its parts are still to be made, dropped or moved. */
    boolean settling;

    boolean spilled;

    private @Nullable Policy wanted;
    private boolean mixed;

    SurveyedChunk(long id, Chunk record, Forms forms) {
        this.id = id;
        replication = record.getReplication();
        open = record.hasOwner();
        writtenSeconds = record.getWrittenSeconds();
        form = forms.of(record.getConversion().getPolicy(), replication, record.getTier());
        expansion = isConverted()
                ? (double) Conversions.storedBytes(record)
                        / record.getConversion().getLiveBytes()
                : replication;
    }

    /** It is coded or compressed. */
    boolean isConverted() {
        return Policies.converts(form);
    }

    void add(Extent extent, Policy asked, int copies) {
        live.add(extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength());
        mixed |= wanted != null && !wanted.equals(asked);
        wanted = Forms.safer(wanted, asked);
        mostCopies = Math.max(mostCopies, copies);
    }

    /** For a backup, once the files have been added. Such bytes ask for nothing, and are stored as the rest is. */
    void keep(Extent extent) {
        live.add(extent.getChunkOffset(), extent.getChunkOffset() + extent.getLength());
        wanted = wanted == null ? form : wanted;
    }

    boolean isLive() {
        return wanted != null;
    }

    /** Its files ask for different forms. */
    boolean isMixed() {
        return mixed;
    }

    /** The safest form that any of its files asks for. */
    Policy wanted() {
        return Objects.requireNonNull(wanted);
    }

    /** The copies that it should have now. While it waits to be converted it loses none. */
    int wantedCopies() {
        if (Policies.isCoded(form)) {
            return replication;
        }
        return Policies.isCoded(wanted()) ? Math.max(replication, mostCopies) : wanted().getCopies();
    }

    /** A conversion puts the parts on their tier, so the copies that it replaces stay where they are. */
    boolean needsAnotherTier() {
        return !awaitsFiles && !dueForConversion && wanted().getTier() != form.getTier();
    }

    boolean isChanging() {
        return awaitsFiles || dueForConversion || settling || wantedCopies() != replication || needsAnotherTier();
    }
}
