package io.varve.fuse.cache;

import io.varve.client.model.Access;
import org.jspecify.annotations.Nullable;

/** How one file is open on this mount, and the threads that may be reading it. */
final class FileOpens {
    private final long inode;

    private int all;
    private int writing;
    private int reading;
    private int mappable;
    private @Nullable PageReaders readers;
    /** It outlasts the readers once it has searched, so that one that reopens the file causes no new search of everything. */
    private @Nullable FileHolders holders;

    FileOpens(long inode) {
        this.inode = inode;
    }

    synchronized void opened(KernelThread caller, Access access) {
        count(access, 1);
        if (access.reads()) {
            holders = holders != null ? holders : new FileHolders(inode);
            readers = readers != null ? readers : new PageReaders(holders);
            readers.opening(caller);
        }
    }

    /** Returns whether that was the last. */
    synchronized boolean closed(Access access) {
        count(access, -1);
        if (access.reads() && reading == 0) {
            readers = null;
            holders = holders != null && holders.hasSearched() ? holders : null;
        }
        return all == 0;
    }

    synchronized boolean isWritable() {
        return writing > 0;
    }

    /** Whether a shared mapping could be writing to the file. */
    synchronized boolean isMappable() {
        return mappable > 0;
    }

    /** Null while the file is not open for reading. */
    synchronized @Nullable PageReaders readers() {
        return readers;
    }

    /** The thread has asked about the file, so it may be reading it. */
    void called(KernelThread caller) {
        PageReaders current = readers();
        if (current != null) {
            current.add(caller);
        }
    }

    private void count(Access access, int change) {
        all += change;
        writing += access.writes() ? change : 0;
        reading += access.reads() ? change : 0;
        mappable += access == Access.READ_WRITE ? change : 0;
    }
}
