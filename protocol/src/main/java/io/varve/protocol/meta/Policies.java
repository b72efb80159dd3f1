package io.varve.protocol.meta;

import com.google.common.base.Ascii;
import io.varve.protocol.chunk.Tiers;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Policy;
import io.varve.protocol.wire.Tier;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** What a storage policy means, and how people write one. */
public final class Policies {
    public static final Policy NONE = Policy.getDefaultInstance();

    private static final int LEAST_DATA_PARTS = 2;
    private static final int MOST_DATA_PARTS = 12;
    private static final int MOST_PARITY_PARTS = 4;
    private static final long LONGEST_AFTER_SECONDS = Duration.ofDays(3650).toSeconds();

    private Policies() {}

    public static boolean isCoded(Policy policy) {
        return policy.getDataParts() != 0;
    }

    /** Whether it asks for anything but plain copies. */
    public static boolean converts(Policy policy) {
        return isCoded(policy) || policy.getCompression() != Policy.Compression.NONE;
    }

    /** The copies of a file whose own number is given. */
    public static int copies(Policy policy, int own) {
        return policy.getCopies() != 0 ? policy.getCopies() : own;
    }

    /** How many servers such a file can lose. */
    public static int lossesBorne(Policy policy, int ownCopies) {
        return isCoded(policy) ? policy.getParityParts() : copies(policy, ownCopies) - 1;
    }

    /** Data only ever moves down with age: from ssd to disk, or from disk to archive. */
    public static Tier tierWhileYoung(Policy policy) {
        return policy.getAfterSeconds() != 0 && policy.getTier() == Tier.ARCHIVE ? Tier.DISK : policy.getTier();
    }

    public static Tier tierWhenOld(Policy policy) {
        return policy.getAfterSeconds() != 0 && policy.getTier() == Tier.SSD ? Tier.DISK : policy.getTier();
    }

    public static void requireValid(Policy policy) throws FsException {
        if (Integer.compareUnsigned(policy.getCopies(), Limits.REPLICATION) > 0) {
            throw FsException.of(Code.EINVAL, "A file has from 1 to %d copies.", Limits.REPLICATION);
        }
        if (policy.getDataParts() != 0 || policy.getParityParts() != 0) {
            requireLayout(policy.getDataParts(), policy.getParityParts());
        }
        if (policy.getTier() == Tier.UNRECOGNIZED || policy.getCompression() == Policy.Compression.UNRECOGNIZED) {
            throw FsException.of(Code.EOPNOTSUPP, "The policy needs a newer release of Varve on the meta servers.");
        }
        if (Long.compareUnsigned(policy.getAfterSeconds(), LONGEST_AFTER_SECONDS) > 0) {
            throw FsException.of(Code.EINVAL, "A policy waits at most ten years.");
        }
    }

    public static void requireLayout(int dataParts, int parityParts) throws FsException {
        if (dataParts < LEAST_DATA_PARTS
                || dataParts > MOST_DATA_PARTS
                || parityParts < 1
                || parityParts > MOST_PARITY_PARTS) {
            throw FsException.of(
                    Code.EINVAL,
                    "Erasure coding takes %d to %d parts of data and 1 to %d of parity, not %d+%d.",
                    LEAST_DATA_PARTS,
                    MOST_DATA_PARTS,
                    MOST_PARITY_PARTS,
                    dataParts,
                    parityParts);
        }
    }

    /** The options of {@code varve policy set} that give this policy. */
    public static String options(Policy policy) {
        List<String> options = new ArrayList<>();
        if (policy.getCopies() != 0) {
            options.add("--copies " + policy.getCopies());
        }
        if (isCoded(policy)) {
            options.add("--erasure " + policy.getDataParts() + "+" + policy.getParityParts());
        }
        if (policy.getCompression() != Policy.Compression.NONE) {
            options.add(
                    "--compress " + Ascii.toLowerCase(policy.getCompression().name()));
        }
        if (policy.getTier() != Tier.DISK || options.isEmpty()) {
            options.add("--tier " + Tiers.label(policy.getTier()));
        }
        if (policy.getAfterSeconds() != 0) {
            options.add("--after " + Units.describe(Duration.ofSeconds(policy.getAfterSeconds())));
        }
        return String.join(" ", options);
    }
}
