package io.varve.client.mirror;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFiles;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.SourceSnapshot;
import io.varve.protocol.wire.StandingMirror;
import java.util.Optional;

/** Decides whether a directory may be a source's target, and makes it one. */
public final class Pairing {
    private final MirrorDirectory source;
    private final MirrorDirectory target;
    private final MirrorTarget ofSource;
    private final MirrorTarget ofTarget;
    private final boolean sourceHasOrigin;

    private Pairing(MirrorDirectory source, MirrorDirectory target) throws FsException {
        this.source = source;
        this.target = target;
        ofSource = source.mirrors().getTarget();
        MirrorTarget state = target.mirrors().getTarget();
        boolean found = source.find(state.getOrigin()) != null;
        // A round that ends in between deletes the origin that was read.
        while (!found && state.hasOrigin()) {
            long missing = state.getOrigin().getTop();
            state = target.mirrors().getTarget();
            if (state.getOrigin().getTop() == missing) {
                break;
            }
            found = source.find(state.getOrigin()) != null;
        }
        ofTarget = state;
        sourceHasOrigin = found;
    }

    /**
     * Returns the snapshot of the target that keeps what it held and the source does not, if there is any such thing.
     *
     * @param force take a directory that has been this mirror's although it was promoted, or has no snapshot in common
     */
    public static Optional<ByteString> establish(MirrorDirectory source, MirrorDirectory target, boolean force)
            throws FsException {
        return new Pairing(source, target).establish(force);
    }

    /** Gives the target's state if rounds can go on as they are. Nothing that runs unattended ever claims a directory. */
    static MirrorTarget require(MirrorDirectory source, MirrorDirectory target) throws FsException {
        Pairing pairing = new Pairing(source, target);
        if (!pairing.isFollowing() || (pairing.ofTarget.hasOrigin() && !pairing.sourceHasOrigin)) {
            throw pairing.refusal();
        }
        return pairing.ofTarget;
    }

    /** Within one cluster, a target below its source would be copied into itself for ever. */
    public static void requireOutside(MirrorDirectory source, ClusterPath target) throws FsException {
        VarveFiles files = new VarveFiles(source.fs(), Limits.ROOT_INODE);
        Stat at = null;
        for (ClusterPath path = target; at == null; path = path.parent()) {
            try {
                at = files.stat(path);
            } catch (FsException e) {
                if (e.code() != Code.ENOENT) {
                    throw e;
                }
            }
        }
        while (at != null && at.isDirectory() && at.inode() != source.handle().getInode()) {
            at = at.inode() == Limits.ROOT_INODE ? null : source.fs().find(at.handle(), ByteString.copyFromUtf8(".."));
        }
        if (at != null && at.isDirectory()) {
            throw FsException.of(Code.EINVAL, "%s cannot be mirrored into itself.", source.path());
        }
    }

    private Optional<ByteString> establish(boolean force) throws FsException {
        boolean wasTarget = source.is(ofTarget.getSource());
        boolean wasSource = target.is(ofSource.getSource());
        if (isFollowing() && (!ofTarget.hasOrigin() || sourceHasOrigin)) {
            // The run that adopted it may have been killed just after the claim.
            return ofTarget.getAdopted() ? endAdoption() : Optional.empty();
        }
        if ((isReadOnly(ofTarget) && !wasTarget) || (isReadOnly(ofSource) && wasSource)) {
            throw refusal();
        }
        if (isMirroringBack() && !ofSource.getShownName().isEmpty() && target.find(ofSource.getOrigin()) != null) {
            SourceSnapshot common = ofSource.getOrigin().toBuilder()
                    .setName(ofSource.getShownName())
                    .setTop(source.snapshot(ofSource.getShownName()).inode())
                    .build();
            return adopt(ofSource.getOrigin().getName(), common);
        }
        if (force && (wasTarget || wasSource)) {
            return adopt(
                    wasTarget && sourceHasOrigin ? ofTarget.getShownName() : ByteString.EMPTY, ofTarget.getOrigin());
        }
        if (wasTarget || target.stat().size() > 0) {
            throw refusal();
        }
        MirrorStep.Claim.Builder claim = claim();
        claim(claim.setSnapshot(new SnapshotNames(source, target).of(claim.getLeastRound())));
        return Optional.empty();
    }

