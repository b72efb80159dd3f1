package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.UpdateProgress;
import java.util.concurrent.CompletableFuture;

/** What a {@link TreeUpdate} tells and asks its owner. The calls come one at a time, and must not block. */
public interface UpdateListener {
    /** Stores what a later run needs to go on from here, durably and outside the tree. One call is under way at a time. */
    default CompletableFuture<Void> save(UpdateProgress progress) {
        return Async.done();
    }

    /** So many bytes are read once the future has completed. Cloning reads none. */
    default CompletableFuture<Void> beforeCopying(long bytes) {
        return Async.done();
    }

    /** This name of the second tree has been made, or its inode brought up to date. */
    default void updated(Node node) {}

    /**
     * The caller may not make the path that the failure names as it should be. Returning has the update go on with the
     * rest, after which it cannot be resumed.
     */
    default void refused(FsException failure) throws FsException {
        throw failure;
    }
}
