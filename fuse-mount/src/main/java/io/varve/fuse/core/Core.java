package io.varve.fuse.core;

import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFs;
import io.varve.fuse.cache.KernelCache;
import io.varve.protocol.wire.Handle;
import java.time.Duration;

/**
 * Everything that a mount does, by inode. A driver translates the kernel's calls into calls of these parts.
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
        KernelCache cache) {
    private static final Duration STOP_LIMIT = Duration.ofSeconds(5);

    /** The cache is the one that the client reports to. */
    public static Core of(VarveClient client, Handle root, KernelCache cache) {
        Calls calls = new Calls(client);
        FileLocks locks = new FileLocks(calls);
        return new Core(
                client.files().fs(),
                calls,
                new Namespace(root),
                new OpenFiles(locks),
                locks,
                new Listings(root.getInode()),
                cache);
    }

    /** After this no call is accepted, so all that was written is with the client. */
    public void stop() {
        calls.stop(STOP_LIMIT);
        locks.close();
    }
}
