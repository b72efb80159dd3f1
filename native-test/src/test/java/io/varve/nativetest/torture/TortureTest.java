package io.varve.nativetest.torture;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.nativetest.harness.Project;
import io.varve.nativetest.harness.Result;
import io.varve.nativetest.harness.Shell;
import java.time.Duration;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class TortureTest {
    @Test
    void aShortRunLosesNothing() {
        Result run = Shell.in(Project.root())
                .within(Duration.ofMinutes(4))
                .with("JAVA", System.getProperty("java.home") + "/bin/java")
                .run("""
                        exec unshare --net --mount "$JAVA" -XX:TieredStopAtLevel=1 -cp "$PWD/native-test/target/test-classes:$PWD/cli/target/lib/*" \\
                          io.varve.nativetest.torture.Torture --rounds 7 \\
                          --kinds rot-every-copy,lose-replies,kill-leader,freeze-replica,isolate-leader,fill-chunk-disk,power-cut-all""");

        assertThat(run.text()).as(run.stderr()).contains("PASSED with SEED=");
        assertThat(run.exitCode()).isZero();
    }
}
