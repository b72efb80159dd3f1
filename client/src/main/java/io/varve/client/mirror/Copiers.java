package io.varve.client.mirror;

import io.varve.protocol.error.FsException;
import java.util.List;

/** Other processes that can each copy a share of a large round. */
public interface Copiers {
    Copiers NONE = new Copiers() {
        @Override
        public List<String> available(long bytes) {
            return List.of();
        }

        @Override
        public void copy(String copier, long round, int share, long bandwidth, MirrorMeter meter) {
            throw new IllegalStateException("There is no copier.");
        }
    };

    /** Those that are worth using for a round of so many bytes. */
    List<String> available(long bytes) throws FsException;

    /** Has it run {@link Shipment#copyShare}. After a failure it may still be writing. */
    void copy(String copier, long round, int share, long bandwidth, MirrorMeter meter) throws FsException;
}
