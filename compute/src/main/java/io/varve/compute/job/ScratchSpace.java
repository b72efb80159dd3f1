package io.varve.compute.job;

import io.varve.protocol.config.Units;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;

/** Keeps tasks from filling a disk, which servers may share with them. */
public final class ScratchSpace {
    /** How much may be written between two checks. */
    public static final long CHECK_EVERY_BYTES = 4 << 20;

    private static final long LARGEST_RESERVE_BYTES = 2L << 30;
    private static final int RESERVE_DIVISOR = 10;

    private ScratchSpace() {}

    /** Fails if the disk is down to its reserve. It throws a plain IOException, as a disk that is really full would. */
    public static void require(Path onDisk) throws IOException {
        File place = onDisk.toFile();
        long reserve = Math.min(LARGEST_RESERVE_BYTES, place.getTotalSpace() / RESERVE_DIVISOR);
        if (place.getUsableSpace() < reserve) {
            throw new IOException("The disk for tasks' files is down to the %s that is kept for the servers."
                    .formatted(Units.describe(reserve)));
        }
    }
}
