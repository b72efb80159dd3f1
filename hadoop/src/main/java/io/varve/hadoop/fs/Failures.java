package io.varve.hadoop.fs;

import io.varve.client.model.ClusterPath;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InterruptedIOException;
import org.apache.hadoop.fs.ClusterStorageCapacityExceededException;
import org.apache.hadoop.fs.FileAlreadyExistsException;
import org.apache.hadoop.fs.ParentNotDirectoryException;
import org.apache.hadoop.security.AccessControlException;

/** Varve's error codes as the exceptions that programs written for HDFS catch. */
final class Failures {
    private Failures() {}

    static IOException translate(FsException failure, ClusterPath path) {
        String sentence =
                failure.getMessage().startsWith("/") ? failure.getMessage() : path + ": " + failure.getMessage();
        IOException translated = switch (failure.code()) {
            case ENOENT, ESTALE -> notFound(path);
            case EEXIST -> new FileAlreadyExistsException(sentence);
            case ENOTDIR -> new ParentNotDirectoryException(sentence);
            case EACCES, EPERM, EROFS -> new AccessControlException(sentence);
            case ENOSPC, EDQUOT -> new ClusterStorageCapacityExceededException(sentence);
            case EINTR -> {
                Thread.currentThread().interrupt();
                yield new InterruptedIOException(sentence);
            }
            default -> new IOException(sentence);
        };
        translated.addSuppressed(failure);
        return translated;
    }

    static FileNotFoundException notFound(ClusterPath path) {
        return new FileNotFoundException("File does not exist: " + path);
    }

    /** Whether the failure means that the path does not exist, or no longer does. */
    static boolean isAbsence(FsException failure) {
        return failure.code() == Code.ENOENT || failure.code() == Code.ESTALE || failure.code() == Code.ENOTDIR;
    }
}
