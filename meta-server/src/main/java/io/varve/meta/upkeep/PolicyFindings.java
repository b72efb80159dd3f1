package io.varve.meta.upkeep;

import io.varve.meta.stored.Conform;
import io.varve.protocol.wire.PolicyProgress;
import io.varve.protocol.wire.Tier;
import java.util.List;
import java.util.Map;

/**
 * What a survey found must be done for files to be stored as their policies say, and how far they are from it.
 *
 * @param replicate chunks by the number of copies that they should have and do not
 * @param retier chunks by the tier that they should be on and are not meant for yet
 * @param progress by directory, for all below it; absent where there is nothing to report
 * @param nextDueSeconds when data that is too young for its policy next comes of age, or the greatest long
 * @param partial there is more to do than one survey hands over
 */
public record PolicyFindings(
        long replicationRaises,
        List<Conform.File> conform,
        Map<Integer, List<Long>> replicate,
        Map<Tier, List<Long>> retier,
        List<RepackPlanner.Plan> repack,
        List<WantedForm> convert,
        Map<Long, PolicyProgress> progress,
        LiveBytes live,
        long nextDueSeconds,
        boolean partial) {
    /**
     * The bytes that some extent covers.
     *
     * @param logical the live bytes of all chunks, each counted once
     * @param stored what those and the kept ones take on the disks, dead space aside
     * @param keptForBackups the bytes that no extent covers any more, and a backup names
     */
    public record LiveBytes(long logical, long stored, long keptForBackups) {}
}
