package io.varve.cli.cluster;

import io.varve.cli.common.Mounts;
import io.varve.cli.common.Polling;
import io.varve.cli.daemon.LogTail;
import io.varve.cli.daemon.Role;
import io.varve.fuse.mount.Mount;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** Stops a local cluster: first its clients, which may have data to save, then its servers. */
final class ClusterDown {
    /** Longer than the default time for which a mount waits for unreachable servers. */
    private static final Duration MOUNT_LIMIT = Duration.ofSeconds(100);

    private static final Duration SERVER_LIMIT = Duration.ofSeconds(20);

    private ClusterDown() {}

    static void run(ClusterFolder folder) throws IOException {
        for (ClusterProcess process : folder.startedProcesses()) {
            process.signal("CONT");
        }
        ClusterProcess mount = folder.process(ClusterFolder.MOUNT);
        LogTail mountLog = LogTail.fromNow(mount.log());
        boolean mountEnded;
        try {
            mountEnded = stop(List.of(mount), MOUNT_LIMIT);
            if (Mounts.read().isMountPoint(folder.mountPoint())) {
                Mount.clear(folder.mountPoint());
            }
        } finally {
            stopServers(folder, Role.WEB);
            stopServers(folder, Role.COMPUTE);
            // Meta servers stop first, so that the leader does not see the chunk servers stop and start repairs.
            stopServers(folder, Role.META);
            stopServers(folder, Role.CHUNK);
        }
        mountLog.read();
        if (!mountEnded || mountLog.sentence().isPresent()) {
            throw FsException.of(
                    Code.EIO,
                    "The cluster is down, but files that were still open may have lost their last writes: %s",
                    mountLog.sentence().orElse("the mount had to be killed."));
        }
    }

    static void stopServers(ClusterFolder folder, Role role) throws IOException {
        List<ClusterProcess> servers = folder.startedProcesses().stream()
                .filter(process -> Role.ofSection(process.name()).equals(Optional.of(role)))
                .toList();
        stop(servers, SERVER_LIMIT);
    }

    /** Whether all ended without being killed. */
    private static boolean stop(List<ClusterProcess> processes, Duration limit) throws IOException {
        for (ClusterProcess process : processes) {
            process.signal("TERM");
        }
        boolean ended = Polling.until(limit, () -> processes.stream().noneMatch(ClusterProcess::isRunning));
        for (ClusterProcess process : processes) {
            process.kill();
            Files.deleteIfExists(process.pidFile());
        }
        return ended;
    }
}
