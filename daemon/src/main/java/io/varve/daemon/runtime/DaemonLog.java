package io.varve.daemon.runtime;

import com.google.common.base.Ascii;
import io.varve.protocol.error.ErrorLine;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A daemon's stderr. slf4j-simple prints each event with println(String), and its stack trace with println(Object).
 * This stream keeps each event on one line, rate-limits repeated warnings, and adds syslog priorities for the journal.
 */
public final class DaemonLog extends PrintStream {
    /** An environment variable that names the file behind stderr, if Varve opened that file and so may rotate it. */
    public static final String FILE_VARIABLE = "VARVE_LOG_FILE";

    private static final Path STDERR = Path.of("/proc/self/fd/2");
    private static final long MAX_FILE_BYTES = 16 << 20;
    private static final int MAX_LINE_CHARACTERS = 16 << 10;
    private static final Pattern EVENT = Pattern.compile("(?:\\S+ )?(TRACE|DEBUG|INFO|WARN|ERROR) ");
    private static final Map<String, String> PRIORITIES =
            Map.of("TRACE", "<7>", "DEBUG", "<7>", "INFO", "<6>", "WARN", "<4>", "ERROR", "<3>");

    private final boolean journal;
    private final @Nullable Path file;
    private final LogRateLimiter repeats;
    private String priority = "";
    private boolean muted;

    DaemonLog(OutputStream out, boolean journal, @Nullable Path file, LongSupplier nanos) {
        super(out, true, StandardCharsets.UTF_8);
        this.journal = journal;
        this.file = file;
        repeats = new LogRateLimiter(nanos);
    }

    /** Must be called before the first logger is created. Settings from VARVE_JAVA_OPTS take precedence. */
    static void install() throws IOException {
        String stream = System.getenv("JOURNAL_STREAM");
        boolean journal = stream != null && stream.endsWith(":" + Files.getAttribute(STDERR, "unix:ino"));
        Map.of(
                        "defaultLogLevel", "info",
                        "log.org.apache.ratis", "warn",
                        "log.net.openhft", "warn",
                        "showDateTime", Boolean.toString(!journal))
                .forEach((key, value) -> System.getProperties().putIfAbsent("org.slf4j.simpleLogger." + key, value));
        String file = System.getenv(FILE_VARIABLE);
        System.setErr(new DaemonLog(
                new FileOutputStream(FileDescriptor.err),
                journal,
                file == null ? null : Path.of(file),
                System::nanoTime));
        JdkLogBridge.forward();
    }

    @Override
    public synchronized void println(@Nullable String text) {
        String line = Ascii.truncate(String.valueOf(text), MAX_LINE_CHARACTERS, "...");
        Matcher event = EVENT.matcher(line);
        boolean logged = !line.startsWith(ErrorLine.PREFIX) && event.lookingAt();
        String level = logged ? event.group(1) : "ERROR";
        long leftOut = logged && (level.equals("WARN") || level.equals("ERROR"))
                ? repeats.admit(line.substring(event.end()))
                : 0;
        muted = leftOut == LogRateLimiter.LEAVE_OUT;
        priority = journal ? PRIORITIES.getOrDefault(level, "") : "";
        if (!muted) {
            keepFileBounded();
            emit(ErrorLine.printable(journal && logged ? line.substring(event.end()) : line)
                    + (leftOut > 0 ? " (" + leftOut + " like it were left out)" : ""));
        }
    }

    @Override
    public synchronized void println(@Nullable Object traceLine) {
        String line = Ascii.truncate(String.valueOf(traceLine), MAX_LINE_CHARACTERS, "...");
        if (!muted) {
            emit("\t" + ErrorLine.printable(line.strip()));
        }
    }

    /** The JVM's report of an uncaught exception begins with this call, and must never be rate-limited. */
    @Override
    public synchronized void print(@Nullable String text) {
        muted = false;
        super.print(text);
    }

    private void emit(String line) {
        super.print(priority + line + "\n");
    }

    /** Rotates by copying and truncating, since a Java process cannot reopen its stderr. */
    private void keepFileBounded() {
        if (file == null || STDERR.toFile().length() < MAX_FILE_BYTES) {
            return;
        }
        try (FileChannel own = FileChannel.open(STDERR, StandardOpenOption.WRITE)) {
            try {
                if (Files.exists(file) && Files.isSameFile(file, STDERR)) {
                    Files.copy(file, Path.of(file + ".1"), StandardCopyOption.REPLACE_EXISTING);
                }
            } finally {
                own.truncate(0);
            }
        } catch (IOException e) {
            emit("The older part of this log could not be put aside: " + e);
        }
    }
}
