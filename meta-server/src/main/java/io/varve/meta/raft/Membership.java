package io.varve.meta.raft;

import io.varve.meta.leader.Group;
import java.io.Closeable;
import java.io.IOException;

/** This server's part in the group. */
public interface Membership extends Group, Closeable {
    void start() throws IOException;

    boolean knowsLeader();

    /** Drops the log before the newest checkpoint, in the background. */
    void purgeLog();

    /** The index of the oldest entry that is still in a file of the log; the highest number if there is none. */
    long firstStoredIndex() throws IOException;

    /** The log is dropped in whole files. Once so much has been appended, the file that was open before is closed. */
    int logFileBytes();
}
