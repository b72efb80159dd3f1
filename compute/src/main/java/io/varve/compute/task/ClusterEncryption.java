package io.varve.compute.task;

import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.LeaderLine;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;

/** Whether the cluster is encrypted, so that tasks must leave no plain text on a disk. */
public final class ClusterEncryption {
    /** Short, so that a frozen leader is given up for the next. */
    private static final Duration PROBE_LIMIT = Duration.ofSeconds(5);

    private final LeaderLine leader;
    private volatile boolean on;

    public ClusterEncryption(LeaderLine leader) {
        this.leader = leader;
    }

    /** Asks the leader each time until the answer is yes, since encryption can be turned on but never off. */
    boolean isOn() throws FsException {
        if (!on
                && leader.call(MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()), PROBE_LIMIT)
                                .getLeadership()
                                .getEncryption()
                                .getKey()
                        != Keys.PLAIN) {
            on = true;
        }
        return on;
    }
}
