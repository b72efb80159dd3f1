package io.varve.protocol.daemon;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.stream.Stream;

/**
 * Native libraries are unpacked from their jars into the temporary folder to be loaded. If that is mounted noexec, as
 * on hardened systems, this points them at another folder.
 */
public final class NativeLibraries {
    /** Each library's setting for that folder. lz4-java has none, and falls back to its Java code. */
    private static final List<String> FOLDER_PROPERTIES = List.of(
            "io.netty.native.workdir",
            "org.apache.ratis.thirdparty.io.netty.native.workdir",
            "jffi.extract.dir",
            "jna.tmpdir",
            "jline.tmpdir",
            "ZstdTempFolder",
            "org.xerial.snappy.tempdir");

    private static boolean prepared;

    private NativeLibraries() {}

    /** Call it before a library is first used. */
    public static synchronized void prepare() throws FsException {
        if (prepared) {
            return;
        }
        String usual = System.getProperty("java.io.tmpdir");
        if (!runsPrograms(usual)) {
            List<String> others = Stream.of(
                            System.getProperty(FOLDER_PROPERTIES.get(0)),
                            System.getenv("TMPDIR"),
                            System.getenv("XDG_RUNTIME_DIR"),
                            "/tmp",
                            "/var/tmp",
                            "/dev/shm",
                            System.getProperty("user.home"))
                    .filter(folder -> folder != null && folder.startsWith("/") && !folder.equals(usual))
                    .distinct()
                    .toList();
            String chosen = others.stream()
                    .filter(NativeLibraries::runsPrograms)
                    .findFirst()
                    .orElseThrow(() -> FsException.of(
                            Code.EPERM,
                            "Varve cannot unpack its native libraries: %s and %s are each mounted noexec or not writable."
                                    + " Set TMPDIR to a folder that is neither; for the units, in /etc/default/varve.",
                            usual,
                            String.join(", ", others)));

            FOLDER_PROPERTIES.forEach(key -> System.getProperties().putIfAbsent(key, chosen));
        }
        prepared = true;
    }

    /** The kernel denies the right to execute any file on a noexec mount, whatever its mode. */
    public static boolean runsPrograms(String folder) {
        try {
            Path probe = Files.createTempFile(Path.of(folder), "varve-", null);
            try {
                return Files.isExecutable(
                        Files.setPosixFilePermissions(probe, PosixFilePermissions.fromString("rwx------")));
            } finally {
                Files.delete(probe);
            }
        } catch (IOException e) {
            return false;
        }
    }
}
