package io.varve.nativetest.harness;

import java.nio.file.Path;

/** A second mount of a cluster, which the servers treat as they would another machine's. */
public record ExtraMount(Path path, TestProcess process) implements AutoCloseable {
    /** Unmounts as a user would, and waits for the process to end. */
    public void unmount() {
        Shell.in(Path.of("/")).with("AT", path).ok("umount \"$AT\"");
        process.awaitExit();
    }

    /** Gets rid of the mount, in whatever state it is. */
    @Override
    public void close() {
        if (process.isRunning()) {
            process.thaw();
            // Stopped cleanly, since a killed client would block the others until its leases expired.
            process.stop();
        }
        Leftovers.unmountBelow(path);
    }
}
