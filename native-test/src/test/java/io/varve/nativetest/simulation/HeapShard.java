package io.varve.nativetest.simulation;

import io.varve.meta.store.Shard;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.LongConsumer;

/** In place of a Chronicle Map. It holds few records, so that tables split as large ones do. */
record HeapShard(int depth, Map<Long, byte[]> records) implements Shard {
    static final Shard.Factory FACTORY = (depth, typicalValueBytes) -> new HeapShard(depth, new HashMap<>());

    private static final int MAX_RECORDS = 64;

    @Override
    public byte[] get(long key) {
        return records.get(key);
    }

    @Override
    public boolean put(long key, byte[] value) {
        records.put(key, value);
        return records.size() <= MAX_RECORDS;
    }

    @Override
    public void remove(long key) {
        records.remove(key);
    }

    @Override
    public int size() {
        return records.size();
    }

    @Override
    public void forEach(BiConsumer<Long, byte[]> action) {
        records.forEach(action);
    }

    @Override
    public void forEachKey(LongConsumer action) {
        records.keySet().forEach(action::accept);
    }

    @Override
    public void close() {}
}
