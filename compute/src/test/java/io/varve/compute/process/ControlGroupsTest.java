package io.varve.compute.process;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** On a plain folder that stands for the daemon's cgroup. */
class ControlGroupsTest {
    @TempDir
    private Path own;

    @Test
    void aGroupThatHoldsAnotherProcessIsLeftAlone() throws IOException {
        Files.writeString(own.resolve("cgroup.procs"), "7\n8\n");

        assertThat(ControlGroups.takeOver(own, 7)).isNull();
        assertThat(own.resolve("daemon")).doesNotExist();
    }

    @Test
    void theDaemonStepsAsideAndATaskIsLimitedAndKilledInItsOwnGroup() throws IOException {
        Files.writeString(own.resolve("cgroup.procs"), "7\n");
        Files.writeString(own.resolve("cgroup.controllers"), "cpu memory\n");

        Path task = ControlGroups.takeOver(own, 7).create("task");
        Files.createFile(task.resolve("memory.max"));
        Files.createFile(task.resolve("cgroup.kill"));
        Files.writeString(task.resolve("cgroup.events"), "populated 0\n");
        Files.writeString(task.resolve("memory.events"), "oom 1\noom_kill 10\n");
        ControlGroups.limitMemory(task, 4096);

        assertThat(ControlGroups.end(task)).isTrue();
        assertThat(own.resolve("daemon/cgroup.procs")).hasContent("7");
        assertThat(own.resolve("cgroup.subtree_control")).hasContent("+memory");
        assertThat(task.resolve("memory.max")).hasContent("4096");
        assertThat(task.resolve("cgroup.kill")).hasContent("1");
    }
}
