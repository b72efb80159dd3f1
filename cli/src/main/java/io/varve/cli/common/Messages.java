package io.varve.cli.common;

import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/** Wording for the user. A command fails by throwing, preferably an {@link FsException}, and this words the failure. */
public final class Messages {
    private Messages() {}

    public static String of(Throwable failure) {
        Throwable cause = failure.getCause();
        if (cause != null
                && (failure instanceof ExecutionException
                        || failure instanceof CompletionException
                        || failure instanceof UncheckedIOException)) {
            return of(cause);
        }
        String message = failure.getMessage();
        // For these the JDK's message is the bare path.
        if (failure instanceof NoSuchFileException) {
            return message + ": No such file or directory.";
        } else if (failure instanceof AccessDeniedException) {
            return message + ": Permission denied.";
        } else if (failure instanceof FileAlreadyExistsException || failure instanceof NotDirectoryException) {
            return message + ": A file is in the way.";
        } else if (failure instanceof IOException && message != null) {
            return failure instanceof FsException || message.endsWith(".") ? message : message + ".";
        }
        StackTraceElement[] trace = failure.getStackTrace();
        return "This is a bug in Varve: " + failure + (trace.length == 0 ? "." : ", at " + trace[0] + ".");
    }

    /** Progress is shown only on a terminal. */
    public static boolean stderrIsTerminal() throws IOException {
        return Files.readSymbolicLink(Path.of("/proc/self/fd/2")).toString().matches("/dev/(pts/|tty|console).*");
    }

    /** Such as "1 file" or "2 files". */
    public static String count(long number, String noun) {
        return number + " " + noun + (number == 1 ? "" : "s");
    }
}
