package io.varve.cli.daemon;

import io.varve.cli.common.Polling;
import io.varve.daemon.runtime.DaemonLog;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.File;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A daemon that this process has started in the background: in its own session, and detached from our terminal and
 * pipes.
 */
public final class BackgroundDaemon {
    /** The daemon records its own pid, so that it can be found even if its starter is killed. */
    private static final String RECORD_PID = "echo $$ >\"$0\" && exec \"$@\"";

    private final String name;
    private final Process process;
    private final LogTail log;

    private BackgroundDaemon(String name, Process process, LogTail log) {
        this.name = name;
        this.process = process;
        this.log = log;
    }

    /** The bin/varve that started this process. */
    public static Path launcher() {
        return Path.of(Objects.requireNonNull(System.getProperty("varve.launcher"), "bin/varve sets varve.launcher"));
    }

    /** Runs {@code varve} with the arguments, appending its output to the log. */
    public static BackgroundDaemon start(String name, List<String> arguments, Path log, Path pidFile)
            throws IOException {
        List<String> command = new ArrayList<>(List.of(
                "setsid", "sh", "-c", RECORD_PID, pidFile.toString(), launcher().toString()));
        command.addAll(arguments);
        LogTail tail = LogTail.fromNow(log);
        ProcessBuilder builder = new ProcessBuilder(command);
        builder.environment().put(DaemonLog.FILE_VARIABLE, log.toAbsolutePath().toString());
        // The child must not send systemd notifications in its parent's name.
        builder.environment().keySet().removeAll(List.of("NOTIFY_SOCKET", "WATCHDOG_USEC"));
        Process process = builder.directory(new File("/"))
                .redirectInput(new File("/dev/null"))
                .redirectOutput(Redirect.appendTo(log.toFile()))
                .redirectErrorStream(true)
                .start();
        return new BackgroundDaemon(name, process, tail);
    }

    public String name() {
        return name;
    }

    /** Throws, with the daemon's own error message, if it has exited. */
    public boolean isReady() throws IOException {
        boolean alive = process.isAlive();
        log.read();
        if (alive) {
            return log.saidReady();
        }
        throw FsException.of(
                Code.EIO,
                "%s did not start: %s",
                name,
                log.sentence().orElse("it exited with status " + process.exitValue() + log.lastWords()));
    }

    /** Ends the daemon if it is not ready within the limit, or if this process is stopped first. */
    public void awaitReady(Duration limit) throws IOException {
        AtomicBoolean ready = new AtomicBoolean();
        ProcessHandle daemon = process.toHandle();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            if (!ready.get()) {
                daemon.destroy();
            }
        }));
        ready.set(Polling.until(limit, this::isReady));
        if (!ready.get()) {
            process.destroyForcibly();
            throw FsException.of(
                    Code.UNREACHABLE, "%s was not ready within %d s%s", name, limit.toSeconds(), log.lastWords());
        }
    }
}
