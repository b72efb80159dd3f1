package io.varve.cli.cluster;

import io.varve.cli.common.Arguments;
import io.varve.cli.common.Polling;
import io.varve.cli.daemon.BackgroundDaemon;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;

/**
 * One of a local cluster's daemons, found through its pid file. Pids are reused, so one is trusted only if its process
 * has this daemon's arguments.
 */
public record ClusterProcess(String name, List<String> arguments, Path log, Path pidFile) {
    private static final Duration EXIT_LIMIT = Duration.ofSeconds(20);

    /** Empty unless the daemon is running or frozen. */
    public OptionalLong pid() {
        try {
            String pid = recordedPid();
            List<String> running = Arguments.ofProcess(pid);
            return running.size() > arguments.size()
                            && running.subList(running.size() - arguments.size(), running.size())
                                    .equals(arguments)
                    ? OptionalLong.of(Long.parseLong(pid))
                    : OptionalLong.empty();
        } catch (IOException | NumberFormatException gone) {
            return OptionalLong.empty();
        }
    }

    public boolean isRunning() {
        return pid().isPresent();
    }

    public BackgroundDaemon start() throws IOException {
        Polling.until(EXIT_LIMIT, () -> !isExiting());
        return BackgroundDaemon.start(name, arguments, log, pidFile);
    }

    /** Sends a signal, such as "TERM", if the daemon is running. */
    public void signal(String signal) throws IOException {
        OptionalLong pid = pid();
        if (pid.isPresent()) {
            Waits.await(new ProcessBuilder("sh", "-c", "kill -s \"$0\" \"$1\"", signal, Long.toString(pid.getAsLong()))
                    .redirectError(Redirect.DISCARD)
                    .start()
                    .onExit());
        }
    }

    /** Whether the daemon has exited within the limit, and released its ports and locks. */
    public boolean awaitExit(Duration limit) throws IOException {
        return Polling.until(limit, () -> !isRunning() && !isExiting());
    }

    public void kill() throws IOException {
        signal("KILL");
        if (!awaitExit(EXIT_LIMIT)) {
            throw FsException.of(Code.EBUSY, "%s does not end, even when killed; its pid is in %s.", name, pidFile);
        }
    }

    /**
     * True while a JVM is exiting: its command line is empty once its main thread has gone, but its ports and locks are
     * held until its last thread has.
     */
    private boolean isExiting() {
        try {
            String pid = recordedPid();
            String status = Files.readString(Path.of("/proc", pid, "status"), StandardCharsets.ISO_8859_1);
            return Arguments.ofProcess(pid).isEmpty()
                    && status.startsWith("Name:\tjava\n")
                    && !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"));
        } catch (IOException | NumberFormatException gone) {
            return false;
        }
    }

    private String recordedPid() throws IOException {
        return Long.toString(Long.parseLong(Files.readString(pidFile).strip()));
    }
}
