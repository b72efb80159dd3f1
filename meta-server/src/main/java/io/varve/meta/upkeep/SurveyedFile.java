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
 * @param wantedCopies the replication that they ask for
 */
record SurveyedFile(long id, Inode inode, List<Policy> policies, int wantedCopies) {
    /** What its converted bytes take is recorded to within so small a share. */
    private static final int TOLERANCE_DIVISOR = 200;

    static SurveyedFile of(long id, Inode inode, List<Policy> policies) {
        int copies = policies.isEmpty() ? inode.getReplication() : 0;
        for (Policy policy : policies) {
            copies = Math.max(copies, Policies.copies(policy, InheritedPolicies.ownCopies(inode)));
        }
        return new SurveyedFile(id, inode, policies, copies);
    }

    /** Whether its record differs from what has been found. */
    boolean isOutOfDate(long convertedBytes, long storedBytes) {
        return inode.getReplication() != wantedCopies
                || inode.getConvertedBytes() != convertedBytes
                || Math.abs(inode.getConvertedStoredBytes() - storedBytes) > storedBytes / TOLERANCE_DIVISOR;
    }

    long growthTo(long storedBytes) {
        long growth = storedBytes - Usage.consumed(inode);
        return growth > 2 * inode.getConvertedStoredBytes() / TOLERANCE_DIVISOR ? growth : 0;
    }

    /** The most that the disks would hold for each of its bytes in the chunk, on the way to following its policies.
     * Compression is taken to pay only as it has so far. */
    double wantedExpansionIn(SurveyedChunk chunk, Forms forms) {
        Policy form = policies.stream()
                .map(policy -> forms.of(policy, wantedCopies, policy.getTier()))
                .max(Forms.SAFETY)
                .orElse(chunk.form);
        if (!chunk.isConverted()) {
            return Math.max(Forms.overhead(form), wantedCopies > inode.getReplication() ? wantedCopies : 0);
        }
        boolean keepsCompression = form.getCompression() == chunk.form.getCompression();
        return Forms.overhead(form) * (keepsCompression ? chunk.expansion / Forms.overhead(chunk.form) : 1);
    }

    /** The form that it asks of its bytes in a chunk, at a time. What has been converted is never too young. */
    Policy formIn(SurveyedChunk chunk, long nowSeconds, Forms forms) {
        // Its record may be behind its policies, as an old version's stays. Copies that they want are not made before
        // the record says so, which is what charges them to the quotas; but none is dropped.
        int copies = inode.getReplication() == 0
                ? chunk.replication
                : Math.max(inode.getReplication(), Math.min(wantedCopies, chunk.replication));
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
