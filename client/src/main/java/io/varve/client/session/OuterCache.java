package io.varve.client.session;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * A cache outside the client, the kernel's, that keeps what the client's read leases vouch for. A lease is given up only
 * when the returned future has completed. Neither method may block.
 */
public interface OuterCache {
    OuterCache NONE = new OuterCache() {
        @Override
        public CompletableFuture<Void> forget(List<Long> inodes) {
            return CompletableFuture.completedFuture(null);
        }

        @Override
        public CompletableFuture<Void> forgetAll() {
            return CompletableFuture.completedFuture(null);
        }
    };

    /** Another client is about to change these inodes. The times in every {@code Stat} of them have passed. */
    CompletableFuture<Void> forget(List<Long> inodes);

    /** The connection has closed, and every lease has gone with it. */
    CompletableFuture<Void> forgetAll();
}
