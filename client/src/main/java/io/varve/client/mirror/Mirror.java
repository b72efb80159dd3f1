package io.varve.client.mirror;

import com.google.protobuf.ByteString;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.SourceSnapshot;
import io.varve.protocol.wire.Summary;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/**
 * Brings a target up to date with its source, once {@link Pairing} has joined the two. All that it must remember is in
 * the target's cluster, so after a kill at any step another run goes on, from any machine.
 */
public final class Mirror {

    private static final Duration POLL = Duration.ofMillis(250);

    /** Failures that mending the source cannot end, since the round copies a snapshot from before that. */
    private static final Set<Code> HOPELESS = EnumSet.of(
            Code.EPERM,
            Code.EACCES,
            Code.EINVAL,
            Code.EBUSY,
            Code.ENOENT,
            Code.EEXIST,
            Code.ENOTEMPTY,
            Code.ENOTDIR,
            Code.EISDIR,
            Code.CHUNK_DAMAGED);

    private final MirrorDirectory source;
    private final MirrorDirectory target;
    private final Copiers copiers;
    private final MirrorMeter meter;
    private final SnapshotNames names;

    /** What the target shows after a run, and whether that is another snapshot than before. */
    public record Outcome(Instant asOf, ByteString snapshot, boolean changed) {}

    public Mirror(MirrorDirectory source, MirrorDirectory target, Copiers copiers, MirrorMeter meter) {
        this.source = source;
        this.target = target;
        this.copiers = copiers;
        this.meter = meter;
        names = new SnapshotNames(source, target);
    }

    /** Returns when the target shows the source as it was at some moment during this call. */
    public Outcome run() throws FsException {
        MirrorTarget state = begin();
        ByteString shown = state.getShownName();
        // Another run may leave a round unfinished between two of these.
        for (SourceSnapshot tried = SourceSnapshot.getDefaultInstance();
                state.hasPending() && !state.getPending().equals(tried) && source.find(state.getPending()) != null; ) {
            tried = state.getPending();
            resume(state);
            state = begin();
        }
        MirrorDirectory live = target.inRound(state.getRound());
        if (!state.hasOrigin()) {
            new Rollback(live).toEmpty();
        } else if (state.getUnfinished()) {
            new Rollback(live).toShown(state);
        }
        // First, or each try that fails before it is staged would leave a snapshot.
        prune(state);
        ByteString name = names.of(state.getRound());
        long nowMillis = System.currentTimeMillis();
        Stat after = source.takeSnapshot(name);
        RoundDifference difference = differenceTo(after, state);
        MirrorTarget whole;
        if (difference.isEmpty()) {
            whole = finish(
                    live,
                    ByteString.EMPTY,
                    state.getOrigin().toBuilder().setTakenMillis(nowMillis).build());
        } else {
            MirrorStep.Stage.Builder stage = MirrorStep.Stage.newBuilder()
                    .setPending(SourceSnapshot.newBuilder()
                            .setName(name)
                            .setTop(after.inode())
                            .setTakenMillis(nowMillis));
            whole = complete(live.step(MirrorStep.newBuilder().setStage(stage)), difference);
        }
        return new Outcome(
                Instant.ofEpochMilli(nowMillis),
                whole.getShownName(),
                !whole.getShownName().equals(shown));
    }

    /**
     * Makes a target writable, as its last whole round has it. It needs nothing from the source.
     *
     * @return the snapshot that keeps what an unfinished round had brought, if there was one
     */
    public static Optional<ByteString> promote(MirrorDirectory target) throws FsException {
        MirrorTarget known = target.mirrors().getTarget();
        if (known.getPromoted()) {
            return Optional.empty();
        }
        if (known.getDirectory() == 0) {
            throw FsException.of(Code.EINVAL, "%s is not a mirror's target.", target.path());
        }
        MirrorTarget state = target.step(
                MirrorStep.newBuilder().setBegin(MirrorStep.Begin.newBuilder().setTakeOver(true)));
        MirrorDirectory live = target.inRound(state.getRound());
        Optional<ByteString> kept = Optional.empty();
        if (state.hasPending()) {
            kept = Optional.of(SnapshotNames.dated("unfinished"));
            live.takeSnapshot(kept.get());
        }
        if (state.getUnfinished()) {
            new Rollback(live).toShown(state);
        }
        live.step(MirrorStep.newBuilder().setPromote(Empty.getDefaultInstance()));
        return kept;
    }

