package io.varve.meta.server;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps part of the meta server's disk back, and gives it up when the disk fills, so that deleting can still be logged. */
final class SpaceReserve {
    private static final Logger LOG = LoggerFactory.getLogger(SpaceReserve.class);
    private static final int RESERVE_BYTES = 24 << 20;
    private static final long LOW_SPACE_BYTES = 16 << 20;

    private final Path folder;
    private final FileStore store;
    private volatile boolean lowOnSpace;

    SpaceReserve(Path folder) throws IOException {
        store = Files.getFileStore(folder);
        this.folder = folder;
    }

    boolean isLowOnSpace() {
        return lowOnSpace;
    }

    /** Writes that would grow the metadata are refused while the next checkpoint would barely fit. */
    void watch(long checkpointBytes) {
        Path reserve = folder.resolve("ballast");
        try {
            long spare = store.getUsableSpace() - checkpointBytes;
            if (spare < LOW_SPACE_BYTES) {
                lowOnSpace = true;
                Files.deleteIfExists(reserve);
            } else if (Files.exists(reserve)) {
                lowOnSpace = false;
            } else if (spare > 2 * LOW_SPACE_BYTES + RESERVE_BYTES) {
                try (OutputStream out = Files.newOutputStream(reserve)) {
                    byte[] block = new byte[1 << 20];
                    // Not zeros, which some file systems do not store.
                    ThreadLocalRandom.current().nextBytes(block);
                    for (int written = 0; written < RESERVE_BYTES; written += block.length) {
                        out.write(block);
                    }
                }
                lowOnSpace = false;
            } else {
                lowOnSpace = true;
            }
        } catch (IOException e) {
            LOG.warn("Could not set space aside in {}: {}", folder, e.toString());
        }
    }
}