    private boolean isFollowing() {
        return isReadOnly(ofTarget) && source.is(ofTarget.getSource());
    }

    /** Each side may have been promoted from the other. The later promotion gives the direction. */
    private boolean isMirroringBack() {
        return ofSource.getPromoted()
                && target.is(ofSource.getSource())
                && !(source.is(ofTarget.getSource()) && ofTarget.getRound() >= ofSource.getRound());
    }

    private static boolean isReadOnly(MirrorTarget state) {
        return state.getDirectory() != 0 && !state.getPromoted();
    }

    /** @param common empty if the target has no copy of the origin */
    private Optional<ByteString> adopt(ByteString common, SourceSnapshot origin) throws FsException {
        ByteString kept = SnapshotNames.dated("unmirrored");
        claim(claim().setAdopt(true).setSnapshot(kept).setCommon(common).setOrigin(origin));
        if (!common.isEmpty()
                && target.changed(target.snapshot(common), target.snapshot(kept))
                        .isEmpty()) {
            target.deleteSnapshot(kept);
        }
        return endAdoption();
    }

    /** Returns the snapshot that the adoption has kept. */
    private Optional<ByteString> endAdoption() throws FsException {
        stopMirrorsTheOtherWay();
        ByteString kept = target.mirrors().getTarget().getKept();
        return Optional.of(kept).filter(target.snapshots()::containsKey);
    }

    private MirrorStep.Claim.Builder claim() throws FsException {
        return MirrorStep.Claim.newBuilder()
                .setSource(source.asSource())
                .setLeastRound(Math.max(ofSource.getRound(), new SnapshotNames(source, target).unused(source, target)));
    }

    private void claim(MirrorStep.Claim.Builder claim) throws FsException {
        // Nothing is made read-only for a source that no round could take a snapshot of.
        ByteString trial = new SnapshotNames(source, target).of(claim.getLeastRound());
        source.takeSnapshot(trial);
        source.deleteSnapshot(trial);
        try {
            target.step(MirrorStep.newBuilder().setClaim(claim));
        } catch (FsException e) {
            throw FsException.of(e.code(), "Cannot make %s a mirror's target: %s", target.path(), e.getMessage());
        }
    }

    /** They could only fail from now on. */
    private void stopMirrorsTheOtherWay() throws FsException {
        for (StandingMirror standing : target.mirrors().getStandingList()) {
            if (standing.getTargetCluster().equals(source.cluster())
                    && standing.getTargetPath().equals(source.path().toBytes())) {
                target.step(MirrorStep.newBuilder().setStop(standing));
            }
        }
    }

    private FsException refusal() {
        ClusterPath path = target.path();
        if (isReadOnly(ofSource) && target.is(ofSource.getSource())) {
            return FsException.of(
                    Code.EROFS,
                    "%s is still the target of this mirror; run 'varve mirror promote' on it first.",
                    source.path());
        }
        if (isFollowing() || isMirroringBack()) {
            return FsException.of(
                    Code.ESTALE,
                    "%s and the target %s have no snapshot in common any more. If the source has been restored from a backup,"
                            + " the target may be the newer. --force keeps the target in a snapshot, and copies everything again.",
                    source.path(),
                    path);
        }
        if (source.is(ofTarget.getSource())) {
            return FsException.of(
                    Code.EEXIST,
                    "The target %s has been promoted. Mirror it back, or give --force to keep its changes in a snapshot and"
                            + " make it the target again.",
                    path);
        }
        if (isReadOnly(ofTarget)) {
            return FsException.of(
                    Code.EEXIST,
                    "%s is the target of another mirror, from %s in cluster %s.",
                    path,
                    Quoting.of(ofTarget.getSource().getPath()),
                    Quoting.of(ofTarget.getSource().getCluster()));
        }
        return FsException.of(
                Code.ENOTEMPTY, "%s is not this mirror's target, and only an empty directory can become one.", path);
    }
}
