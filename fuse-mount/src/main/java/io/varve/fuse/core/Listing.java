package io.varve.fuse.core;

import com.google.protobuf.ByteString;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Handle;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An open directory. The kernel addresses entries by position and the server by name, so a window of recent entries
 * maps one to the other. Outside the window it goes on after the name that the mount remembers for the offset, or
 * else counts from the start again.
 */
public final class Listing {
    static final int KEPT_ENTRIES = 4096;

    private static final ByteString DOT = ByteString.copyFromUtf8(".");
    private static final ByteString DOT_DOT = ByteString.copyFromUtf8("..");

    private final Handle directory;
    private final long parent;
    /** Null unless the mount is for NFS. Without it an offset is a plain count, which a 32-bit program can hold. */
    private final @Nullable ListingOffsets offsets;
    /** Without their attributes, which go out of date. */
    private final List<DirectoryEntry> window = new ArrayList<>();

    private long windowStart;
    private boolean reachesEnd;
    private boolean fetchedAttributes;

    /** Takes entries for the kernel. */
    public interface Sink {
        /** False if there was no room. An entry has its attributes only if they are current. */
        boolean add(DirectoryEntry entry, long nextOffset);
    }

    interface Pages {
        DirectoryPage after(ByteString name) throws FsException;
    }

    Listing(Handle directory, long parent, @Nullable ListingOffsets offsets) {
        this.offsets = offsets;
        this.directory = directory;
        this.parent = parent;
    }

    static boolean isDot(DirectoryEntry entry) {
        return entry.name().equals(DOT) || entry.name().equals(DOT_DOT);
    }

    Handle directory() {
        return directory;
    }

    /** Fetches before offering any entry, so that no entry's attributes can expire while a later fetch blocks. */
    synchronized void read(long offset, boolean withAttributes, Pages pages, Sink sink) throws FsException {
        long position = offsets == null ? Math.max(0, offset) : ListingOffsets.count(offset);
        ByteString last = offsets == null || isInWindow(offset) ? null : offsets.last(directory.getInode(), offset);
        if (last != null) {
            window.clear();
            window.add(new DirectoryEntry(last, 0, 0, null));
            windowStart = position - 1;
            fetch(pages, withAttributes);
        } else if (position <= windowStart || window.isEmpty()) {
            rewind();
            fetch(pages, withAttributes);
        } else if (withAttributes && !fetchedAttributes && position > 2 && position < windowEnd()) {
            window.subList((int) (position - windowStart), window.size()).clear();
            reachesEnd = false;
        }
        while (position >= windowEnd() && !reachesEnd) {
            fetch(pages, withAttributes);
        }
        for (long at = position; at < windowEnd(); at++) {
            DirectoryEntry entry = window.get((int) (at - windowStart));
            long next = offsets == null ? at + 1 : ListingOffsets.offset(at + 1, entry.name());
            if (!sink.add(entry, next)) {
                return;
            } else if (offsets != null && !isDot(entry)) {
                offsets.remember(directory.getInode(), next, entry.name());
            }
        }
    }

    private boolean isInWindow(long offset) {
        long position = ListingOffsets.count(offset);
        return position > windowStart
                && position <= windowEnd()
                && offset
                        == ListingOffsets.offset(
                                position,
                                window.get((int) (position - windowStart - 1)).name());
    }

    private void rewind() {
        window.clear();
        window.add(new DirectoryEntry(DOT, directory.getInode(), Modes.DIRECTORY, null));
        window.add(new DirectoryEntry(DOT_DOT, parent, Modes.DIRECTORY, null));
        windowStart = 0;
        reachesEnd = false;
    }

    private void fetch(Pages pages, boolean withAttributes) throws FsException {
        DirectoryEntry last = window.get(window.size() - 1);
        DirectoryPage page = pages.after(isDot(last) ? ByteString.EMPTY : last.name());
        int surplus = Math.max(0, window.size() - KEPT_ENTRIES);
        window.subList(0, surplus).clear();
        windowStart += surplus;
        for (DirectoryEntry entry : page.entries()) {
            window.add(new DirectoryEntry(entry.name(), entry.inode(), entry.type(), null));
        }
        reachesEnd = page.last();
        fetchedAttributes = withAttributes;
    }

    private long windowEnd() {
        return windowStart + window.size();
    }
}
