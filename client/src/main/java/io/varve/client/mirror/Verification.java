package io.varve.client.mirror;

import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import java.time.Instant;
import java.util.Optional;

/** Reads all of a source and of its copy, and compares them. */
public final class Verification {
    private Verification() {}

    /** Is told of each difference, one at a time. */
    public interface Listener {
        void differs(ClusterPath path, String what);
    }

    /**
     * A target that follows the source is compared as its last whole round has it, with the snapshot that the round was
     * made from; later rounds go on meanwhile. Any other two directories are compared as they are.
     *
     * @return the time of that round, if it was one
     */
    public static Optional<Instant> run(
            MirrorDirectory source, MirrorDirectory target, MirrorMeter meter, Listener listener) throws FsException {
        MirrorTarget known = target.mirrors().getTarget();
        if (known.getPromoted() || !source.is(known.getSource())) {
            compare(source, source.stat(), target, target.stat(), meter, listener);
            return Optional.empty();
        }
        MirrorTarget state = target.step(MirrorStep.newBuilder().setHold(Empty.getDefaultInstance()));
        if (!state.hasOrigin()) {
            throw FsException.of(Code.ENOENT, "%s has had no whole round yet.", target.path());
        }
        compare(
                source,
                source.require(state.getOrigin()),
                target,
                target.snapshot(state.getShownName()),
                meter,
                listener);
        return Optional.of(Instant.ofEpochMilli(state.getOrigin().getTakenMillis()));
    }

    private static void compare(
            MirrorDirectory source,
            Stat original,
            MirrorDirectory target,
            Stat copy,
            MirrorMeter meter,
            Listener listener)
            throws FsException {
        meter.expect(new RoundDifference(source, null, original).estimateBytes());
        Walk walk = new Walk();
        Object oneAtATime = new Object();
        new TreeComparison(source.fs(), target.fs(), walk, meter, true, (path, what) -> {
                    synchronized (oneAtATime) {
                        listener.differs(path, what);
                    }
                })
                .tree(source.path(), original, copy);
        walk.finish();
    }
}
