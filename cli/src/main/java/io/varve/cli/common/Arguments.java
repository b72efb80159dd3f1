package io.varve.cli.common;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/**
 * Command-line arguments as their exact bytes. One that is UTF-8 is an ordinary string; in any other, each byte above
 * 127 is held as a lone surrogate, which no text contains.
 */
public final class Arguments {
    private static final int ESCAPE = 0xDC00;

    private Arguments() {}

    public static Duration duration(String option, String text) throws FsException {
        try {
            return Units.duration(text);
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "%s must be %s, not '%s'.", option, e.getMessage(), text);
        }
    }

    /** The arguments of {@code main} again, from the kernel: the JVM has replaced the bytes that it could not decode. */
    public static String[] exact(String[] given) throws IOException {
        List<String> all = ofProcess("self");
        return all.subList(all.size() - given.length, all.size()).toArray(String[]::new);
    }

    /** A process's whole command line; empty once it has begun to exit. */
    public static List<String> ofProcess(String pid) throws IOException {
        List<String> terminated = Splitter.on('\0')
                .splitToList(Files.readString(Path.of("/proc", pid, "cmdline"), StandardCharsets.ISO_8859_1));
        return terminated.subList(0, terminated.size() - 1).stream()
                .map(raw -> text(ByteString.copyFrom(raw, StandardCharsets.ISO_8859_1)))
                .toList();
    }

    /** The bytes that were given for an argument, or for a part of one. */
    public static ByteString bytes(String argument) {
        ByteString plain = ByteString.copyFromUtf8(argument);
        if (plain.toStringUtf8().equals(argument)) {
            return plain;
        }
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        argument.codePoints().forEach(point -> {
            if ((point & ~0xFF) == ESCAPE) {
                bytes.write(point);
            } else {
                bytes.writeBytes(Character.toString(point).getBytes(StandardCharsets.UTF_8));
            }
        });
        return ByteString.copyFrom(bytes.toByteArray());
    }

    /** The opposite of {@link #bytes}. */
    public static String text(ByteString bytes) {
        if (bytes.isValidUtf8()) {
            return bytes.toStringUtf8();
        }
        StringBuilder text = new StringBuilder();
        for (byte value : bytes.toByteArray()) {
            text.append((char) (value < 0 ? ESCAPE | Byte.toUnsignedInt(value) : value));
        }
        return text.toString();
    }
}
