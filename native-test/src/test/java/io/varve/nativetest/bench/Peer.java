package io.varve.nativetest.bench;

import com.google.common.base.Preconditions;
import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/** Another system with three copies, from a script that takes {@code up DIR} and {@code down DIR}. */
final class Peer implements AutoCloseable {
    final Path script;
    final Path folder;
    private final Shell shell;

    Peer(Path script) throws IOException {
        Preconditions.checkArgument(Files.exists(script), "There is no %s", script);
        this.script = script.toAbsolutePath();
        folder = Files.createTempDirectory("varve-peer");
        shell = Shell.in(Path.of("/"))
                .with("SCRIPT", this.script)
                .with("DIR", folder)
                .within(Duration.ofMinutes(10));
        // Otherwise its daemons would be left running if the benchmark is interrupted.
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    }

    /**
     * Starts it. Returns the seconds until its first accepted write, if its script reports that, or else until the
     * script ended.
     */
    double up() {
        return Double.parseDouble(shell.ok("""
start=$EPOCHREALTIME
bash "$SCRIPT" up "$DIR" | { sed '/accepted a write/q' > /dev/null; awk "BEGIN { print $EPOCHREALTIME - $start }"; cat > /dev/null; }
"""));
    }

    void down() {
        shell.ok("bash \"$SCRIPT\" down \"$DIR\"");
    }

    @Override
    public synchronized void close() {
        if (Files.exists(folder)) {
            down();
            shell.ok("rm -rf --one-file-system \"$DIR\"");
        }
    }
}
