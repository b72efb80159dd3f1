package io.varve.cli.fs;

import com.google.common.base.CharMatcher;
import io.varve.cli.common.Messages;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;

/** A failure in Hadoop's words: {@code `PATH': Reason}. */
final class PathFailure extends IOException {
    static final String ABSENT = "No such file or directory";
    static final String EXISTS = "File exists";
    static final String DIRECTORY = "Is a directory";
    static final String NOT_DIRECTORY = "Is not a directory";
    static final String NOT_EMPTY = "Directory is not empty";

    private static final long serialVersionUID = 1;

    PathFailure(String path, String reason) {
        super("`" + path + "': " + reason);
    }

    PathFailure(FileRef place, String reason) {
        this(place.shown(), reason);
    }

    static PathFailure of(String path, IOException failure) {
        return failure instanceof PathFailure named ? named : new PathFailure(path, reason(failure));
    }

    static String reason(IOException failure) {
        if (failure instanceof NoSuchFileException) {
            return ABSENT;
        } else if (failure instanceof AccessDeniedException) {
            return "Permission denied";
        } else if (failure instanceof FileAlreadyExistsException) {
            return EXISTS;
        } else if (failure instanceof DirectoryNotEmptyException) {
            return NOT_EMPTY;
        } else if (failure instanceof FileSystemException local && local.getReason() != null) {
            return local.getReason();
        }
        String sentence = Messages.of(failure);
        // Remove the "PATH: " prefix that the client adds, since the caller adds its own.
        int start = sentence.startsWith("/") && sentence.contains(": ") ? sentence.lastIndexOf(": ") + 2 : 0;
        return CharMatcher.is('.').trimTrailingFrom(sentence.substring(start));
    }
}
