package io.varve.nativetest.harness;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import java.util.List;

/** How a script ended. */
public record Result(String script, int exitCode, ByteString stdout, String stderr) {
    private static final int SHOWN_CHARACTERS = 4000;

    /** The standard output as UTF-8. */
    public String text() {
        return stdout.toStringUtf8();
    }

    public List<String> lines() {
        return text().lines().toList();
    }

    /** Requires exit code 0. */
    public Result ok() {
        if (exitCode != 0) {
            throw new AssertionError("Expected success from " + this);
        }
        return this;
    }

    /** Requires that a varve command failed with exactly one line of error on stderr, and returns that message. */
    public String sentence() {
        if (exitCode == 0 || !stderr.matches("varve: [^\n]+\n")) {
            throw new AssertionError("Expected a failure with one sentence from " + this);
        }
        return stderr.substring("varve: ".length()).strip();
    }

    @Override
    public String toString() {
        return "%s%n-- exit code %d, stdout:%n%s%n-- stderr:%n%s"
                .formatted(
                        script.strip(),
                        exitCode,
                        Ascii.truncate(text(), SHOWN_CHARACTERS, "..."),
                        Ascii.truncate(stderr, SHOWN_CHARACTERS, "..."));
    }
}
