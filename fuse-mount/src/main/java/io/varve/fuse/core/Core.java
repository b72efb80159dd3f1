package io.varve.fuse.core;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFs;
import io.varve.fuse.cache.KernelCache;
import io.varve.protocol.wire.Handle;
import java.time.Duration;

/**
 * The mount's operations, by inode and independent of the libfuse version. A driver translates the kernel's requests
 * into calls of these parts.
 *
 * @param ownFs the file system as the user who mounted it
 */
public record Core(
        VarveFs ownFs,
        Calls calls,
        Namespace names,
        OpenFiles files,
        FileLocks locks,
        Listings listings,
        Export export,
        KernelCache cache) {
    private static final Duration STOP_LIMIT = Duration.ofSeconds(5);

    /** The cache must be the one to which the client sends its invalidations. */
    public static Core of(VarveClient client, Handle root, KernelCache cache, boolean nfs) {
        Calls calls = new Calls(client);
        FileLocks locks = new FileLocks(calls);
        return new Core(
                client.files().fs(),
                calls,
                new Namespace(root),
                new OpenFiles(locks),
                locks,
                new Listings(root.getInode(), nfs ? new ListingOffsets() : null),
                new Export(root.getInode(), client.exportKey()),
                cache);
    }

    /** Stops accepting calls and waits for those in progress, so that every write has reached the client. */
    public void stop() {
        calls.stop(STOP_LIMIT);
        locks.close();
    }
}
