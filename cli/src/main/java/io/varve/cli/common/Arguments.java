package io.varve.cli.common;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.os.EscapedText;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** Reads command-line arguments. Those that are not UTF-8 keep their exact bytes, as {@link EscapedText}. */
public final class Arguments {
    private Arguments() {}

    public static Duration duration(String option, String text) throws FsException {
        try {
            return Units.duration(text);
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "%s must be %s, not '%s'.", option, e.getMessage(), text);
        }
    }

    /** Rereads {@code main}'s arguments from /proc, since the JVM has replaced any bytes that it could not decode. */
    public static String[] exact(String[] given) throws IOException {
        List<String> all = ofProcess("self");
        return all.subList(all.size() - given.length, all.size()).toArray(String[]::new);
    }

    /** A process's whole command line; empty once it has begun to exit. */
    public static List<String> ofProcess(String pid) throws IOException {
        List<String> terminated = Splitter.on('\0')
                .splitToList(Files.readString(Path.of("/proc", pid, "cmdline"), StandardCharsets.ISO_8859_1));
        return terminated.subList(0, terminated.size() - 1).stream()
                .map(raw -> EscapedText.text(ByteString.copyFrom(raw, StandardCharsets.ISO_8859_1)))
                .toList();
    }
}
