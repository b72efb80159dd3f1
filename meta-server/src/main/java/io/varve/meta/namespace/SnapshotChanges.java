package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.SnapshotTable;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.FileNames;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.SnapshotChange;
import java.util.List;
import java.util.stream.LongStream;

/** Taking, renaming and deleting snapshots, which a directory's owner may do. */
public final class SnapshotChanges {
    private SnapshotChanges() {}

    public static Plan decide(Context context, SnapshotChange request) throws FsException {
        return decide(context, request, 0);
    }

    /** Refuses to remove a directory that has snapshots. It looks empty, so the refusal says what holds it. */
    static void requireNone(MetaState state, long directory) throws FsException {
        if (!state.snapshots.of(directory).isEmpty()) {
            throw FsException.of(
                            Code.ENOTEMPTY,
                            "The directory has snapshots%s; see 'varve snapshot list'.",
                            state.schedules.byDirectory().containsKey(directory)
                                    ? ", and a schedule that takes more"
                                    : "")
                    .notable();
        }
    }

    /** Returns the name under which the directory shows its snapshots. */
    static DirectoryName requireOwned(Context context, Handle directory) throws FsException {
        Name listName = Name.newBuilder()
                .setInode(directory)
                .setName(InodeNumbers.SNAPSHOT_LIST_NAME)
                .build();
        DirectoryName list = DirectoryName.find(context.inodes(), listName, context.caller());
        Permissions.requireOwner(list.directory(), context.caller());
        return list;
    }

    /** A snapshot that is taken is marked with the interval of its schedule, unless that is zero. */
    static Plan decide(Context context, SnapshotChange request, long intervalSeconds) throws FsException {
        SnapshotTable snapshots = context.state().snapshots;
        DirectoryName list = requireOwned(context, request.getDirectory());
        long id = list.directoryId();
        ByteString newName = request.getNewName();
        Snapshot old = snapshots.of(id).get(request.getOldName());
        boolean charged = context.isAt(FeatureLevel.SECOND) && !Usage.maySetQuotas(context);
        if (request.getOldName().isEmpty()) {
            requireRoom(snapshots, list, charged ? SnapshotSchedules.reserved(context.state()) : 0);
            if (charged) {
                Usage.requireWithinQuotas(context.inodes(), id);
            }
        } else if (old == null) {
            throw FsException.of(Code.ENOENT, "The directory has no snapshot of that name.");
        } else if (charged && !newName.isEmpty() && old.getIntervalSeconds() != 0 && !old.getCharged()) {
            // Each rename would give the user one more snapshot that is free of the quota and is never deleted.
            throw FsException.of(Code.EPERM, "Only root may rename a snapshot that root's schedule has taken.");
        }
        if (old == null || !newName.isEmpty()) {
            FileNames.requireValid(newName);
        }
        if (snapshots.of(id).containsKey(newName)) {
            throw FsException.of(Code.EEXIST, "The directory already has a snapshot of that name.");
        }
        List<Long> touched = old != null && newName.isEmpty() && context.isAt(FeatureLevel.SECOND)
                ? LongStream.of(
                                id,
                                InodeNumbers.wholeSnapshot(old.getNumber()),
                                InodeNumbers.wholeSnapshot(old.getSecondNumber()))
                        .filter(inode -> inode != 0)
                        .boxed()
                        .toList()
                : List.of(id);
        return new Plan(touched, 0, () -> {
            if (old == null) {
                Snapshot.Builder taken = Snapshot.newBuilder().setDirectory(id).setName(newName);
                if (context.isAt(FeatureLevel.SECOND)) {
                    taken.setTakenNanos(context.nowNanos()).setIntervalSeconds(intervalSeconds);
                }
                snapshots.take(
                        charged
                                ? taken.setCharged(true)
                                        .setLastInode(context.inodes().lastInodeNumber())
                                : taken);
            } else if (newName.isEmpty()) {
                snapshots.remove(old);
                SnapshotCharges.snapshotDeleted(context.state(), old);
            } else {
                snapshots.rename(old, newName);
            }
            long listId = snapshots.of(id).isEmpty() ? 0 : InodeNumbers.inSnapshot(InodeNumbers.SNAPSHOT_LIST, id);
            return Replies.about(id, list.directory()).addBindings(list.boundTo(listId));
        });
    }

    static void requireListable(DirectoryName list) throws FsException {
        if (list.directory().getLinks() == 0) {
            throw DirectoryName.noSuchFile();
        }
        if (list.id() != 0) {
            throw FsException.of(Code.EEXIST, "The directory holds an entry named .snapshot; rename that first.");
        }
    }

    private static void requireRoom(SnapshotTable snapshots, DirectoryName list, long reserved) throws FsException {
        requireListable(list);
        if (snapshots.count() + reserved >= Limits.SNAPSHOTS) {
            throw FsException.of(
                    Code.ENOSPC,
                    "A cluster has at most %d snapshots%s.",
                    Limits.SNAPSHOTS,
                    reserved > 0 ? ", counting those that root's schedules will take" : "");
        }
    }
}
