package io.varve.client.mirror;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFiles;
import io.varve.client.api.VarveFs;
import io.varve.client.async.CallerLoop;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.diff.TreeDifference;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.client.session.Answer;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MirrorChange;
import io.varve.protocol.wire.MirrorQuery;
import io.varve.protocol.wire.MirrorReply;
import io.varve.protocol.wire.MirrorSource;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.MirrorTarget;
import io.varve.protocol.wire.SourceSnapshot;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The source or the target of a mirror, as one user reaches it. */
public record MirrorDirectory(VarveClient client, Caller caller, String cluster, ClusterPath path, Handle handle) {
    public static MirrorDirectory find(VarveClient client, Caller caller, String cluster, ClusterPath path)
            throws FsException {
        Stat stat = new VarveFiles(client.as(caller), Limits.ROOT_INODE).stat(path);
        if (!stat.isDirectory()) {
            throw FsException.of(Code.ENOTDIR, "%s: Not a directory.", path);
        }
        if (InodeNumbers.snapshotOf(stat.inode()) != 0) {
            throw FsException.of(Code.EROFS, "%s lies inside a snapshot or a mirror's target.", path);
        }
        MirrorDirectory directory = new MirrorDirectory(client, caller, cluster, path, stat.handle());
        FeatureLevel.require(directory.fs().async().session().featureLevel(), FeatureLevel.SECOND, "A mirror");
        return directory;
    }

    public VarveFs fs() {
        return client.as(caller);
    }

    /** The directory's state as a target, if it has ever been one, and its standing mirrors. */
    public MirrorReply mirrors() throws FsException {
        return ask(
                        fs(),
                        MetaRequest.newBuilder()
                                .setMirrors(MirrorQuery.newBuilder().setDirectory(handle)))
                .getMirror();
    }

    /** Gives the target's state afterwards. */
    public MirrorTarget step(MirrorStep.Builder step) throws FsException {
        return CallerLoop.run(waiter -> step(waiter, step)).reply().getMirror().getTarget();
    }

    public static MetaReply ask(VarveFs fs, MetaRequest.Builder question) throws FsException {
        AsyncFs async = fs.async();
        return CallerLoop.run(
                        waiter -> async.session().ask(waiter, async.request().mergeFrom(question.build())))
                .reply();
    }

    CompletableFuture<Answer> step(Waiter waiter, MirrorStep.Builder step) {
        AsyncFs fs = fs().async();
        return fs.session()
                .change(
                        waiter,
                        fs.request()
                                .setMirror(MirrorChange.newBuilder()
                                        .setDirectory(handle)
                                        .setStep(step)));
    }

    /** The target as that round sees it: live, and writable once the round is staged. */
    MirrorDirectory inRound(long round) {
        return new MirrorDirectory(
                client, caller.toBuilder().setMirrorRound(round).build(), cluster, path, handle);
    }

    Stat stat() throws FsException {
        return fs().stat(handle);
    }

    boolean is(MirrorSource source) {
        return source.getCluster().equals(cluster) && source.getDirectory() == handle.getInode();
    }

    MirrorSource asSource() {
        return MirrorSource.newBuilder()
                .setCluster(cluster)
                .setDirectory(handle.getInode())
                .setPath(path.toBytes())
                .build();
    }

    /** The top of each snapshot, by its name. */
    Map<ByteString, Stat> snapshots() throws FsException {
        Map<ByteString, Stat> tops = new LinkedHashMap<>();
        Stat list = fs().find(handle, InodeNumbers.SNAPSHOT_LIST_NAME);
        if (list != null && InodeNumbers.isSnapshotList(list.inode())) {
            fs().list(list.handle(), ByteString.EMPTY, true)
                    .entries()
                    .forEach(entry -> tops.put(entry.name(), Objects.requireNonNull(entry.stat())));
        }
        return tops;
    }

    Stat snapshot(ByteString name) throws FsException {
        Stat top = snapshots().get(name);
        if (top == null) {
            throw FsException.of(Code.ESTALE, "The snapshot %s of %s has been deleted.", Quoting.of(name), path);
        }
        return top;
    }

    /** Null if it has been deleted, even if another has its name now. */
    @Nullable
    Stat find(SourceSnapshot snapshot) throws FsException {
        Stat top = snapshots().get(snapshot.getName());
        return top != null && top.inode() == snapshot.getTop() ? top : null;
    }

    Stat require(SourceSnapshot snapshot) throws FsException {
        Stat top = find(snapshot);
        if (top == null) {
            throw FsException.of(
                    Code.ESTALE,
                    "%s no longer has the snapshot %s that the mirror needs.",
                    path,
                    Quoting.of(snapshot.getName()));
        }
        return top;
    }

    Stat takeSnapshot(ByteString name) throws FsException {
        try {
            fs().createSnapshot(handle, name);
        } catch (FsException e) {
            String remedy = e.code() == Code.EDQUOT
                    ? " The mirror's old snapshot counts too; have the quota raised for one round."
                    : "";
            throw FsException.of(e.code(), "Cannot take a snapshot of %s: %s%s", path, e.getMessage(), remedy);
        }
        return snapshot(name);
    }

    /** It may have been deleted already. */
    void deleteSnapshot(ByteString name) throws FsException {
        try {
            fs().deleteSnapshot(handle, name);
        } catch (FsException e) {
            if (e.code() != Code.ENOENT) {
                throw e;
            }
        }
    }

    List<TreeDifference.Changed> changed(Stat before, Stat after) throws FsException {
        return CallerLoop.run(new TreeDifference(fs().async(), before, after)::changed);
    }
}
