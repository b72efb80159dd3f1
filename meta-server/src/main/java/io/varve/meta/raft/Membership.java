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
}
