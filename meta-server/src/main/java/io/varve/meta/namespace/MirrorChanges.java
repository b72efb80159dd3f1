package io.varve.meta.namespace;

import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import io.varve.meta.state.Ancestor;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.config.Units;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.FileNames;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Event;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MirrorChange;
import io.varve.protocol.wire.MirrorReply;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.SnapshotChange;
import java.util.List;
import java.util.Objects;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The life of a mirror's target: it is claimed, goes through rounds, and is promoted. */
public final class MirrorChanges {
    private static final int MAX_STEP_BYTES = 32 << 10;
    private static final int MAX_RECORDS = 20;
    private static final int MAX_RECORD_BYTES = 4096;

    private MirrorChanges() {}

    public static Plan decide(Context context, MirrorChange request) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "A mirror");
        long id = request.getDirectory().getInode();
        Inode directory = DirectoryName.requireDirectory(context.inodes(), id);
        MirrorStep step = request.getStep();
        if (step.getSerializedSize() > MAX_STEP_BYTES) {
            throw FsException.of(
                    Code.E2BIG, "A mirror's paths and keys take at most %s.", Units.describe(MAX_STEP_BYTES));
        }
        if ((step.getClaim().getLeastRound() | step.getBegin().getLeastRound()) >>> 62 != 0) {
            throw FsException.of(Code.EINVAL, "The round's number is too high.");
        }
        return switch (step.getOpCase()) {
            case CLAIM -> claim(context, id, directory, step.getClaim());
            case BEGIN -> begin(context, id, step.getBegin());
            case STAGE -> stage(context, inRound(context, id), step.getStage());
            case SAVE -> save(context, inRound(context, id), step.getSave());
            case FINISH -> finish(context, inRound(context, id), step.getFinish());
            case PROMOTE -> promote(context, inRound(context, id));
            case HOLD -> hold(context, requireRunner(context, id));
            case STAND -> StandingMirrors.stand(context, id, directory, step.getStand());
            case STOP -> StandingMirrors.stop(context, id, step.getStop());
            case REPORT -> StandingMirrors.report(context, id, step.getReport());
            case OP_NOT_SET -> throw FsException.of(Code.MALFORMED, "The request names no step of a mirror.");
        };
    }

    /** With the name of its shown snapshot, if that is still there. */
    static MirrorTarget describe(MetaState state, MirrorTarget target) {
        Snapshot shown = state.snapshots.find(target.getShownNumber());
        return shown != null && shown.getEpoch() == target.getShownEpoch()
                ? target.toBuilder().setShownName(shown.getName()).build()
                : target;
    }

    private static Plan claim(Context context, long id, Inode directory, MirrorStep.Claim request) throws FsException {
        MetaState state = context.state();
        MirrorTarget old = state.mirrors.target(id);
        MirrorTarget around = MirrorGuard.above(state, id);
        if (around != null && (around.getDirectory() != id || !request.getAdopt())) {
            throw FsException.of(Code.EEXIST, "The directory is in a mirror's target already.");
        }
        if (around != null && !MirrorGuard.mayRun(around, context.caller())) {
            throw Permissions.notPermitted();
        }
        if (!request.getAdopt() && directory.getSize() > 0) {
            throw FsException.of(Code.ENOTEMPTY, "Directory not empty.");
        }
        requireNoTargetBelow(state, id);
        if (old == null && state.mirrors.targets().size() >= Limits.SNAPSHOTS) {
            throw FsException.of(Code.ENOSPC, "A cluster has at most %d targets of mirrors.", Limits.SNAPSHOTS);
        }
        ByteString shown = request.getCommon().isEmpty() ? request.getSnapshot() : request.getCommon();
        if (!request.getCommon().isEmpty() && !state.snapshots.of(id).containsKey(shown)) {
            throw FsException.of(Code.ENOENT, "The directory has no snapshot of that name.");
        }
        requireNoSnapshotInTheWay(state, id, state.snapshots.of(id).get(request.getCommon()));
        // A target that is claimed again may be in the middle of a round, so what is kept is the round that it shows.
        ByteString whole =
                around == null ? ByteString.EMPTY : describe(state, around).getShownName();
        if (!whole.isEmpty() && whole.equals(request.getCommon())) {
            throw FsException.of(Code.EEXIST, "The target shows the common snapshot already.");
        }
        Plan keeping = changeSnapshot(context, id, whole, request.getSnapshot());
        return new Plan(List.of(id), 0, () -> {
            MetaReply.Builder reply = keeping.effect().get();
            MirrorTarget.Builder target = MirrorTarget.newBuilder()
                    .setDirectory(id)
                    .setSource(request.getSource())
                    .setUid(context.caller().getUid())
                    .setRound(Math.max(old == null ? 0 : old.getRound(), request.getLeastRound()))
                    .setUnfinished(request.getAdopt())
                    .setAdopted(request.getAdopt())
                    .setKept(request.getSnapshot())
                    .setWholeCursor(state.feed.last());
            if (!request.getCommon().isEmpty()) {
                target.setOrigin(request.getOrigin());
            }
            return store(context, show(context, target, shown), reply);
        });
    }

    private static Plan begin(Context context, long id, MirrorStep.Begin request) throws FsException {
        MirrorTarget target = requireRunner(context, id);
        long round = Math.max(target.getRound() + 1, request.getLeastRound());
        return new Plan(
                List.of(),
                0,
                () -> store(
                        context,
                        target.toBuilder().setRound(round).setSession(context.session()),
                        MetaReply.newBuilder()));
    }

    private static Plan stage(Context context, MirrorTarget target, MirrorStep.Stage request) {
        MirrorTarget.Builder staged =
                target.toBuilder().setUnfinished(true).clearPending().clearProgress();
        if (!target.getUnfinished()) {
            staged.setWholeCursor(context.state().feed.last());
        }
        if (request.hasPending()) {
            staged.setPending(request.getPending());
        }
        return new Plan(List.of(), 0, () -> store(context, staged, MetaReply.newBuilder()));
    }

    private static Plan save(Context context, MirrorTarget target, MirrorStep.Save request) throws FsException {
        if (Integer.compareUnsigned(request.getShare(), MAX_RECORDS) >= 0
                || request.getProgress().size() > MAX_RECORD_BYTES) {
            throw FsException.of(
                    Code.E2BIG, "A round keeps at most %d records of %d bytes.", MAX_RECORDS, MAX_RECORD_BYTES);
        }
        return new Plan(List.of(), 0, () -> {
            context.state()
                    .mirrors
                    .put(target.toBuilder()
                            .putProgress(request.getShare(), request.getProgress())
                            .build());
            return MetaReply.newBuilder();
        });
    }

    private static Plan finish(Context context, MirrorTarget target, MirrorStep.Finish request) throws FsException {
        MirrorTarget.Builder whole = ended(context, target).setOrigin(request.getOrigin());
        if (request.getSnapshot().isEmpty()) {
            return new Plan(List.of(), 0, () -> store(context, whole, MetaReply.newBuilder()));
        }
        long id = target.getDirectory();
        Plan taking = changeSnapshot(context, id, ByteString.EMPTY, request.getSnapshot());
        return new Plan(List.of(id), 0, () -> {
            MetaReply.Builder reply = taking.effect().get();
            Watching.changed(
                    context, Event.Kind.ATTRIBUTES, id, context.inodes().existing(id));
            return store(context, show(context, whole, request.getSnapshot()), reply);
        });
    }

    private static Plan promote(Context context, MirrorTarget target) throws FsException {
        if (target.hasPending()) {
            throw FsException.of(Code.EBUSY, "The target must first be put back to its last whole round.");
        }
        long id = target.getDirectory();
        return new Plan(List.of(id), 0, () -> {
            Watching.changed(
                    context, Event.Kind.ATTRIBUTES, id, context.inodes().existing(id));
            return store(context, ended(context, target).setPromoted(true), MetaReply.newBuilder());
        });
    }

    private static Plan hold(Context context, MirrorTarget target) {
        MirrorTarget.Builder held = withLiveHolds(context, target)
                .putHeld(context.session(), target.getOrigin().getName());
        return new Plan(List.of(), 0, () -> store(context, held, MetaReply.newBuilder()));
    }

    private static MirrorTarget.Builder ended(Context context, MirrorTarget target) {
        return withLiveHolds(context, target)
                .clearSession()
                .clearUnfinished()
                .clearPending()
                .clearProgress()
                .clearAdopted();
    }

    private static MirrorTarget.Builder withLiveHolds(Context context, MirrorTarget target) {
        return target.toBuilder()
                .clearHeld()
                .putAllHeld(Maps.filterKeys(
                        target.getHeldMap(), session -> context.state().sessions.find(session) != null));
    }

    private static MirrorTarget requireRunner(Context context, long id) throws FsException {
        MirrorTarget target = context.state().mirrors.readOnly(id);
        if (target == null) {
            throw FsException.of(Code.EINVAL, "The directory is not a mirror's target, or has been promoted.");
        }
        if (!MirrorGuard.mayRun(target, context.caller())) {
            throw FsException.of(
                    Code.EPERM, "Only root and the user who began a mirror may run, verify or promote it.");
        }
        return target;
    }

    private static MirrorTarget inRound(Context context, long id) throws FsException {
        MirrorTarget target = context.state().mirrors.readOnly(id);
        if (target == null || !MirrorGuard.isRound(target, context.caller())) {
            throw MirrorGuard.overtaken();
        }
        return target;
    }

    private static void requireNoTargetBelow(MetaState state, long id) throws FsException {
        for (MirrorTarget other : state.mirrors.targets()) {
            if (!other.getPromoted() && isBelow(state, other.getDirectory(), id)) {
                throw FsException.of(Code.EEXIST, "Another mirror's target lies below the directory.");
            }
        }
    }

    /** Going back to the common snapshot removes the directories that it lacks, and promoting depends on that. */
    private static void requireNoSnapshotInTheWay(MetaState state, long id, @Nullable Snapshot common)
            throws FsException {
        for (long other : new TreeSet<>(state.snapshots.directories())) {
            if (isBelow(state, other, id) && (common == null || !Links.isShownBy(state.past(common), common, other))) {
                throw FsException.of(
                        Code.EBUSY,
                        "The directory %s below it has snapshots and would have to go; delete those, or move it out.",
                        Quoting.of(state.inodes.existing(other).getName()));
            }
        }
    }

    private static boolean isBelow(MetaState state, long directory, long top) {
        Ancestor at = state.inodes.ancestor(directory);
        while (at != null && at.id() != top) {
            at = at.parent();
        }
        return at != null && directory != top;
    }

    /** Takes one, or with an old name renames one. */
    private static Plan changeSnapshot(Context context, long id, ByteString oldName, ByteString name)
            throws FsException {
        FileNames.requireValid(name);
        return SnapshotChanges.decide(
                context,
                SnapshotChange.newBuilder()
                        .setDirectory(Handle.newBuilder().setInode(id))
                        .setOldName(oldName)
                        .setNewName(name)
                        .build());
    }

    private static MirrorTarget.Builder show(Context context, MirrorTarget.Builder target, ByteString name) {
        Snapshot snapshot = Objects.requireNonNull(
                context.state().snapshots.of(target.getDirectory()).get(name));
        return target.setShownNumber(context.state().snapshots.secondNumber(snapshot))
                .setShownEpoch(snapshot.getEpoch());
    }

    private static MetaReply.Builder store(Context context, MirrorTarget.Builder changed, MetaReply.Builder reply) {
        MirrorTarget target = changed.build();
        context.state().mirrors.put(target);
        return reply.setMirror(MirrorReply.newBuilder().setTarget(describe(context.state(), target)));
    }
}
