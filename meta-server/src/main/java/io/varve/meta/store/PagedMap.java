package io.varve.meta.store;

import com.google.common.primitives.Longs;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * An ordered map of byte strings: a B+ tree whose root is kept by its owner, in an inode for instance. A map of a few
 * entries is nothing but that root. Changes return the new root, which the owner must store.
 */
public final class PagedMap {
    private static final int ROOT_BYTES = 128;
    private static final int PAGE_BYTES = 2048;

    @SuppressWarnings("ArrayRecordComponent") // Entries are never compared as a whole.
    public record Entry(byte[] key, byte[] value) {}

    private PagedMap() {}

    public static byte @Nullable [] get(Records pages, ByteString root, byte[] key) {
        ByteString page = root;
        while (Page.isBranch(page)) {
            page = stored(pages, Longs.fromByteArray(Objects.requireNonNull(Page.search(page, key))));
        }
        return Page.search(page, key);
    }

    /** Visits the entries in order from the key on, while the visitor returns true. Returns whether it always did. */
    public static boolean scan(Records pages, ByteString root, byte[] from, Predicate<Entry> visitor) {
        return scan(pages, Page.decode(root), from, visitor);
    }

    public static ByteString put(Pages pages, ByteString root, byte[] key, byte[] value) {
        return splice(pages, root, key, successor(key), List.of(new Entry(key, value)));
    }

    public static ByteString remove(Pages pages, ByteString root, byte[] key) {
        return splice(pages, root, key, successor(key), List.of());
    }

    /** Replaces the entries with keys in [from, to) by the given ones, which are in order and in that range. */
    public static ByteString splice(Pages pages, ByteString root, byte[] from, byte[] to, List<Entry> entries) {
        Page top = Page.decode(root);
        splice(pages, top, from, to, entries);
        while (!top.leaf() && top.entries().size() == 1) {
            Page only = read(pages, top.child(0));
            if (only.bytes() > ROOT_BYTES) {
                break;
            }
            pages.remove(top.child(0));
            top = only;
        }
        while (top.bytes() > ROOT_BYTES) {
            top = new Page(false, write(pages, pages.newPageNumber(), new byte[0], top, false));
        }
        return top.encode();
    }

    /** Frees all of a map's pages. */
    public static void destroy(Pages pages, ByteString root) {
        destroyBelow(pages, Page.decode(root));
    }

    /** The least key that is above this one. */
    public static byte[] successor(byte[] key) {
        return Arrays.copyOf(key, key.length + 1);
    }

    private static boolean scan(Records pages, Page page, byte[] from, Predicate<Entry> visitor) {
        for (int i = page.leaf() ? page.ceiling(from) : page.childFor(from);
                i < page.entries().size();
                i++) {
            if (!(page.leaf()
                    ? visitor.test(page.entries().get(i))
                    : scan(pages, read(pages, page.child(i)), from, visitor))) {
                return false;
            }
        }
        return true;
    }

    /** Changes the page in memory, and those below it in the store. Returns whether the change was at its very end. */
    private static boolean splice(Pages pages, Page page, byte[] from, byte[] to, List<Entry> added) {
        List<Entry> entries = page.entries();
        if (page.leaf()) {
            boolean atEnd = page.ceiling(to) == entries.size();
            List<Entry> range = entries.subList(page.ceiling(from), page.ceiling(to));
            range.clear();
            range.addAll(added);
            return atEnd;
        }
        int first = page.childFor(from);
        int last = page.ceiling(to) - 1;
        boolean atEnd = last == entries.size() - 1;
        if (last > first) {
            // All that stays in the last child is at or above the range's end, and the first child takes the range.
            entries.set(last, new Entry(to, entries.get(last).value()));
            spliceChild(pages, page, last, from, to, List.of(), false);
            for (int i = first + 1; i < last; i++) {
                destroyBelow(pages, read(pages, page.child(i)));
                pages.remove(page.child(i));
            }
            entries.subList(first + 1, last).clear();
        }
        return spliceChild(pages, page, first, from, to, added, true) && atEnd;
    }

    private static boolean spliceChild(
            Pages pages, Page parent, int index, byte[] from, byte[] to, List<Entry> added, boolean mayMerge) {
        List<Entry> children = parent.entries();
        Page child = read(pages, parent.child(index));
        boolean atEnd = splice(pages, child, from, to, added);
        int slot = index;
        if (mayMerge
                && added.isEmpty()
                && !child.entries().isEmpty()
                && child.bytes() < PAGE_BYTES / 4
                && children.size() > 1) {
            slot = Math.max(0, index - 1);
            Page left = slot == index ? child : read(pages, parent.child(slot));
            Page right = slot == index ? read(pages, parent.child(slot + 1)) : child;
            if (!right.leaf()) {
                right.entries()
                        .set(
                                0,
                                new Entry(
                                        children.get(slot + 1).key(),
                                        right.entries().get(0).value()));
            }
            left.entries().addAll(right.entries());
            pages.remove(parent.child(slot + 1));
            children.remove(slot + 1);
            child = left;
        }
        List<Entry> written =
                write(pages, parent.child(slot), children.get(slot).key(), child, atEnd && !added.isEmpty());
        children.remove(slot);
        children.addAll(slot, written);
        return atEnd;
    }

    /** Stores a page as none, one or several, and returns the entries that its parent needs for them. */
    private static List<Entry> write(Pages pages, long number, byte[] separator, Page page, boolean growingAtEnd) {
        List<Entry> written = new ArrayList<>();
        List<Entry> entries = page.entries();
        if (entries.isEmpty()) {
            pages.remove(number);
        }
        int total = page.bytes();
        // Halving would leave every page of a map that only grows at its end half empty.
        int target = total <= PAGE_BYTES || growingAtEnd ? PAGE_BYTES : Math.min(PAGE_BYTES, total * 3 / 5);
        for (int start = 0; start < entries.size(); ) {
            int end = start + 1;
            for (int bytes = 1 + Page.bytes(entries.get(start));
                    end < entries.size() && bytes + Page.bytes(entries.get(end)) <= target;
                    end++) {
                bytes += Page.bytes(entries.get(end));
            }
            long part = start == 0 ? number : pages.newPageNumber();
            pages.put(part, new Page(page.leaf(), entries.subList(start, end)).encode());
            written.add(new Entry(start == 0 ? separator : entries.get(start).key(), Longs.toByteArray(part)));
            start = end;
        }
        return written;
    }

    private static void destroyBelow(Pages pages, Page page) {
        for (int i = 0; !page.leaf() && i < page.entries().size(); i++) {
            destroyBelow(pages, read(pages, page.child(i)));
            pages.remove(page.child(i));
        }
    }

    private static Page read(Records pages, long number) {
        return Page.decode(stored(pages, number));
    }

    private static ByteString stored(Records pages, long number) {
        return Objects.requireNonNull(pages.get(number), "A page is missing.");
    }
}
