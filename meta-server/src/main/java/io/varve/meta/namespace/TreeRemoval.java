package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.Ancestor;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.TreeChange;
import io.varve.protocol.wire.TreeProgress;
import io.varve.protocol.wire.TreeStep;
import java.util.List;
import java.util.stream.Stream;

/**
 * One step of removing a tree: a run of ordinary unlinks and rmdirs that {@link TreeRemovalPlanner} chose. Each is decided
 * again when its turn comes, and is skipped if another change has got in its way. So the step touches no inode
 * but those in its plan, and clients that keep changing the tree cannot hold it up.
 */
public final class TreeRemoval {
    static final int OWNER_ALL = 0700;

    private TreeRemoval() {}

    public static Plan decide(Context context, RemoveTree request) throws FsException {
        TreeStep step = request.getPlanned();
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Removing a tree in the leader");
        Trashing trashing = Trashing.ofTree(context, request);
        List<Long> touched = step.getChangesList().stream()
                .flatMap(change -> Stream.of(change.getInode(), change.getDirectory()))
                .distinct()
                .toList();
        return new Plan(touched, 0, () -> {
            TreeProgress.Builder progress = step.getProgress().toBuilder();
            long top = progress.getTopDirectory();
            boolean topStays = top == 0 || Delegating.boundTo(context.inodes(), request.getTop()) == top;
            for (int i = 0; i < step.getChangesCount(); i++) {
                TreeChange change = step.getChanges(i);
                try {
                    // A step can wait seconds for a lease, and what has been moved to safety meanwhile must stay whole.
                    if (!topStays || !isStillBelow(context, change, top)) {
                        throw DirectoryName.noSuchFile();
                    }
                    var unused = decideOne(context, change, trashing).effect().get();
                    progress.setRemoved(progress.getRemoved() + (change.getUnlock() ? 0 : 1));
                } catch (FsException overtaken) {
                    progress.addSkipped(i);
                }
            }
            return MetaReply.newBuilder().setTreeProgress(progress);
        });
    }

    public static Name name(long directory, ByteString name) {
        return Name.newBuilder()
                .setInode(Handle.newBuilder().setInode(directory))
                .setName(name)
                .build();
    }

    /** The ordinary request that the change stands for. */
    public static MetaRequest.Builder asRequest(TreeChange change, Inode inode) {
        return change.getUnlock()
                ? MetaRequest.newBuilder()
                        .setSetAttributes(SetAttributes.newBuilder()
                                .setInode(Handle.newBuilder().setInode(change.getInode()))
                                .setMode((inode.getMode() & Modes.PERMISSIONS) | OWNER_ALL))
                : MetaRequest.newBuilder().setRemove(removal(change.getDirectory(), change.getName(), inode));
    }

    static Remove removal(long directory, ByteString name, Inode inode) {
        return Remove.newBuilder()
                .setName(name(directory, name))
                .setDirectory(Modes.isDirectory(inode.getMode()))
                .build();
    }

    private static boolean isStillBelow(Context context, TreeChange change, long top) throws FsException {
        if (top == 0 || change.getInode() == top) {
            return true;
        }
        DirectoryName.requireDirectory(context.inodes(), change.getDirectory());
        Ancestor above = context.inodes().ancestor(change.getDirectory());
        while (above != null && above.id() != top) {
            above = above.parent();
        }
        return above != null;
    }

    private static Plan decideOne(Context context, TreeChange change, Trashing trashing) throws FsException {
        DirectoryName name =
                DirectoryName.find(context.inodes(), name(change.getDirectory(), change.getName()), context.caller());
        if (name.id() != change.getInode()) {
            throw DirectoryName.noSuchFile();
        }
        MetaRequest.Builder request = asRequest(change, name.requirePresent());
        return request.hasRemove()
                ? NameChanges.remove(context, request.getRemove(), trashing)
                : AttributeChanges.set(context, request.getSetAttributes());
    }
}
