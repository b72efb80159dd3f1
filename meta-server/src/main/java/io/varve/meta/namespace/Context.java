package io.varve.meta.namespace;

import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.protocol.wire.Caller;
import java.util.concurrent.TimeUnit;

/** Who asks for a change, and when. The time is the log entry's, since a local clock would differ between members. */
public record Context(MetaState state, Caller caller, long session, long nowNanos, boolean clearsSetId) {
    boolean isAt(int featureLevel) {
        return state.level() >= featureLevel;
    }

    /** A client's time, held within five minutes of the cluster's. */
    long plausible(long timeNanos) {
        long skew = TimeUnit.MINUTES.toNanos(5);
        return Math.max(nowNanos - skew, Math.min(timeNanos, nowNanos + skew));
    }

    Context as(Caller other) {
        return new Context(state, other, session, nowNanos, clearsSetId);
    }

    InodeTable inodes() {
        return state.inodes;
    }
}
