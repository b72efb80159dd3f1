package org.apache.hadoop.fs;

import java.io.IOException;

/**
 * A copy of Hadoop's interface, which exists only from 3.3.6 and without which Varve's file system could not be loaded.
 * It must stay identical to Hadoop's, since whichever comes first on the class path is used.
 */
public interface LeaseRecoverable {
    boolean recoverLease(Path file) throws IOException;

    boolean isFileClosed(Path file) throws IOException;
}
