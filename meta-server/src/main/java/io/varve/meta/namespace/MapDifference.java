package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.store.PagedMap;
import io.varve.meta.store.Records;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A page of the keys whose values differ between two states of one {@link PagedMap}. It reads only the pages that have
 * changed.
 *
 * @param next the key to go on from, or null at the end
 */
record MapDifference(List<Change> changes, @Nullable ByteString next) {
    private static final int ENTRIES_PER_PAGE = 512;

    /** An entry is null where the key is absent. */
    record Change(ByteString key, PagedMap.@Nullable Entry old, PagedMap.@Nullable Entry young) {}

    static boolean differ(ComparedTree before, ByteString oldRoot, ComparedTree after, ByteString newRoot) {
        for (ByteString from = ByteString.EMPTY; from != null; ) {
            MapDifference page = of(before.pagesNotIn(after), oldRoot, after.pagesNotIn(before), newRoot, from);
            if (!page.changes().isEmpty()) {
                return true;
            }
            from = page.next();
        }
        return false;
    }

    static MapDifference of(
            Records oldPages, ByteString oldRoot, Records newPages, ByteString newRoot, ByteString from) {
        Deque<PagedMap.Entry> olds = read(oldPages, oldRoot, from);
        Deque<PagedMap.Entry> news = read(newPages, newRoot, from);
        List<Change> changes = new ArrayList<>();
        // Neither side has read more than one entry past the page, so neither can run out unnoticed.
        for (int taken = 0; !olds.isEmpty() || !news.isEmpty(); taken++) {
            int order = olds.isEmpty()
                    ? 1
                    : news.isEmpty()
                            ? -1
                            : Arrays.compareUnsigned(
                                    olds.element().key(), news.element().key());
            ByteString key =
                    ByteString.copyFrom((order <= 0 ? olds : news).element().key());
            if (taken == ENTRIES_PER_PAGE) {
                return new MapDifference(changes, key);
            }
            PagedMap.Entry old = order <= 0 ? olds.remove() : null;
            PagedMap.Entry young = order >= 0 ? news.remove() : null;
            if (old == null || young == null || !Arrays.equals(old.value(), young.value())) {
                changes.add(new Change(key, old, young));
            }
        }
        return new MapDifference(changes, null);
    }

    private static Deque<PagedMap.Entry> read(Records pages, ByteString root, ByteString from) {
        Deque<PagedMap.Entry> entries = new ArrayDeque<>();
        PagedMap.scan(
                pages, root, from.toByteArray(), entry -> entries.add(entry) && entries.size() <= ENTRIES_PER_PAGE);
        return entries;
    }
}
