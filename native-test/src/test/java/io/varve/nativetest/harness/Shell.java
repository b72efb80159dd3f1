package io.varve.nativetest.harness;

import com.google.protobuf.ByteString;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * Runs scripts with {@code bash -e -o pipefail}, a time limit, no input, and {@code varve} on the path. A shell is
 * immutable: {@code with} and {@code within} return a new one.
 */
public final class Shell {
    private static final Duration DEFAULT_LIMIT = Duration.ofMinutes(2);

    private final Path directory;
    private final Map<String, String> variables;
    private final Duration limit;

    private Shell(Path directory, Map<String, String> variables, Duration limit) {
        this.directory = directory;
        this.variables = variables;
        this.limit = limit;
    }

    /** Scripts start in the directory, which may be in a mount. */
    public static Shell in(Path directory) {
        String path = Project.launcher().getParent() + ":" + System.getenv("PATH") + ":/usr/sbin:/sbin";
        return new Shell(directory, Map.of("PATH", path, "LC_ALL", "C", "VARVE_CONF", ""), DEFAULT_LIMIT);
    }

    /** The same shell in another directory. */
    public Shell cd(Path other) {
        return new Shell(other, variables, limit);
    }

    /** Sets an environment variable, which is also how to hand a script a path without quoting it. */
    public Shell with(String variable, Object value) {
        Map<String, String> more = new HashMap<>(variables);
        more.put(variable, value.toString());
        return new Shell(directory, more, limit);
    }

    public Shell within(Duration otherLimit) {
        return new Shell(directory, variables, otherLimit);
    }

    /** Returns the result whatever the exit code. Only exceeding the time limit fails the test. */
    public Result run(String script) {
        try (Running running = start(script)) {
            return running.await();
        }
    }

    /** Requires success, and returns the standard output. */
    public String ok(String script) {
        return run(script).ok().text();
    }

    /** Starts a script and goes on. */
    public Running start(String script) {
        return Unchecked.get(() -> {
            Path files = Files.createTempDirectory("varve-script");
            // The script changes directory itself, so that a stuck mount holds up the script and not this JVM.
            Files.writeString(files.resolve("script"), "cd -- \"$1\"; shift; " + script + "\n");
            // --default-signal: a build that runs in the background ignores SIGINT, and scripts must not inherit that.
            ProcessBuilder builder = new ProcessBuilder(
                            "setsid",
                            "env",
                            "--default-signal",
                            "bash",
                            "-e",
                            "-o",
                            "pipefail",
                            files + "/script",
                            directory.toString())
                    .redirectInput(new File("/dev/null"))
                    .redirectOutput(files.resolve("stdout").toFile())
                    .redirectError(files.resolve("stderr").toFile());
            builder.environment().putAll(variables);
            return new Running(script, builder.start(), files, limit);
        });
    }

    /** A script under way. Closing it kills what is left of it, background jobs included. */
    public static final class Running implements AutoCloseable {
        private final String script;
        private final Process process;
        private final Path files;
        private final Duration limit;

        private Running(String script, Process process, Path files, Duration limit) {
            this.script = script;
            this.process = process;
            this.files = files;
            this.limit = limit;
        }

        public boolean isAlive() {
            return process.isAlive();
        }

        /** The shell's pid, which becomes that of a program that it runs with {@code exec}. */
        public long pid() {
            return process.pid();
        }

        /** What it has printed until now; the exit code is -1 while it runs. */
        public Result soFar() {
            return Unchecked.get(() -> new Result(
                    script,
                    process.isAlive() ? -1 : process.exitValue(),
                    ByteString.copyFrom(Files.readAllBytes(files.resolve("stdout"))),
                    new String(Files.readAllBytes(files.resolve("stderr")), StandardCharsets.UTF_8)));
        }

        public Result await() {
            if (!Unchecked.get(() -> process.waitFor(limit.toMillis(), TimeUnit.MILLISECONDS))) {
                throw new AssertionError("Still running after " + limit.toSeconds() + " s: " + soFar());
            }
            return soFar();
        }

        @Override
        public void close() {
            if (process.isAlive()) {
                process.descendants().forEach(ProcessHandle::destroyForcibly);
                process.destroyForcibly();
            }
            Unchecked.run(() -> new ProcessBuilder(
                            "bash", "-c", "kill -KILL -- -$0; rm -r \"$1\"", "" + process.pid(), files.toString())
                    .start()
                    .waitFor());
        }
    }
}
