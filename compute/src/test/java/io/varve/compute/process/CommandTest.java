package io.varve.compute.process;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.LocalUsers;
import io.varve.protocol.wire.Code;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(30)
class CommandTest {
    private static final TaskProcess.Feed TWO_LINES = stdin -> stdin.write("a\nb\n".getBytes(UTF_8));

    private final ByteArrayOutputStream stdout = new ByteArrayOutputStream();
    private final StderrTail stderr = new StderrTail();
    private final Map<String, String> shipped = new HashMap<>();
    private TaskProcess.Allowance allowance = new TaskProcess.Allowance(1 << 30, Duration.ofSeconds(20));
    private Sandbox sandbox;

    @TempDir
    private Path data;

    @BeforeEach
    void makeSandbox() throws IOException {
        sandbox = new Sandbox(data);
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", textBlock = """
            grep z => 0 => ''
            /bin/grep z | sort => 0 => ''
            (grep z) | wc -l => 0 => 0
            if grep -q z; then echo found; else echo none; fi => 0 => none
            grep z; echo $? => 0 => 1
            yes | head -1 => 0 => y
            (yes | head -1) => 0 => y
            yes | head -1 && echo skipped => 141 => y
            bash -eo pipefail -c 'yes | head -1; echo skipped' => 141 => y
            set -e; grep z; echo skipped => 1 => ''
            n=0; while read -r x; do ((n++)); done; echo $n => 0 => 2
            false | cat || echo handled => 0 => handled
            grep z /missing | cat => 2 => ''
            false | grep z => 1 => ''
            (false | grep z) | cat => 1 => ''
            grep a | false => 1 => ''
            grep -q z || false => 1 => ''
            false | cat; echo later => 1 => later
            missing-program | cat => 127 => ''
            kill -KILL $$ => 137 => ''
            """)
    void onlyGrepFindingNothingAndABrokenPipeAreForgiven(String command, int status, String output) throws IOException {
        assertThat(run(command, TWO_LINES)).isEqualTo(status);
        assertThat(stdout.toString(UTF_8).strip()).isEqualTo(output);
    }

    @Test
    void aCommandMayStopReading() throws IOException {
        assertThat(run("head -c 3", CommandTest::endlessInput)).isZero();
        assertThat(stdout.size()).isEqualTo(3);
    }

    @Test
    void aFailedReadIsNeverTakenForTheEndOfTheInput() {
        assertThatThrownBy(() -> run("wc -l", stdin -> {
                    throw FsException.of(Code.EIO, "Every copy is damaged.");
                }))
                .hasMessage("Every copy is damaged.");
        assertThat(stdout.size()).isZero();
    }

    @ParameterizedTest
    @CsvSource({
        "'#!/bin/sh\r\ncat\r\n', CRLF",
        "'#!/usr/bin/env sh\r\ncat\r\n', CRLF",
        "'\uFEFF#!/usr/bin/awk -f\n{print}', BOM"
    })
    void aScriptSavedOnWindowsIsNamedAsTheCause(String script, String cause) throws IOException {
        shipped.put("naïve.sh", script);

        assertThat(run("cat | naïve.sh", TWO_LINES)).isEqualTo(127);
        assertThat(stderr.bytes().toStringUtf8()).contains("naïve.sh has", cause);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whatACommandLeavesRunningEndsWithIt(boolean namespace) throws IOException {
        sandbox = new Sandbox(data, namespace, null);
        String seconds = "600." + ProcessHandle.current().pid();

        // The sleep holds stdout open, so returning at all shows that it is gone.
        assertThat(run("(sleep " + seconds + " &); echo started", TWO_LINES)).isZero();

        assertThat(ProcessHandle.allProcesses()
                        .map(process -> process.info().commandLine().orElse("")))
                .noneMatch(line -> line.contains(seconds));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "touch f; ln -s $KEPT link",
                "mkdir -p a/b; ln -s $KEPT a/link",
                "rm -r .varve; ln -s $KEPT .varve"
            })
    void aTasksFolderGoesWithItAndWhatItLinkedToStays(String command, @TempDir Path kept) throws IOException {
        Files.createFile(kept.resolve("rules.sh"));

        run("pwd; KEPT=" + kept + "; " + command, TWO_LINES);

        assertThat(Path.of(stdout.toString(UTF_8).strip())).isAbsolute().doesNotExist();
        assertThat(kept.resolve("rules.sh")).exists();
    }

    @Test
    void silenceHasALimit() {
        allowance = new TaskProcess.Allowance(1 << 30, Duration.ofMillis(100));

        assertThatThrownBy(() -> run("sleep 600", TWO_LINES)).hasMessageContaining("neither read nor wrote for 100 ms");
    }

    @Test
    void memoryHasALimit() {
        allowance = new TaskProcess.Allowance(16 << 20, Duration.ofSeconds(20));

        assertThatThrownBy(() -> run("head -c 40M /dev/zero | tail | sleep 600", TWO_LINES))
                .hasMessageContaining("more than its 16.0 MiB of memory");
    }

    @Test
    void pagesThatForksShareCountOnceAndTheirOwnCountEach() throws IOException {
        allowance = new TaskProcess.Allowance(64 << 20, Duration.ofSeconds(20));
        String forks = "python3 -c 'import os, time; shared = b\"a\" * 2**24; os.fork(); os.fork(); os.fork(); %s'";

        assertThat(run(forks.formatted("time.sleep(0.7)"), TWO_LINES)).isZero();
        assertThatThrownBy(() -> run(forks.formatted("own = b\"b\" * 2**24; time.sleep(600)"), TWO_LINES))
                .hasMessageContaining("more than its 64.0 MiB of memory");
    }

    @Test
    void outputThatIsLostToAnyThrowableFailsTheCommand() throws IOException {
        OutputStream broken = new OutputStream() {
            @Override
            public void write(int value) {
                CommandTest.<RuntimeException>throwUnchecked(new Throwable("lost"));
            }
        };
        try (TaskFolder folder = new TaskFolder(sandbox, false)) {
            TaskProcess process = folder.start(LocalUsers.self(), ByteString.copyFromUtf8("echo a"), Map.of());

            assertThatThrownBy(() -> process.run(TWO_LINES, broken, stderr, allowance))
                    .hasMessageContaining("lost");
        }
    }

    @Test
    void onlyTheEndOfStderrIsKept() throws IOException {
        run("seq 100000 >&2", TWO_LINES);

        assertThat(stderr.bytes().toStringUtf8()).hasSize(StderrTail.KEPT_BYTES).endsWith("99999\n100000\n");
    }

    private int run(String command, TaskProcess.Feed feed) throws IOException {
        try (TaskFolder folder = new TaskFolder(sandbox, false)) {
            for (Map.Entry<String, String> file : shipped.entrySet()) {
                folder.add(
                        ByteString.copyFromUtf8(file.getKey()),
                        ByteString.copyFromUtf8(file.getValue()).newInput());
            }
            return folder.start(LocalUsers.self(), ByteString.copyFromUtf8(command), Map.of())
                    .run(feed, stdout, stderr, allowance);
        }
    }

    @SuppressWarnings("unchecked") // Throws a checked exception undeclared, as Scala or Kotlin code can.
    private static <T extends Throwable> void throwUnchecked(Throwable thrown) throws T {
        throw (T) thrown;
    }

    private static void endlessInput(OutputStream stdin) throws IOException {
        while (true) {
            stdin.write(new byte[4096]);
        }
    }
}
