package io.varve.cli.doctor;

import com.google.common.primitives.Longs;
import com.sun.management.OperatingSystemMXBean;
import io.varve.fuse.lowlevel.LowLevelDriver;
import io.varve.fuse.mount.Fusermount;
import io.varve.protocol.config.Units;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.meta.Modes;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** The checks that need no configuration. */
final class MachineChecks {
    private static final Path DEVICE = Path.of("/dev/fuse");
    private static final long LEAST_OPEN_FILES = 16_384;
    private static final long LEAST_THREADS = 4096;
    private static final long LEAST_MEMORY_BYTES = 1L << 30;

    private MachineChecks() {}

    /** Only warnings, since servers, the shell and jobs work without FUSE. */
    static void fuse(Findings findings) throws IOException {
        Optional<Path> helper = Fusermount.find("fusermount3");
        boolean root = LocalUsers.self().getUid() == 0;
        if (!Files.exists(DEVICE)) {
            findings.warn(
                    "Nothing can be mounted here: /dev/fuse is missing.",
                    "run 'modprobe fuse', or give this container the device.");
        } else if (!opens(DEVICE)) {
            findings.warn(
                    "You cannot mount, because you may not open /dev/fuse.",
                    "run 'chmod 666 /dev/fuse' as root, or let this container use the device.");
        } else if (LowLevelDriver.load() == null) {
            findings.warn("libfuse 3 is missing, so a mount is slow or impossible.", "install the package fuse3.");
        } else if (!root && helper.isEmpty()) {
            findings.warn("Only root can mount: fusermount3 is missing.", "install the package fuse3.");
        } else if (!root && ((Integer) Files.getAttribute(helper.get(), "unix:mode") & Modes.SET_UID) == 0) {
            findings.warn(
                    "Only root can mount: %s is not set-uid.".formatted(helper.get()),
                    "run 'chmod u+s %s' as root.".formatted(helper.get()));
        } else {
            findings.ok("/dev/fuse and libfuse 3 are there for you to use.");
        }
    }

    /** Checks this shell's resource limits, which daemons started from it inherit. */
    static void limits(Findings findings) throws IOException {
        List<String> limits = Files.readAllLines(Path.of("/proc/self/limits"));
        long files = limit(limits, "Max open files");
        long threads = limit(limits, "Max processes");
        long fileBytes = limit(limits, "Max file size");
        long memory =
                ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getTotalMemorySize();
        if (files < LEAST_OPEN_FILES) {
            findings.warn(
                    "A daemon started from here may open only %d files.".formatted(files),
                    "raise nofile to %d or more in /etc/security/limits.conf, and log in again."
                            .formatted(LEAST_OPEN_FILES));
        }
        if (threads < LEAST_THREADS) {
            findings.warn(
                    "You may run only %d processes and threads.".formatted(threads),
                    "raise nproc to %d or more in /etc/security/limits.conf, and log in again."
                            .formatted(LEAST_THREADS));
        }
        if (fileBytes != Long.MAX_VALUE) {
            findings.warn(
                    "A daemon started from here cannot write a file over %s.".formatted(Units.describe(fileBytes)),
                    "run 'ulimit -f unlimited'.");
        }
        if (memory < LEAST_MEMORY_BYTES) {
            findings.warn(
                    "There is only %s of memory.".formatted(Units.describe(memory)),
                    "give this machine or container 1 GiB or more.");
        }
        if (files >= LEAST_OPEN_FILES
                && threads >= LEAST_THREADS
                && fileBytes == Long.MAX_VALUE
                && memory >= LEAST_MEMORY_BYTES) {
            findings.ok("Up to %d open files, and %s of memory.".formatted(files, Units.describe(memory)));
        }
        if (ModuleLayer.boot().findModule("jdk.compiler").isEmpty()) {
            findings.warn(
                    "This Java has no compiler, which a meta server needs.",
                    "install a full JDK, such as default-jdk-headless.");
        }
    }

    /** The soft limit. For open files, the JVM has already raised that to the hard limit. */
    private static long limit(List<String> limits, String name) {
        return limits.stream()
                .filter(line -> line.startsWith(name))
                .map(line ->
                        Longs.tryParse(line.substring(name.length()).strip().replaceFirst(" .*", "")))
                .filter(Objects::nonNull)
                .findAny()
                .orElse(Long.MAX_VALUE);
    }

    /** Really opens the device, since a container may deny access that its mode allows. */
    private static boolean opens(Path device) {
        try {
            FileChannel.open(device, StandardOpenOption.READ, StandardOpenOption.WRITE)
                    .close();
            return true;
        } catch (IOException e) {
            return false;
        }
    }
}
