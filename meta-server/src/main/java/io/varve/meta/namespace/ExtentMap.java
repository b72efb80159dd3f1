package io.varve.meta.namespace;

import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Pages;
import io.varve.meta.store.Records;
import io.varve.meta.stored.Inode;
import io.varve.protocol.wire.Extent;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** A file's extents, keyed by where they end, so that a scan from an offset starts with the one that covers it. */
public final class ExtentMap {
    private static final int MAX_VALUE_BYTES = 28;

    private ExtentMap() {}

    /** Visits, whole and in order, the extents that end after the offset, while the visitor returns true. */
    public static void scan(Records pages, ByteString root, long offset, Predicate<Extent> visitor) {
        PagedMap.scan(pages, root, Longs.toByteArray(offset + 1), entry -> visitor.test(decode(entry)));
    }

    /** Up to a limit of the extents in [start, end), cut to that range. */
    public static List<Extent> within(Records pages, ByteString root, long start, long end, int limit) {
        List<Extent> found = new ArrayList<>();
        if (start < end) {
            scan(
                    pages,
                    root,
                    start,
                    extent ->
                            extent.getFileOffset() < end && found.add(cut(extent, start, end)) && found.size() < limit);
        }
        return found;
    }

    /**
     * Makes [start, end) hold these extents, which are in order and within it, and holes around them. Returns how many
     * bytes it held before.
     */
    public static long replace(Pages pages, Inode.Builder file, long start, long end, List<Extent> extents) {
        // The neighbours are rewritten too: they may be cut, or merge with what is new.
        List<Extent> before = new ArrayList<>();
        List<Extent> after = new ArrayList<>();
        long[] replaced = {0};
        scan(pages, file.getContent(), start - 1, old -> {
            if (old.getFileOffset() > end) {
                return false;
            }
            if (old.getFileOffset() < start) {
                before.add(cut(old, 0, start));
            }
            if (end(old) > end) {
                after.add(cut(old, end, Long.MAX_VALUE));
            }
            replaced[0] += Math.max(0, Math.min(end, end(old)) - Math.max(start, old.getFileOffset()));
            return true;
        });
        long lastKey = after.isEmpty() ? end : end(after.get(0));
        List<Extent> merged =
                merge(Stream.of(before, extents, after).flatMap(List::stream).toList());
        file.setContent(PagedMap.splice(
                pages,
                file.getContent(),
                Longs.toByteArray(start),
                Longs.toByteArray(lastKey + 1),
                merged.stream().map(ExtentMap::encode).toList()));
        file.setAllocated(file.getAllocated()
                - replaced[0]
                + extents.stream().mapToLong(Extent::getLength).sum());
        return replaced[0];
    }

    /** Joins each extent to the one before it, where it carries on from that in both the file and the chunk. */
    static List<Extent> merge(List<Extent> extents) {
        List<Extent> merged = new ArrayList<>();
        for (Extent next : extents) {
            Extent last = merged.isEmpty() ? null : merged.get(merged.size() - 1);
            if (last != null
                    && end(last) == next.getFileOffset()
                    && last.getChunk() == next.getChunk()
                    && last.getChunkOffset() + last.getLength() == next.getChunkOffset()) {
                merged.set(
                        merged.size() - 1,
                        last.toBuilder()
                                .setLength(last.getLength() + next.getLength())
                                .build());
            } else {
                merged.add(next);
            }
        }
        return merged;
    }

    public static long end(Extent extent) {
        return extent.getFileOffset() + extent.getLength();
    }

    static Extent shifted(Extent extent, long bytes) {
        return extent.toBuilder().setFileOffset(extent.getFileOffset() + bytes).build();
    }

    private static Extent cut(Extent extent, long start, long end) {
        long first = Math.max(start, extent.getFileOffset());
        return extent.toBuilder()
                .setFileOffset(first)
                .setLength(Math.min(end, end(extent)) - first)
                .setChunkOffset(extent.getChunkOffset() + first - extent.getFileOffset())
                .build();
    }

    private static PagedMap.Entry encode(Extent extent) {
        byte[] value = new byte[MAX_VALUE_BYTES];
        CodedOutputStream out = CodedOutputStream.newInstance(value);
        try {
            out.writeUInt64NoTag(extent.getLength());
            out.writeFixed64NoTag(extent.getChunk());
            out.writeUInt64NoTag(extent.getChunkOffset());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new PagedMap.Entry(Longs.toByteArray(end(extent)), Arrays.copyOf(value, out.getTotalBytesWritten()));
    }

    private static Extent decode(PagedMap.Entry entry) {
        CodedInputStream in = CodedInputStream.newInstance(entry.value());
        try {
            long length = in.readUInt64();
            return Extent.newBuilder()
                    .setFileOffset(Longs.fromByteArray(entry.key()) - length)
                    .setLength(length)
                    .setChunk(in.readFixed64())
                    .setChunkOffset(in.readUInt64())
                    .build();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
