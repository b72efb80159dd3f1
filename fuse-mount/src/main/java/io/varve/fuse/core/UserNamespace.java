package io.varve.fuse.core;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The mount's own user namespace. Any user can make another and have every capability in it, so only those held in
 * this one count.
 *
 * <p>It is known by its map of uids, which anyone may read, where {@code ns/user} takes the right to trace the process.
 * Mapping more than one's own uid takes CAP_SETUID here, so no ordinary user can make a namespace with this one's map.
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
