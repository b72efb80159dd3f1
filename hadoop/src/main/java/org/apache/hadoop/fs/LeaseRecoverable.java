package org.apache.hadoop.fs;

import java.io.IOException;

/**
 * Hadoop has this interface only from 3.3.6, and Varve's file system could not be loaded without it. It must stay the
 * same as Hadoop's, since whichever comes first on the class path is used.
 */
public interface LeaseRecoverable {
    boolean recoverLease(Path file) throws IOException;

    boolean isFileClosed(Path file) throws IOException;
}
