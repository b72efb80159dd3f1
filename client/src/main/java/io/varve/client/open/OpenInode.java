package io.varve.client.open;

import io.varve.client.write.FileWriter;

/** What all of a client's opens of one file share: the writer, and the record of who may hold locks. */
public final class OpenInode {
    private final long inode;
    private final FileWriter writer;
    private final LockOwners lockOwners = new LockOwners();

    /** Guarded by {@link OpenInodes}. */
    int uses;

    OpenInode(long inode, FileWriter writer) {
        this.inode = inode;
        this.writer = writer;
    }

    public long inode() {
        return inode;
    }

    public FileWriter writer() {
        return writer;
    }

    public LockOwners lockOwners() {
        return lockOwners;
    }
}
