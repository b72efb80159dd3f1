package io.varve.cli.cluster;

import io.varve.cli.common.Polling;
import io.varve.cli.daemon.MountCommand;
import io.varve.cli.daemon.Role;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** The layout of a single-machine cluster's folder. The path is absolute and free of symlinks. */
public record ClusterFolder(Path path) {
    public static final String MOUNT = "mount";
    private static final Duration LOCK_LIMIT = Duration.ofMinutes(5);
    private static final String PID = ".pid";

    interface Work {
        void run() throws IOException;
    }

    public Path conf() {
        return path.resolve("varve.conf");
    }

    public Path keys() {
        return path.resolve("keys");
    }

    public Path mountPoint() {
        return path.resolve("mnt");
    }

    public Path log(String name) {
        return path.resolve("log").resolve(name + ".log");
    }

    public Path pidFile(String name) {
        return run().resolve(name + PID);
    }

    /** A server by the name of its section, or the mount. */
    public ClusterProcess process(String name) {
        List<String> arguments = Role.ofSection(name)
                .map(role -> List.of(role.command(), "--conf", conf().toString(), "--name", name))
                .orElseGet(() -> MountCommand.inForeground(conf(), mountPoint(), ""));
        return new ClusterProcess(name, arguments, log(name), pidFile(name));
    }

    /** Every process that has a pid file, even if it is no longer in the configuration. */
    public List<ClusterProcess> startedProcesses() throws IOException {
        try (Stream<Path> files = Files.list(run())) {
            return files.map(file -> file.getFileName().toString())
                    .filter(file -> file.endsWith(PID))
                    .map(file -> file.substring(0, file.length() - PID.length()))
                    .filter(name -> name.equals(MOUNT) || Role.ofSection(name).isPresent())
                    .sorted()
                    .map(this::process)
                    .toList();
        }
    }

    boolean hasBeenUsed() {
        return Files.exists(conf()) || Files.exists(lockFile());
    }

    /**
     * Runs the work under a file lock, so that two {@code cluster up} or {@code cluster down} commands do not overlap.
     */
    void whileLocked(Work work) throws IOException {
        Files.createDirectories(run());
        Files.createDirectories(
                path.resolve("log"),
                PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        try (FileChannel lock = FileChannel.open(
                lockFile(),
                Set.of(StandardOpenOption.CREATE, StandardOpenOption.WRITE),
                PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")))) {
            if (!Polling.until(LOCK_LIMIT, () -> lock.tryLock() != null)) {
                throw FsException.of(Code.EBUSY, "Another 'varve cluster' command is still at work in %s.", path);
            }
            work.run();
        }
    }

    /** A folder's entries without lost+found, so that a freshly mounted disk counts as empty. */
    static List<Path> contents(Path folder) throws IOException {
        if (!Files.exists(folder)) {
            return List.of();
        }
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.filter(entry -> !entry.endsWith("lost+found")).toList();
        }
    }

    private Path run() {
        return path.resolve("run");
    }

    private Path lockFile() {
        return run().resolve("cluster.lock");
    }
}
