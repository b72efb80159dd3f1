package net.openhft.chronicle.hash;

import net.openhft.chronicle.bytes.BytesStore;
import org.jspecify.annotations.Nullable;

/**
 * A map's few counters. Unless it finds a class of this name, Chronicle Map writes one at each start and runs javac on it,
 * which takes seconds. Varve's maps are in no file and no other process, so plain fields will do.
 */
public final class VanillaGlobalMutableState$$Native implements VanillaGlobalMutableState {
    /** What Chronicle Map sets aside for them, and counts on in laying out a map. */
    private static final long BYTES = 25;

    private @Nullable BytesStore<?, ?> store;
    private long offset;
    private int allocatedExtraTierBulks;
    private long firstFreeTierIndex;
    private long extraTiersInUse;
    private long segmentHeadersOffset;
    private long dataStoreSize;

    @Override
    @SuppressWarnings("rawtypes") // The interface's own signature.
    public void bytesStore(BytesStore bytes, long start, long length) {
        store = bytes;
        offset = start;
    }

    @Override
    public @Nullable BytesStore<?, ?> bytesStore() {
        return store;
    }

    @Override
    public long offset() {
        return offset;
    }

    @Override
    public long maxSize() {
        return BYTES;
    }

    @Override
    public int getAllocatedExtraTierBulks() {
        return allocatedExtraTierBulks;
    }

    @Override
    public void setAllocatedExtraTierBulks(int bulks) {
        allocatedExtraTierBulks = bulks;
    }

    @Override
    public long getFirstFreeTierIndex() {
        return firstFreeTierIndex;
    }

    @Override
    public void setFirstFreeTierIndex(long index) {
        firstFreeTierIndex = index;
    }

    @Override
    public long getExtraTiersInUse() {
        return extraTiersInUse;
    }

    @Override
    public void setExtraTiersInUse(long tiers) {
        extraTiersInUse = tiers;
    }

    @Override
    public long getSegmentHeadersOffset() {
        return segmentHeadersOffset;
    }

    @Override
    public void setSegmentHeadersOffset(long start) {
        segmentHeadersOffset = start;
    }

    @Override
    public long getDataStoreSize() {
        return dataStoreSize;
    }

    @Override
    public void setDataStoreSize(long bytes) {
        dataStoreSize = bytes;
    }

    @Override
    public long addDataStoreSize(long bytes) {
        dataStoreSize += bytes;
        return dataStoreSize;
    }
}
