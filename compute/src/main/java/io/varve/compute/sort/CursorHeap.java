package io.varve.compute.sort;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * A min-heap of cursors over sorted records. Advancing the top cursor costs one sift, where PriorityQueue's poll and
 * add cost two.
 */
public final class CursorHeap<C extends CursorHeap.Cursor<C>> {
    private final List<C> heap = new ArrayList<>();

    /** A cursor starts before its first record. */
    public interface Cursor<C> {
        /** False at the end. */
        boolean advance() throws IOException;

        boolean isBefore(C other) throws IOException;
    }

    public CursorHeap(List<C> cursors) throws IOException {
        for (C cursor : cursors) {
            if (cursor.advance()) {
                heap.add(cursor);
            }
        }
        for (int i = heap.size() / 2 - 1; i >= 0; i--) {
            sink(i, heap.get(i));
        }
    }

    public boolean isEmpty() {
        return heap.isEmpty();
    }

    public C top() {
        return heap.get(0);
    }

    /** Moves past the least record. */
    public void step() throws IOException {
        C moving = top().advance() ? top() : heap.remove(heap.size() - 1);
        if (!heap.isEmpty()) {
            sink(0, moving);
        }
    }

    private void sink(int from, C moving) throws IOException {
        int at = from;
        for (int child = 2 * at + 1; child < heap.size(); child = 2 * at + 1) {
            if (child + 1 < heap.size() && heap.get(child + 1).isBefore(heap.get(child))) {
                child++;
            }
            if (!heap.get(child).isBefore(moving)) {
                break;
            }
            heap.set(at, heap.get(child));
            at = child;
        }
        heap.set(at, moving);
    }
}
