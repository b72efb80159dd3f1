package io.varve.client.session;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * What a session needs from the files that are open. None of these may block. The first two are called on the event loop,
 * and the others on the background executor.
 */
public interface SessionEvents {
    /** Another client wants this file's write lease. */
    void leaseWanted(long inode);

    /** Those of these files without a name that must not be freed yet. It completes within a second or so. */
    CompletableFuture<List<Long>> whichOpen(List<Long> orphans);

    /** The chunks that have appends on their way. */
    List<Long> chunksBeingWritten();

    /** Every read lease went with the last connection, so changes may have passed with no recall. */
    void reconnected();

    /** The leader has ended the session, and its write leases and locks with it. */
    void expired();
}
