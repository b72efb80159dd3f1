package io.varve.fuse.core;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Tells whether a process is in the mount's own user namespace. Any user can create another namespace and hold every
 * capability in it, so only capabilities in this one count.
 *
 * <p>Namespaces are compared by their uid_map, which anyone may read, whereas {@code ns/user} needs ptrace access. That
 * is safe: mapping more than one's own uid takes CAP_SETUID, so no ordinary user can create a namespace with the same
 * map.
 */
final class UserNamespace {
    private static final boolean HAS_NAMESPACES = !Files.notExists(Path.of("/proc/self/uid_map"));

    private UserNamespace() {}

    static boolean includes(int pid) {
        byte[] own = uidMap("self");
        // A kernel without user namespaces has no such file.
        return own == null ? !HAS_NAMESPACES : Arrays.equals(own, uidMap(Integer.toString(pid)));
    }

    private static byte @Nullable [] uidMap(String process) {
        try (InputStream in = new FileInputStream("/proc/" + process + "/uid_map")) {
            return in.readAllBytes();
        } catch (IOException e) {
            return null;
        }
    }
}
