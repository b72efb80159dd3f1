package io.varve.fuse.core;

import com.google.protobuf.ByteString;
import io.varve.client.model.DirectoryEntry;
import io.varve.client.model.DirectoryPage;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Handle;
import java.util.ArrayList;
import java.util.List;

/**
 * An open directory. The kernel addresses entries by position and the server by name, so a window of recent entries
 * maps one to the other. Seeking back before the window lists from the start again.
 */
public final class Listing {
    static final int KEPT_ENTRIES = 4096;

    private static final ByteString DOT = ByteString.copyFromUtf8(".");
    private static final ByteString DOT_DOT = ByteString.copyFromUtf8("..");

    private final Handle directory;
    private final long parent;
    /** Without their attributes, which go out of date. */
    private final List<DirectoryEntry> window = new ArrayList<>();

    private long windowStart;
    private boolean reachesEnd;
    private boolean fetchedAttributes;

    /** Takes entries for the kernel. */
    public interface Sink {
        /** False if there was no room. An entry has its attributes only if they are current. */
        boolean add(DirectoryEntry entry, long nextPosition);
    }

    interface Pages {
        DirectoryPage after(ByteString name) throws FsException;
    }

    Listing(Handle directory, long parent) {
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
    synchronized void read(long position, boolean withAttributes, Pages pages, Sink sink) throws FsException {
        if (position <= windowStart || window.isEmpty()) {
            rewind();
            fetch(pages, withAttributes);
        } else if (withAttributes && !fetchedAttributes && position > 2 && position < windowEnd()) {
            window.subList((int) (position - windowStart), window.size()).clear();
            reachesEnd = false;
        }
        while (position >= windowEnd() && !reachesEnd) {
            fetch(pages, withAttributes);
        }
        long at = Math.max(0, position);
        while (at < windowEnd() && sink.add(window.get((int) (at - windowStart)), at + 1)) {
            at++;
        }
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
