package io.varve.nativetest.build;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LauncherTest {
    @TempDir
    Path folder;

    @Test
    void itRunsThroughASymlinkWithNoEnvironment() {
        Result result = Shell.in(folder).run("ln -s \"$(command -v varve)\" link; env -i ./link --help");

        assertThat(result.ok().text()).contains("Usage: varve", "cluster", "mount", "fsck", "chunk-server");
        assertThat(result.stderr()).isEmpty();
    }

    @Test
    void itPassesOnTheUsersJvmOptions() {
        Shell shell = Shell.in(folder).with("VARVE_JAVA_OPTS", "-XX:+UseG1GC -Xmx96m -XX:+PrintCommandLineFlags");

        assertThat(shell.ok("varve --version 2>&1"))
                .contains("-XX:+UseG1GC", "MaxHeapSize=" + (96 << 20))
                .containsPattern("Varve \\d+\\.\\d+");
    }

    @Test
    void itSaysWhatItLacks() {
        Shell shell = Shell.in(folder);

        assertThat(shell.run("JAVA_HOME=$PWD varve status").sentence()).contains("install a JDK");
        assertThat(shell.run("mkdir gone; cd gone; rmdir $PWD; varve trash list")
                        .stderr())
                .contains("working directory has been removed");
        assertThat(shell.run("mkdir bin; cp \"$(command -v varve)\" bin; bin/varve status")
                        .sentence())
                .contains("make build");
    }
}
