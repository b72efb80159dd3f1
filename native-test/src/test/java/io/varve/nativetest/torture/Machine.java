package io.varve.nativetest.torture;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.Shell;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A process in a network namespace of its own, which is started again after each death. */
final class Machine {
    private final String name;
    private final Supplier<List<String>> command;
    private final Path log;
    private final Consumer<String> onLine;
    private final Runnable onExit;
    private volatile Process process;
    private Thread reader;

    Machine(String name, Supplier<List<String>> command, Path log, Consumer<String> onLine, Runnable onExit) {
        this.name = name;
        this.command = command;
        this.log = log;
        this.onLine = onLine;
        this.onExit = onExit;
    }

    String name() {
        return name;
    }

    /** Does not wait for it to serve. */
    void start() {
        try {
            process = new ProcessBuilder(command.get())
                    .redirectError(Redirect.appendTo(log.toFile()))
                    .start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        BufferedReader output = process.inputReader(StandardCharsets.UTF_8);
        reader = new Thread(() -> {
            output.lines().forEach(onLine);
            onExit.run();
        });
        reader.setDaemon(true);
        reader.start();
    }

    boolean isAlive() {
        return process != null && process.isAlive();
    }

    int exitCode() {
        return process.exitValue();
    }

    void signal(String signal) {
        Shell.in(Path.of("/")).ok("kill -" + signal + " " + process.pid());
    }

    /** Kills through the ProcessHandle, since Process.destroy would close the pipe with the last output unread. */
    void startKilling() {
        if (process != null) {
            process.toHandle().destroyForcibly();
        }
    }

    void kill() {
        startKilling();
        awaitExit();
    }

    void closeInput() throws IOException {
        process.getOutputStream().close();
    }

    void awaitExit() {
        Await.until(name + " has exited", () -> !process.isAlive() && !reader.isAlive());
    }
}
