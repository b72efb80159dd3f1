package io.varve.cli.common;

import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** Runs a system tool. It sets no limit on time or output, so use it only for tools that are bounded themselves. */
public final class Programs {
    private Programs() {}

    /** Returns the output. If the program fails, throws with the given complaint and the output's last line. */
    public static String run(List<String> command, String complaint) throws IOException {
        Process process = new ProcessBuilder(command)
                .redirectInput(new File("/dev/null"))
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
        if (Waits.await(process.onExit()).exitValue() != 0) {
            throw FsException.of(Code.EIO, "%s (%s).", complaint, output.substring(output.lastIndexOf('\n') + 1));
        }
        return output;
    }
}
