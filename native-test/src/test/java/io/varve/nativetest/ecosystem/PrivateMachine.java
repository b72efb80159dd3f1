package io.varve.nativetest.ecosystem;

import io.varve.nativetest.harness.Await;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/**
 * Namespaces for the network, mounts and processes, where system services can have accounts, ports and folders of their
 * own. Closing it ends all that runs there.
 */
final class PrivateMachine implements AutoCloseable {
    private static final String PRELUDE = """
            cd "$SCRATCH"; umask 022; PATH=$INSTALLED/bin:$PATH; . "$FILES/$NAME.sh"
            """;

    private final LocalCluster folder = LocalCluster.prepare();
    private final Shell.Running holder;
    private final Shell outside;

    /** Every script begins by reading {@code ecosystem/NAME.sh}. */
    PrivateMachine(String name) {
        // The users of this machine may have no way into the checkout.
        Path installed = folder.scratch().resolve("installed");
        Project.installWithHadoopInto(installed);
        Shell.in(Project.root().resolve("native-test")).with("TO", installed).ok("""
                cp -R src/test/resources/ecosystem target/jobs/hadoop-mapreduce-examples.jar "$TO"
                chmod -R a+rX "$TO"/{ecosystem,*.jar}
                """);
        holder = folder.shell().start("""
                exec unshare --net --mount-proc --pid --fork --kill-child bash -ec \\
                  'ip link set lo up; echo ready; sleep 1h & wait'
                """);
        Await.until("the namespaces are ready", () -> holder.soFar().text().contains("ready"));
        ProcessHandle init = ProcessHandle.of(holder.pid())
                .orElseThrow()
                .children()
                .findFirst()
                .orElseThrow();
        outside = folder.shell()
                .with("INIT", init.pid())
                .with("INSTALLED", installed)
                .with("FILES", installed.resolve("ecosystem"))
                .with("NAME", name)
                .with("JAVA_HOME", System.getProperty("java.home"))
                .within(Duration.ofMinutes(8));
    }

    /** Requires success, and returns the lines of the standard output. */
    List<String> run(String script) {
        return outside.with("SCRIPT", PRELUDE + script)
                .ok("nsenter -t \"$INIT\" --net --mount --pid bash -e -o pipefail -c \"$SCRIPT\"")
                .lines()
                .toList();
    }

    @Override
    public void close() {
        holder.close();
        folder.close();
    }
}
