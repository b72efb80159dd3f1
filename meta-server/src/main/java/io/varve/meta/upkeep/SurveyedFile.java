package io.varve.meta.upkeep;

import io.varve.meta.namespace.InheritedPolicies;
import io.varve.meta.namespace.Usage;
import io.varve.meta.stored.Inode;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Policy;
import java.util.List;
import java.util.concurrent.TimeUnit;

/**
 * A file, or an old version of one, and the policies that hold for it.
 *
 * @param policies none if its bytes are to stay as they are
 */
record SurveyedFile(long id, Inode inode, List<Policy> policies) {
    /** What its converted bytes take is recorded to within a hundredth. */
    private static final int TOLERANCE_DIVISOR = 100;

    /** Whether its record differs from what has been found. */
    boolean isOutOfDate(long convertedBytes, long storedBytes) {
        return inode.getReplication() != wantedCopies()
                || inode.getConvertedBytes() != convertedBytes
                || Math.abs(inode.getConvertedStoredBytes() - storedBytes) > storedBytes / TOLERANCE_DIVISOR / 2;
    }

    /** The replication that its policies ask for. */
    int wantedCopies() {
        return policies.stream()
                .mapToInt(policy -> Policies.copies(policy, InheritedPolicies.ownCopies(inode)))
                .max()
                .orElse(inode.getReplication());
    }

    /** By how much it would grow on the disks by following its policies. Compression is taken to pay as it has so far. */
    long growth(Forms forms) {
        int copies = wantedCopies();
        return policies.stream()
                .map(policy -> forms.of(policy, copies, policy.getTier()))
                .max(Forms.SAFETY)
                .map(form -> {
                    double expansion =
                            Policies.isCoded(form) ? 1 + (double) form.getParityParts() / form.getDataParts() : copies;
                    long converted = inode.getConvertedBytes();
                    long convertedAfter = form.getCompression() == Policy.Compression.NONE
                            ? (long) (converted * expansion)
                            : inode.getConvertedStoredBytes() * copies / Math.max(1, inode.getReplication());
                    long growth = (long) ((inode.getAllocated() - converted) * expansion)
                            + convertedAfter
                            - Usage.consumed(inode);
                    return growth > inode.getConvertedStoredBytes() / TOLERANCE_DIVISOR ? growth : 0;
                })
                .orElse(0L);
    }

    /** The form that it asks of its bytes in a chunk, at a time. What has been converted is never too young. */
    Policy formIn(SurveyedChunk chunk, long nowSeconds, Forms forms) {
        int copies = inode.getReplication() != 0 ? inode.getReplication() : chunk.replication;
        Policy safest = null;
        for (Policy policy : policies) {
            safest = Forms.safer(
                    safest,
                    nowSeconds < dueSeconds(chunk, policy)
                            ? forms.plain(copies, Policies.tierWhileYoung(policy))
                            : forms.of(policy, copies, Policies.tierWhenOld(policy)));
        }
        return safest != null ? safest : chunk.isConverted() ? chunk.form : forms.plain(copies, chunk.form.getTier());
    }

    /** When next one of its policies finds its bytes in the chunk old enough, or the greatest long. */
    long nextDueSeconds(SurveyedChunk chunk, long nowSeconds) {
        long next = Long.MAX_VALUE;
        for (Policy policy : policies) {
            long due = dueSeconds(chunk, policy);
            next = due > nowSeconds ? Math.min(next, due) : next;
        }
        return next;
    }

    private long dueSeconds(SurveyedChunk chunk, Policy policy) {
        if (policy.getAfterSeconds() == 0 || chunk.isConverted()) {
            return Long.MIN_VALUE;
        }
        long written = chunk.writtenSeconds != 0
                ? chunk.writtenSeconds
                : TimeUnit.NANOSECONDS.toSeconds(inode.getMtimeNanos());
        return written + policy.getAfterSeconds();
    }
}