    /** Goes on under the next number, so that nothing which has the old one can write any more. */
    static MirrorDirectory fenceOffOthers(MirrorDirectory live) throws FsException {
        long next = live.step(MirrorStep.newBuilder().setBegin(MirrorStep.Begin.getDefaultInstance()))
                .getRound();
        if (next != live.caller().getMirrorRound() + 1) {
            throw FsException.of(Code.EAGAIN, "Another round has run meanwhile.");
        }
        return live.inRound(next);
    }

    /** Waits for another round to end, for as long as the client waits for a cluster. */
    private MirrorTarget begin() throws FsException {
        long deadlineNanos = target.fs().async().session().deadlineNanos();
        for (int tries = 0; ; tries++) {
            Pairing.require(source, target);
            MirrorStep.Begin.Builder begin = MirrorStep.Begin.newBuilder().setLeastRound(names.unused(source, target));
            try {
                MirrorTarget state = target.step(MirrorStep.newBuilder().setBegin(begin));
                if (source.is(state.getSource())) {
                    return state;
                }
            } catch (FsException e) {
                if (e.code() != Code.EBUSY || System.nanoTime() - deadlineNanos > 0) {
                    throw FsException.of(e.code(), "%s: %s", target.path(), e.getMessage());
                }
            }
            if (tries == 0) {
                meter.remark("Waiting for another round into %s to end.", target.path());
            }
            Waits.pause(POLL);
        }
    }

    /** Finishes the pending round, or else leaves it to be rolled back. */
    private void resume(MirrorTarget state) throws FsException {
        Stat after = source.require(state.getPending());
        try {
            complete(state, differenceTo(after, state));
        } catch (FsException e) {
            boolean noRoom = e.code() == Code.EDQUOT || e.code() == Code.ENOSPC;
            if (!HOPELESS.contains(e.code()) && !(noRoom && hasShrunkSince(after))) {
                throw e;
            }
            meter.remark(
                    "The unfinished round of %s cannot be finished, so it is given up for a new one: %s",
                    source.path(), e.getMessage());
        }
    }

    private boolean hasShrunkSince(Stat snapshot) throws FsException {
        Summary then = source.fs().summarize(snapshot.handle());
        Summary now = source.fs().summarize(source.handle());
        return now.getLength() < then.getLength()
                || now.getFiles() + now.getDirectories() < then.getFiles() + then.getDirectories();
    }

    private RoundDifference differenceTo(Stat after, MirrorTarget state) throws FsException {
        return new RoundDifference(source, state.hasOrigin() ? source.require(state.getOrigin()) : null, after);
    }

    private MirrorTarget complete(MirrorTarget state, RoundDifference difference) throws FsException {
        long bytes = difference.estimateBytes();
        meter.expect(bytes);
        MirrorDirectory live = new Shipment(source, target, state, meter).run(copiers.available(bytes), copiers);
        difference.check(live, meter);
        return finish(live, state.getPending().getName(), state.getPending());
    }

    private MirrorTarget finish(MirrorDirectory live, ByteString snapshot, SourceSnapshot origin) throws FsException {
        MirrorTarget whole = live.step(MirrorStep.newBuilder()
                .setFinish(MirrorStep.Finish.newBuilder().setSnapshot(snapshot).setOrigin(origin)));
        prune(whole);
        return whole;
    }

    /** The target keeps the round before the shown one too, for programs that are still reading in it. */
    private void prune(MirrorTarget state) throws FsException {
        Set<ByteString> keep = new HashSet<>(state.getHeldMap().values());
        Collections.addAll(keep, state.getShownName(), state.getOrigin().getName());
        names.prune(source, state.getRound(), keep, 0);
        names.prune(target, state.getRound(), keep, 2);
    }
}
