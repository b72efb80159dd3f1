package io.varve.fuse.cache;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A shell that spins stands for a reader that has been preempted, and has never called the mount. */
@Timeout(30)
class PageReadersTest {
    private static final String SPIN = "echo; while :; do :; done";

    private final List<Process> started = new ArrayList<>();
    private Path file;
    private PageReaders readers;

    @BeforeEach
    void makeFile(@TempDir Path folder) throws IOException {
        file = Files.createFile(folder.resolve("f"));
        readers = new PageReaders(new FileHolders(inode()));
    }

    @AfterEach
    void stop() {
        started.forEach(Process::destroyForcibly);
    }

    @Test
    void aProcessThatStartsWithTheFileAfterASearchIsFoundByEveryLaterOne() throws IOException {
        readers.suspects();
        int heir = (int) start("exec 3< \"$0\"; exec sh -c '" + SPIN + "'").pid();

        assertThat(readers.suspects()).contains(heir);
        assertThat(readers.suspects()).contains(heir);
    }

    @Test
    void aHolderThatSleptThroughOneSearchIsFoundByTheNext() throws IOException {
        Process holder = start("exec 3< \"$0\"; echo; read line; " + SPIN);
        readers.suspects();
        resume(holder);

        assertThat(readers.suspects()).contains((int) holder.pid());
    }

    @Test
    void aProcessThatLackedTheFileIsExaminedAgainOnceItOpensIt() throws IOException {
        FileHolders holders = new FileHolders(inode());
        Process opener = start("echo; read line; exec 3< \"$0\"; " + SPIN);
        holders.busyThreads(List.of());
        holders.opening((int) opener.pid());
        resume(opener);

        assertThat(holders.busyThreads(List.of())).contains((int) opener.pid());
    }

    @Test
    void aProcessThatOnlyWritesIsNotWaitedFor() throws IOException {
        int writer = (int) start("exec 3>> \"$0\"; " + SPIN).pid();

        assertThat(readers.suspects()).doesNotContain(writer);
    }

    private long inode() throws IOException {
        return (Long) Files.getAttribute(file, "unix:ino");
    }

    private Process start(String script) throws IOException {
        Process process = new ProcessBuilder("sh", "-c", script, file.toString()).start();
        started.add(process);
        assertThat(process.getInputStream().read()).isEqualTo('\n');
        return process;
    }

    private static void resume(Process process) throws IOException {
        process.getOutputStream().close();
        assertThat(process.getInputStream().read()).isEqualTo('\n');
    }
}
