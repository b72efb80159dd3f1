package io.varve.meta.namespace;

import com.google.common.primitives.Longs;
import io.varve.meta.store.Records;
import io.varve.meta.stored.Inode;
import io.varve.protocol.wire.ChangedRange;
import io.varve.protocol.wire.DifferencePage;
import io.varve.protocol.wire.Extent;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** Finds the ranges in which two states of a file differ. A chunk's bytes never change, so equal extents hold equal bytes. */
final class RangeDifference {
    private static final int EXTENTS_PER_PAGE = 2048;

    private RangeDifference() {}

    /** Ranges past the end of the later state are left out. */
    static void fill(
            DifferencePage.Builder page, Records oldPages, Inode old, Records newPages, Inode young, long from) {
        long size = young.getSize();
        Deque<Extent> olds =
                new ArrayDeque<>(ExtentMap.within(oldPages, old.getContent(), from, size, EXTENTS_PER_PAGE));
        Deque<Extent> news =
                new ArrayDeque<>(ExtentMap.within(newPages, young.getContent(), from, size, EXTENTS_PER_PAGE));
        long end = Math.min(knownUpTo(olds, size), knownUpTo(news, size));
        for (long at = from; at < end; ) {
            Extent was = covering(olds, at);
            Extent is = covering(news, at);
            long next = Longs.min(end, nextEdge(olds, at), nextEdge(news, at));
            if (is == null ? was != null : was == null || !holdSameBytes(was, is)) {
                add(page, at, next, is == null);
            }
            at = next;
        }
        if (end < size) {
            page.getNextBuilder().setOffset(end);
        }
    }

    private static long knownUpTo(Deque<Extent> extents, long size) {
        return extents.size() < EXTENTS_PER_PAGE ? size : ExtentMap.end(extents.getLast());
    }

    /** Drops the extent that ends at the offset. */
    private static @Nullable Extent covering(Deque<Extent> extents, long offset) {
        if (!extents.isEmpty() && ExtentMap.end(extents.element()) <= offset) {
            extents.remove();
        }
        return extents.isEmpty() || extents.element().getFileOffset() > offset ? null : extents.element();
    }

    private static long nextEdge(Deque<Extent> extents, long offset) {
        Extent first = extents.peek();
        return first == null
                ? Long.MAX_VALUE
                : first.getFileOffset() > offset ? first.getFileOffset() : ExtentMap.end(first);
    }

    private static boolean holdSameBytes(Extent one, Extent other) {
        return one.getChunk() == other.getChunk()
                && one.getChunkOffset() - one.getFileOffset() == other.getChunkOffset() - other.getFileOffset();
    }

    private static void add(DifferencePage.Builder page, long start, long end, boolean hole) {
        ChangedRange.Builder last =
                page.getRangesCount() == 0 ? null : page.getRangesBuilder(page.getRangesCount() - 1);
        if (last != null && last.getEnd() == start && last.getHole() == hole) {
            last.setEnd(end);
        } else {
            page.addRangesBuilder().setStart(start).setEnd(end).setHole(hole);
        }
    }
}
