package io.varve.meta.namespace;

import io.varve.meta.state.Ancestor;
import io.varve.meta.state.InodeTable;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.TrashTable;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.TrashEntry;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Event;
import io.varve.protocol.wire.KeepTrash;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.TakeFromTrash;
import io.varve.protocol.wire.TrashOutcome;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Setting how long a directory keeps what is removed below it, and taking names out of the trash. */
public final class TrashChanges {
    private static final long MAX_SECONDS = Duration.ofDays(3650).toSeconds();
    private static final int EXPIRED_PER_COMMAND = 512;

    private TrashChanges() {}

    private interface Effect {
        void apply(TrashEntry entry, TakeFromTrash.Item item) throws FsException;
    }

    public static Plan keep(Context context, KeepTrash request) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "Keeping a trash");
        long id = request.getDirectory().getInode();
        Inode directory = DirectoryName.requireDirectory(context.inodes(), id);
        if (!Permissions.actsAsOwner(directory, context.caller())) {
            throw FsException.of(Code.EPERM, "Only root and the directory's owner may set how long its trash is kept.");
        }
        requireValid(request.getSeconds());
        return new Plan(List.of(id), 0, () -> {
            Inode.Builder changed = directory.toBuilder().setCtimeNanos(context.nowNanos());
            context.inodes()
                    .store(
                            id,
                            request.hasSeconds()
                                    ? changed.setTrashSeconds(request.getSeconds())
                                    : changed.clearTrashSeconds());
            context.state().trash.noteKept();
            Watching.changed(context, Event.Kind.ATTRIBUTES, id, directory);
            return Replies.about(context.inodes(), List.of(id));
        });
    }

    /** Each name is decided when its turn comes, and one that is refused stays in the trash. */
    public static Plan restore(Context context, TakeFromTrash request) throws FsException {
        InodeTable inodes = context.inodes();
        TrashAccess access = accessFor(context, request);
        Set<Long> touched = new LinkedHashSet<>();
        for (TakeFromTrash.Item item : request.getItemsList()) {
            long directory = item.getDestination().getInode().getInode();
            DirectoryName.requireDirectory(inodes, directory);
            touched.add(directory);
            TrashEntry entry = context.state().trash.find(item.getId());
            if (entry != null && access.isVisible(entry)) {
                touched.add(entry.getInode());
                // A client that holds this directory's delegation may take the file's other name to be its last.
                touched.add(inodes.existing(entry.getInode()).getParent());
            }
        }
        touched.remove(0L);
        return new Plan(List.copyOf(touched), 0, () -> {
            List<Binding> made = new ArrayList<>();
            TrashOutcome outcome =
                    takeEach(context, access, request, (entry, item) -> made.add(restore(context, entry, item)));
            // Only of what was restored: the reply's handles give access.
            List<Long> changed = made.stream()
                    .flatMap(name -> Stream.of(name.getInode(), name.getDirectory()))
                    .toList();
            return Replies.about(inodes, changed).addAllBindings(made).setTrashOutcome(outcome);
        });
    }

    /** No lease is recalled, since nothing that a mount shows changes. */
    public static Plan delete(Context context, TakeFromTrash request) throws FsException {
        TrashAccess access = accessFor(context, request);
        return new Plan(
                List.of(),
                0,
                () -> MetaReply.newBuilder()
                        .setTrashOutcome(
                                takeEach(context, access, request, (entry, item) -> delete(context.state(), entry))));
    }

    public static void expire(MetaState state, long elapsedNanos, long nowNanos) {
        state.trash.advance(elapsedNanos, nowNanos);
        for (TrashEntry entry : state.trash.expired(0, EXPIRED_PER_COMMAND)) {
            // It may have gone with another name of its inode.
            if (state.trash.find(entry.getId()) != null) {
                delete(state, entry);
            }
        }
    }

    /** For an inode that has just lost its last link, in this directory. */
    static void noteUnlinked(MetaState state, long id, long directory) {
        Inode inode = state.inodes.existing(id);
        TrashHolds.chargeBytes(state.inodes, inode, Usage.bytesOf(inode).getConsumed());
        settle(
                state,
                id,
                inode.getTrashHolds().isEmpty() ? List.of() : TrashHolds.quotasAbove(state.inodes, directory));
    }

    static void requireValid(long seconds) throws FsException {
        if (seconds < 0 || seconds > MAX_SECONDS) {
            throw FsException.of(Code.EINVAL, "A trash is kept for at most ten years.");
        }
    }

    private static TrashAccess accessFor(Context context, TakeFromTrash request) throws FsException {
        FeatureLevel.require(context.state().level(), FeatureLevel.SECOND, "The cluster's trash");
        if (request.getItemsCount() > Limits.TRASH_NAMES) {
            throw FsException.of(Code.E2BIG, "A call takes at most %d names from the trash.", Limits.TRASH_NAMES);
        }
        return TrashAccess.of(context.inodes(), context.caller(), request.getPath(), request.getWithin());
    }

    private static TrashOutcome takeEach(Context context, TrashAccess access, TakeFromTrash request, Effect effect) {
        TrashOutcome.Builder outcome = TrashOutcome.newBuilder();
        for (TakeFromTrash.Item item : request.getItemsList()) {
            try {
                effect.apply(access.requireTakable(context.state().trash.find(item.getId())), item);
            } catch (FsException e) {
                outcome.putRefusals(item.getId(), e.failure());
            }
        }
        return outcome.build();
    }

    private static void delete(MetaState state, TrashEntry entry) {
        List<Long> payers = TrashHolds.payers(state.inodes, state.inodes.existing(entry.getInode()));
        state.trash.remove(entry);
        TrashHolds.remove(state.inodes, entry);
        settle(state, entry.getInode(), payers);
    }

    /** Drops the entries that have no room for the inode's bytes, and makes it an orphan if nothing holds it. */
    private static void settle(MetaState state, long id, List<Long> formerPayers) {
        Inode inode = state.inodes.existing(id);
        TrashEntry heir = state.trash.find(TrashHolds.overfullHeir(state.inodes, inode, formerPayers));
        while (heir != null) {
            state.trash.remove(heir);
            inode = TrashHolds.remove(state.inodes, heir);
            heir = state.trash.find(TrashHolds.overfullHeir(state.inodes, inode, formerPayers));
        }
        if (inode.getLinks() == 0 && inode.getTrashHolds().isEmpty()) {
            state.inodes.addOrphan(id);
        }
    }

    private static Binding restore(Context context, TrashEntry entry, TakeFromTrash.Item item) throws FsException {
        InodeTable inodes = context.inodes();
        DirectoryName name = DirectoryName.find(inodes, item.getDestination(), context.caller());
        // Owners may restore into a read-only directory, which they could make writable anyway.
        name.requireCreatable(
                Permissions.actsAsOwner(name.directory(), context.caller())
                        ? context.as(Caller.getDefaultInstance())
                        : context);
        Inode inode = inodes.existing(entry.getInode());
        if (inode.getLinks() >= Limits.LINKS) {
            throw FsException.of(Code.EMLINK, "A file has at most %d links.", Limits.LINKS);
        }
        if (item.getInPlace()) {
            TrashAccess.requireNoWiderPath(inodes, context.caller(), entry, name.directoryId());
        }
        Usage.requireDepth(inodes, name.directoryId(), inode);
        // Its charge in the trash is left out of the check.
        TrashHolds.chargeEntry(inodes, entry, -1);
        try {
            Usage.requireRoom(inodes, name.directoryId(), Usage.of(inode, inode.getLinks() == 0), 0);
        } finally {
            TrashHolds.chargeEntry(inodes, entry, 1);
        }
        context.state().trash.remove(entry);
        Inode released = TrashHolds.remove(inodes, entry);
        long id = Modes.isDirectory(inode.getMode())
                ? renumber(inodes, entry.getInode(), released)
                : addLink(context, entry.getInode(), released, name);
        name.attach(context, id);
        // Only an owner may choose an mtime, so for others the time must come from a directory of the same owner.
        if (item.getWithMtime()
                && (Permissions.actsAsOwner(name.directory(), context.caller())
                        || TrashTable.lastStep(entry).getGate().equals(Ancestor.permissionsOf(name.directory())))) {
            inodes.store(
                    name.directoryId(),
                    inodes.existing(name.directoryId()).toBuilder().setMtimeNanos(entry.getDirectoryMtimeNanos()));
        }
        Watching.named(context, Event.Kind.CREATE, name, id);
        return name.boundTo(id);
    }

    private static long addLink(Context context, long id, Inode inode, DirectoryName name) {
        TrashHolds.chargeBytes(context.inodes(), inode, -Usage.bytesOf(inode).getConsumed());
        PolicyChanges.noteArrival(context, inode, inode.getParent(), name.directoryId());
        context.inodes().store(id, inode.toBuilder().setLinks(inode.getLinks() + 1));
        return id;
    }

    /**
     * Linux marks the inode of a removed directory as dead for as long as any process is in it, and would then refuse
     * to list it. So a directory comes back under a new number.
     */
    private static long renumber(InodeTable inodes, long oldId, Inode directory) {
        long id = inodes.newInodeNumber();
        Inode.Builder restored = directory.toBuilder().setLinks(2);
        if (directory.hasBelow()) {
            restored.getBelowBuilder().clearTrashBytes().clearTrashNames();
        }
        inodes.store(id, restored);
        inodes.store(oldId, directory.toBuilder().clearXattrs());
        inodes.addOrphan(oldId);
        return id;
    }
}
