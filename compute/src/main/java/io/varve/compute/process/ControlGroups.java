package io.varve.compute.process;

import com.google.common.base.Splitter;
import com.google.common.util.concurrent.Uninterruptibles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.UserDefinedFileAttributeView;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A cgroup for each task, below the daemon's own, where systemd has delegated that (cgroup v2 only). */
final class ControlGroups {
    private static final Logger LOG = LoggerFactory.getLogger(ControlGroups.class);
    private static final List<Path> MOUNTS = List.of(Path.of("/sys/fs/cgroup"), Path.of("/sys/fs/cgroup/unified"));
    private static final String PROCESSES = "cgroup.procs";
    private static final int REMOVE_TRIES = 2000;
    private static final Duration REMOVE_PAUSE = Duration.ofMillis(1);

    private final Path top;

    private ControlGroups(Path top) {
        this.top = top;
    }

    /** Null unless systemd has delegated this process's cgroup to it. */
    static @Nullable ControlGroups ofThisProcess() {
        try {
            for (String line : Files.readAllLines(Path.of("/proc/self/cgroup"))) {
                for (Path mount : line.startsWith("0::/") ? MOUNTS : List.<Path>of()) {
                    Path own = mount.resolve(line.substring("0::/".length()));
                    if (Files.exists(own.resolve(PROCESSES)) && isDelegated(own)) {
                        return takeOver(own, ProcessHandle.current().pid());
                    }
                }
            }
        } catch (IOException e) {
            LOG.warn("Tasks get no cgroups of their own: {}", e.toString());
        }
        return null;
    }

    /** Moves the daemon into a child group. Returns null if the group holds any other process. */
    static @Nullable ControlGroups takeOver(Path own, long pid) throws IOException {
        if (!Files.readAllLines(own.resolve(PROCESSES)).equals(List.of(Long.toString(pid)))) {
            return null;
        }
        // cgroup v2 lets a group enable controllers for its children only if it has no processes of its own.
        Files.writeString(Files.createDirectories(own.resolve("daemon")).resolve(PROCESSES), Long.toString(pid));
        boolean memory = Splitter.on(' ')
                .splitToList(Files.readString(own.resolve("cgroup.controllers")).strip())
                .contains("memory");
        if (memory) {
            Files.writeString(own.resolve("cgroup.subtree_control"), "+memory");
        }
        LOG.info("Each task gets a cgroup in {}, {} a memory limit", own, memory ? "with" : "without");
        return new ControlGroups(own);
    }

    Path create(String name) throws IOException {
        return Files.createDirectory(top.resolve(name));
    }

    /** A prefix for a command line, which joins the group before the command can start anything outside it. */
    static List<String> entering(Path group) {
        return List.of(
                "/bin/sh",
                "-c",
                "echo $$ >\"$0\" && exec \"$@\"",
                group.resolve(PROCESSES).toString());
    }

    static void limitMemory(Path group, long bytes) throws IOException {
        set(group, "memory.max", bytes);
        set(group, "memory.swap.max", 0);
        set(group, "memory.oom.group", 1);
    }

    /** Kills what is in the group, and removes it. Returns whether it had run out of memory. */
    static boolean end(Path group) {
        boolean outOfMemory = false;
        try {
            Path events = group.resolve("memory.events");
            if (Files.exists(events)) {
                try (Stream<String> lines = Files.lines(events)) {
                    outOfMemory = lines.anyMatch(line -> line.startsWith("oom_kill ") && !line.endsWith(" 0"));
                }
            }
            set(group, "cgroup.kill", 1);
            Path state = group.resolve("cgroup.events");
            for (int tries = 0; tries < REMOVE_TRIES && Files.readString(state).contains("populated 1"); tries++) {
                Uninterruptibles.sleepUninterruptibly(REMOVE_PAUSE);
            }
            Files.delete(group);
        } catch (IOException e) {
            LOG.warn("Cannot remove the cgroup {}: {}", group, e.toString());
        }
        return outOfMemory;
    }

    /** Skips a control file that does not exist, which depends on the kernel and its enabled controllers. */
    private static void set(Path group, String file, long value) throws IOException {
        if (Files.exists(group.resolve(file))) {
            Files.writeString(group.resolve(file), Long.toString(value), StandardOpenOption.WRITE);
        }
    }

    /**
     * Before version 251 systemd set no "delegate" attribute that Java can read, so the packaged unit is also
     * recognised by name.
     */
    private static boolean isDelegated(Path group) throws IOException {
        return group.endsWith("varve-compute.service")
                || Files.getFileAttributeView(group, UserDefinedFileAttributeView.class)
                        .list()
                        .contains("delegate");
    }
}
