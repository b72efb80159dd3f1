package io.varve.nativetest.harness;

import io.varve.cli.cluster.ClusterProcess;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** One of a cluster's daemons or mounts, which a test can kill, freeze and restart. */
public final class TestProcess {
    private static final Duration LIMIT = Duration.ofSeconds(90);

    private final ClusterProcess process;
    private final Runnable beforeStart;

    TestProcess(ClusterProcess process, Runnable beforeStart) {
        this.process = process;
        this.beforeStart = beforeStart;
    }

    public String name() {
        return process.name();
    }

    public boolean isRunning() {
        return process.isRunning();
    }

    public long pid() {
        return process.pid().orElseThrow(() -> new AssertionError(name() + " is not running"));
    }

    /** {@code kill -9}; returns when the process has gone. */
    public void kill() {
        Unchecked.run(process::kill);
    }

    /** SIGTERM; returns when the process has gone. */
    public void stop() {
        signal("TERM");
        awaitExit();
    }

    public void awaitExit() {
        if (!Unchecked.get(() -> process.awaitExit(LIMIT))) {
            throw new AssertionError(name() + " is still running");
        }
    }

    /** SIGSTOP. */
    public void freeze() {
        signal("STOP");
    }

    /** SIGCONT. */
    public void thaw() {
        signal("CONT");
    }

    /** Starts this process alone, and returns when it says that it is ready. A dead mount is cleared first. */
    public void start() {
        if (isRunning()) {
            throw new AssertionError(name() + " is already running");
        }
        beforeStart.run();
        Unchecked.run(() -> process.start().awaitReady(LIMIT));
    }

    /** Kills it if it is running, and starts it. */
    public void restart() {
        kill();
        start();
    }

    /** The memory that the process has in use, not counting mapped files. */
    public long residentBytes() {
        return Unchecked.get(() -> Files.readAllLines(Path.of("/proc/" + pid() + "/status"))).stream()
                .filter(line -> line.startsWith("RssAnon:") || line.startsWith("RssShmem:"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) << 10)
                .sum();
    }

    public String log() {
        return new String(Unchecked.get(() -> Files.readAllBytes(process.log())), StandardCharsets.UTF_8);
    }

    @Override
    public String toString() {
        return name();
    }

    void signal(String signal) {
        Unchecked.run(() -> process.signal(signal));
    }
}
