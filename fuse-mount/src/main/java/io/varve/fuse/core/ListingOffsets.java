package io.varve.fuse.core;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import org.jspecify.annotations.Nullable;

/**
 * The names behind the offsets that a mount's listings have lately given out. An NFS server opens a directory anew for
 * each part of a listing, and counting up to the offset would skip or repeat entries if others had come or gone. An
 * offset is a count of entries under a hash of the last one's name, so that listings which count differently do not mix.
 */
final class ListingOffsets {
    private static final int KEPT = 65_536;

    private final Cache<Key, ByteString> names =
            CacheBuilder.newBuilder().maximumSize(KEPT).build();

    private record Key(long directory, long offset) {}

    static long offset(long count, ByteString last) {
        long hash = Hashing.murmur3_32_fixed().hashBytes(last.toByteArray()).asInt() & Integer.MAX_VALUE;
        return hash << Integer.SIZE | count;
    }

    static long count(long offset) {
        return Integer.toUnsignedLong((int) offset);
    }

    void remember(long directory, long offset, ByteString last) {
        names.put(new Key(directory, offset), last);
    }

    @Nullable
    ByteString last(long directory, long offset) {
        return names.getIfPresent(new Key(directory, offset));
    }
}
