package io.varve.meta.store;

import java.util.function.BiConsumer;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** A map of limited size, which holds those of a {@link Table}'s keys whose hashes start with the same bits. */
public interface Shard {
    /** Chronicle Maps. Making one takes milliseconds, too long for the simulation, which has maps on the heap. */
    Factory OFF_HEAP = ChronicleShard::new;

    @FunctionalInterface
    interface Factory {
        Shard create(int depth, int typicalValueBytes);
    }

    /** How many bits its keys' hashes share. */
    int depth();

    byte @Nullable [] get(long key);

    /** False if there is no room. The shard must then be split, and what it holds for this key disregarded. */
    boolean put(long key, byte[] value);

    void remove(long key);

    int size();

    void forEach(BiConsumer<Long, byte[]> action);

    void forEachKey(LongConsumer action);

    void close();
}
