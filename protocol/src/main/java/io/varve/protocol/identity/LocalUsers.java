package io.varve.protocol.identity;

import com.sun.security.auth.module.UnixSystem;
import io.varve.protocol.wire.Caller;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import jnr.ffi.LibraryLoader;
import jnr.ffi.annotations.In;
import jnr.ffi.annotations.Out;

/** What the kernel knows about users on this machine. */
public final class LocalUsers {
    private static final int SOL_SOCKET = 1;
    private static final int SO_PEERGROUPS = 59;
    private static final Caller SELF = describeSelf();

    private LocalUsers() {}

    /** The user that this process runs as. */
    public static Caller self() {
        return SELF;
    }

    /** The supplementary groups of the process that connected a Unix socket. */
    public static int[] peerGroups(int socket) throws IOException {
        int[] sizeBytes = {0};
        // A first call with an empty buffer returns the size that is needed.
        Libc.INSTANCE.getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, new int[1], sizeBytes);
        int[] groups = new int[sizeBytes[0] / Integer.BYTES];
        if (Libc.INSTANCE.getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, sizeBytes) != 0) {
            throw new IOException("The kernel did not give the peer's groups.");
        }
        return groups;
    }

    private static Caller describeSelf() {
        // Java 17's UnixSystem reports root for a user who has no entry in the password database.
        Caller.Builder self =
                Caller.newBuilder().setUid(ownerOfProcess("unix:uid")).setGid(ownerOfProcess("unix:gid"));
        long[] groups = new UnixSystem().getGroups();
        if (groups != null) {
            Arrays.stream(groups).forEach(group -> self.addGroups((int) group));
        }
        return self.build();
    }

    private static int ownerOfProcess(String attribute) {
        try {
            return (Integer) Files.getAttribute(Path.of("/proc/self"), attribute);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Public because jnr-ffi implements it from another class loader. */
    public interface Libc {
        Libc INSTANCE = LibraryLoader.create(Libc.class).load("c");

        int getsockopt(int socket, int level, int option, @Out int[] value, @In @Out int[] sizeBytes);
    }
}
