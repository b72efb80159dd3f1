package io.varve.fuse.mount;

import com.google.common.base.Splitter;
import io.varve.fuse.libc.NativeText;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/** The set-uid program through which an ordinary user mounts and unmounts. */
public final class Fusermount {
    private static final Path CONFIGURATION = Path.of("/etc/fuse.conf");
    private static final long LIMIT_SECONDS = 10;

    private Fusermount() {}

    /** Checks in advance what the program would refuse, to give a clearer error. */
    static void require(String program, boolean allowOther) throws FsException {
        if (find(program).isEmpty()) {
            throw FsException.of(
                    Code.ENOENT, "Mounting as an ordinary user needs %s; install the package fuse3.", program);
        }
        if (allowOther && forbidsAllowOther()) {
            throw FsException.of(
                    Code.EPERM,
                    "An ordinary user may use allow_other only if %s has the line user_allow_other.",
                    CONFIGURATION);
        }
    }

    /** Unmounts lazily, and returns the program's complaint, if any. */
    static String detach(Path mountPoint) throws FsException {
        Optional<Path> program = find("fusermount3").or(() -> find("fusermount"));
        if (program.isEmpty()) {
            return "fusermount3 is not installed";
        }
        try {
            // Through xargs, because Java 17 would encode an argument in the mount's file.encoding.
            Process process = new ProcessBuilder("xargs", "-0", program.get().toString(), "-u", "-z", "--")
                    .redirectErrorStream(true)
                    .start();
            try (OutputStream argument = process.getOutputStream()) {
                argument.write(NativeText.terminated(mountPoint.toString()));
            }
            if (!process.waitFor(LIMIT_SECONDS, TimeUnit.SECONDS)) {
                process.destroyForcibly();
                return "fusermount did not finish";
            }
            return new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
        } catch (IOException e) {
            throw FsException.from(e);
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    public static Optional<Path> find(String program) {
        return Splitter.on(':')
                .omitEmptyStrings()
                .splitToStream("/usr/bin:/bin:" + System.getenv().getOrDefault("PATH", ""))
                .map(folder -> Path.of(folder, program))
                .filter(Files::isExecutable)
                .findFirst();
    }

    private static boolean forbidsAllowOther() {
        try {
            return Files.readAllLines(CONFIGURATION, StandardCharsets.ISO_8859_1).stream()
                    .noneMatch(line -> line.strip().startsWith("user_allow_other"));
        } catch (IOException e) {
            // The set-uid program may be able to read the file even if this user cannot.
            return Files.notExists(CONFIGURATION);
        }
    }
}
