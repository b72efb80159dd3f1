package io.varve.cli.daemon;

import com.google.common.primitives.Bytes;
import io.varve.daemon.runtime.DaemonRunner;
import io.varve.protocol.error.ErrorLine;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Follows a daemon's log, to find its "ready" line or its error message. */
public final class LogTail {
    private static final int STEP_BYTES = 1 << 20;

    private final Path file;
    private long offset;
    private boolean ready;
    private @Nullable String sentence;
    private @Nullable String lastLine;

    private LogTail(Path file) {
        this.file = file;
        offset = file.toFile().length();
    }

    public static LogTail fromNow(Path file) {
        return new LogTail(file);
    }

    /** Reads the complete lines that have been added since the last call. */
    public void read() throws IOException {
        long end = file.toFile().length();
        if (end < offset) {
            // The log has been rotated.
            offset = 0;
        }
        for (long before = -1; offset < end && offset > before; ) {
            before = offset;
            read((int) Math.min(STEP_BYTES, end - offset));
        }
    }

    /** The error message with which the daemon exited, if any. */
    public Optional<String> sentence() {
        return Optional.ofNullable(sentence);
    }

    boolean saidReady() {
        return ready;
    }

    /** The last line of the log, worded to end an error message, for a daemon that exited without giving one. */
    String lastWords() {
        return lastLine == null ? "." : "; its last words were: " + lastLine;
    }

    private void read(int length) throws IOException {
        byte[] bytes = new byte[length];
        try (RandomAccessFile log = new RandomAccessFile(file.toFile(), "r")) {
            log.seek(offset);
            log.readFully(bytes);
        }
        int whole = Bytes.lastIndexOf(bytes, (byte) '\n') + 1;
        offset += whole;
        new String(bytes, 0, whole, StandardCharsets.UTF_8).lines().forEach(this::note);
    }

    private void note(String line) {
        ready |= line.endsWith(DaemonRunner.READY);
        if (line.startsWith(ErrorLine.PREFIX)) {
            sentence = line.substring(ErrorLine.PREFIX.length());
        }
        if (!line.isBlank() && !line.startsWith("\t")) {
            lastLine = line;
        }
    }
}
