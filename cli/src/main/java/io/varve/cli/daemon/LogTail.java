package io.varve.cli.daemon;

import com.google.common.primitives.Bytes;
import io.varve.cli.common.Sentences;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Follows what a daemon adds to its log, for the lines that say how it is. */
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

    /** Takes in the whole lines that are new. */
    public void read() throws IOException {
        long end = file.toFile().length();
        if (end < offset) {
            // The daemon has put the older part aside.
            offset = 0;
        }
        for (long before = -1; offset < end && offset > before; ) {
            before = offset;
            read((int) Math.min(STEP_BYTES, end - offset));
        }
    }

    /** The sentence with which the daemon failed. */
    public Optional<String> sentence() {
        return Optional.ofNullable(sentence);
    }

    boolean saidReady() {
        return ready;
    }

    /** The end of a sentence about a daemon that gave none itself. */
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
        ready |= line.endsWith(Foreground.READY);
        if (line.startsWith(Sentences.PREFIX)) {
            sentence = line.substring(Sentences.PREFIX.length());
        }
        if (!line.isBlank() && !line.startsWith("\t")) {
            lastLine = line;
        }
    }
}
