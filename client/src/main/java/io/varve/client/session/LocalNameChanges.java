package io.varve.client.session;

import io.varve.client.session.DelegatedInodes.Directory;
import io.varve.client.session.Predictions.Prediction;
import io.varve.protocol.identity.Capability;
import io.varve.protocol.meta.FileNames;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.DeferredChange;
import io.varve.protocol.wire.Delegation;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Rename;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Changes names in delegated directories as the leader would, and queues those changes. It takes only the plain cases, which the
 * leader cannot refuse; a method returns null for the rest, having done nothing. The cache's monitor guards it.
 */
final class LocalNameChanges {
    private static final int OWNER_WRITES_AND_SEARCHES = 0300;

    /** A delegation leaves a quota room for this much in each open file. A larger one asks the leader. */
    private static final long ROOM_UNDER_QUOTA = 1 << 20;

    private final MetaSession session;
    private final MetaCache cache;
    private final ChangeQueue queue;
    private final DelegatedInodes delegated;
    private final InodeSupply numbers;
    private final boolean writeback;

    /** The file is null unless a file or symlink was made. */
    record Made(Answer answer, @Nullable NewFile file) {}

    /** A name in a delegated directory. The inode is null if the name is absent. */
    private record Entry(
            Name name,
            Directory delegation,
            Attributes directory,
            @Nullable Attributes inode) {
        long directoryId() {
            return name.getInode().getInode();
        }
    }

    LocalNameChanges(
            MetaSession session, ChangeQueue queue, DelegatedInodes delegated, InodeSupply numbers, boolean writeback) {
        this.delegated = delegated;
        this.session = session;
        this.queue = queue;
        this.numbers = numbers;
        this.writeback = writeback;
        cache = session.cache();
    }

    @Nullable
    Answer change(MetaRequest request) {
        return switch (request.getOpCase()) {
            case LINK -> link(request);
            case REMOVE -> remove(request);
            case RENAME -> rename(request);
            default -> {
                Made made = make(request);
                yield made == null ? null : made.answer();
            }
        };
    }

    @Nullable
    Made make(MetaRequest request) {
        Make make = request.getMake();
        Entry entry = find(make.getName(), request.getCaller());
        if (entry == null || entry.inode() != null || numbers.isEmpty() || !isPlain(make)) {
            return null;
        }
        long id = numbers.take();
        long now = QueuedChange.timeAfter(session.environment, entry.directory());
        Attributes made = newInode(id, entry, request, now);
        cache.adopt(made);
        cache.predictions.begin(id).affectsLookups = true;
        rebind(entry, made, now);
        Directory parent = entry.delegation();
        DeferredChange wire = QueuedChange.wire(request, now)
                .setInode(id)
                .setReplication(parent.terms().getReplication())
                .build();
        boolean isDirectory = Modes.isDirectory(made.getMode());
        NewFile file = isDirectory
                ? null
                : new NewFile(session, queue, writeback, id, entry.directoryId(), made.getUid(), parent.session());
        QueuedChange change = new QueuedChange(parent.session(), List.of(id, entry.directoryId()), file, wire);
        MetaReply.Builder reply = MetaReply.newBuilder();
        if (file == null) {
            boolean usable = (made.getMode() & OWNER_WRITES_AND_SEARCHES) == OWNER_WRITES_AND_SEARCHES;
            delegated.add(new Directory(
                    parent.terms().toBuilder()
                            .setDirectory(id)
                            .clearHasSnapshots()
                            .build(),
                    parent.session(),
                    cache.leaseOf(id),
                    new HashSet<>(usable ? List.of(request.getCaller()) : List.of())));
            queue.add(change, List.of());
        } else {
            delegated.add(file);
            file.released = !make.getOpen();
            file.add(change);
        }
        if (make.getOpen()) {
            reply.setOpened(made.getHandle().toBuilder().setReadable(true).setWritable(true));
            if (parent.terms().getUnderQuota()) {
                reply.setRoom(ROOM_UNDER_QUOTA);
            }
        }
        return new Made(cache.answer(reply, id, entry.directoryId(), parent.session()), file);
    }

    private @Nullable Answer link(MetaRequest request) {
        long id = request.getLink().getTarget().getInode();
        Entry entry = find(request.getLink().getName(), request.getCaller());
        Attributes target = cache.committed(id);
        if (entry == null
                || entry.inode() != null
                || target == null
                || delegated.newFile(id) == null
                || target.getLinks() != 1) {
            return null;
        }
        long now = QueuedChange.timeAfter(session.environment, entry.directory(), target);
        setLinks(target, 2, now);
        rebind(entry, target, now);
        return enqueue(QueuedChange.wire(request, now), entry, List.of(id, entry.directoryId()), List.of(id));
    }

    private @Nullable Answer remove(MetaRequest request) {
        Entry entry = find(request.getRemove().getName(), request.getCaller());
        Attributes victim = entry == null ? null : entry.inode();
        if (entry == null || victim == null || !mayTakeName(entry, victim, request.getCaller())) {
            return null;
        }
        long id = victim.getHandle().getInode();
        boolean isDirectory = Modes.isDirectory(victim.getMode());
        Directory emptied = delegated.directory(id);
        if (isDirectory != request.getRemove().getDirectory()
                || (isDirectory
                        && (emptied == null
                                || victim.getSize() > 0
                                || emptied.terms().getHasSnapshots()))) {
            return null;
        }
        long now = QueuedChange.timeAfter(session.environment, entry.directory(), victim);
        unlink(victim, now);
        rebind(entry, null, now);
        return enqueue(QueuedChange.wire(request, now), entry, List.of(id, entry.directoryId()), List.of(id));
    }

    private @Nullable Answer rename(MetaRequest request) {
        Rename rename = request.getRename();
        Caller caller = request.getCaller();
        Entry from = find(rename.getFrom(), caller);
        Entry to = find(rename.getTo(), caller);
        Attributes moved = from == null ? null : from.inode();
        if (from == null
                || to == null
                || moved == null
                || rename.getMode() == Rename.Mode.EXCHANGE
                || !mayTakeName(from, moved, caller)) {
            return null;
        }
        Attributes replaced = to.inode();
        boolean isDirectory = Modes.isDirectory(moved.getMode());
        // Only the leader knows where a directory may go, and how much room a quota has for a file.
        if (from.directoryId() != to.directoryId()
                && (isDirectory || to.delegation().terms().getUnderQuota())) {
            return null;
        }
        if (replaced != null
                && (rename.getMode() != Rename.Mode.REPLACE
                        || isDirectory
                        || Modes.isDirectory(replaced.getMode())
                        || replaced.getHandle().equals(moved.getHandle())
                        || !mayTakeName(to, replaced, caller))) {
            return null;
        }
        long id = moved.getHandle().getInode();
        long now = QueuedChange.timeAfter(session.environment, from.directory(), to.directory(), moved);
        List<Long> renamed = new ArrayList<>(List.of(id));
        cache.predictions.begin(id).ctimeNanos = now;
        if (replaced != null) {
            unlink(replaced, now);
            renamed.add(replaced.getHandle().getInode());
        }
        rebind(from, null, now);
        rebind(to, moved, now);
        List<Long> touched = new ArrayList<>(renamed);
        touched.addAll(List.of(from.directoryId(), to.directoryId()));
        return enqueue(QueuedChange.wire(request, now).setInode(id), to, touched, renamed);
    }

    private boolean isPlain(Make make) {
        int targetBytes = make.getSymlinkTarget().size();
        return (make.getMode() & Modes.SET_ID) == 0
                && (make.getOpen()
                        ? Modes.isRegular(make.getMode())
                        : writeback
                                && (Modes.isDirectory(make.getMode())
                                        || (Modes.isSymlink(make.getMode())
                                                && targetBytes > 0
                                                && targetBytes <= Limits.SYMLINK_BYTES)));
    }

    private static Attributes newInode(long id, Entry entry, MetaRequest request, long now) {
        Make make = request.getMake();
        Attributes parent = entry.directory();
        int inherited = parent.getMode() & Modes.SET_GID;
        Attributes.Builder inode = Attributes.newBuilder()
                .setHandle(Handle.newBuilder().setInode(id))
                .setMode(make.getMode() & (Modes.TYPE | Modes.PERMISSIONS) & ~(make.getUmask() & 0777))
                .setUid(request.getCaller().getUid())
                .setGid(inherited != 0 ? parent.getGid() : request.getCaller().getGid())
                .setLinks(1)
                .setAtimeNanos(now)
                .setMtimeNanos(now)
                .setCtimeNanos(now)
                .setReplication(parent.getReplication())
                .setLeased(true);
        if (Modes.isDirectory(make.getMode())) {
            inode.setMode(inode.getMode() | inherited).setLinks(2).setParent(entry.directoryId());
        } else if (Modes.isSymlink(make.getMode())) {
            inode.setMode(Modes.SYMLINK | 0777)
                    .setSymlinkTarget(make.getSymlinkTarget())
                    .setSize(make.getSymlinkTarget().size());
        } else {
            Delegation terms = entry.delegation().terms();
            inode.setReplication(Policies.copies(terms.getPolicy(), terms.getReplication()));
            if (terms.hasPolicy()) {
                inode.setPolicy(terms.getPolicy());
            }
        }
        return inode.build();
    }

    /** Other clients must have no way to the inode but through this name, or they would see it unchanged. */
    private boolean mayTakeName(Entry entry, Attributes inode, Caller caller) {
        long id = inode.getHandle().getInode();
        boolean isOurs = delegated.newFile(id) != null || delegated.directory(id) != null;
        return (isOurs || (!Modes.isDirectory(inode.getMode()) && inode.getLinks() == 1))
                && ((entry.directory().getMode() & Modes.STICKY) == 0
                        || caller.getUid() == entry.directory().getUid()
                        || Capability.FOWNER.isHeldBy(caller)
                        || (isOurs && caller.getUid() == inode.getUid()));
    }

    private @Nullable Entry find(Name name, Caller caller) {
        long id = name.getInode().getInode();
        Directory delegation = delegated.directory(id);
        if (delegation == null
                || !delegation.callers().contains(caller)
                || !FileNames.isValid(name.getName())
                || name.getName().equals(InodeNumbers.SNAPSHOT_LIST_NAME)) {
            return null;
        }
        Attributes directory = cache.committed(id);
        Long bound = cache.binding(id, name.getName());
        Attributes inode = bound == null ? null : cache.committed(bound);
        return directory == null || bound == null || (inode == null && bound != MetaCache.ABSENT)
                ? null
                : new Entry(name, delegation, directory, inode);
    }

    /** Gives the name to another inode, or to none. */
    private void rebind(Entry entry, @Nullable Attributes next, long now) {
        // A rename changes one directory twice.
        Attributes directory = cache.predictions.applyTo(entry.directory());
        Prediction prediction = cache.predictions.begin(entry.directoryId());
        prediction.size = directory.getSize() + (next == null ? 0 : 1) - (entry.inode() == null ? 0 : 1);
        prediction.links = directory.getLinks() + subdirectories(next) - subdirectories(entry.inode());
        prediction.mtimeNanos = now;
        prediction.ctimeNanos = now;
        cache.rebind(
                entry.name(), next == null ? MetaCache.ABSENT : next.getHandle().getInode());
    }

    private static int subdirectories(@Nullable Attributes inode) {
        return inode != null && Modes.isDirectory(inode.getMode()) ? 1 : 0;
    }

    private void unlink(Attributes inode, long now) {
        int links = Modes.isDirectory(inode.getMode()) ? 0 : inode.getLinks() - 1;
        setLinks(inode, links, now);
        if (links == 0) {
            delegated.disownFile(inode.getHandle().getInode());
            delegated.forgetDirectory(inode.getHandle().getInode());
        }
    }

    private void setLinks(Attributes inode, int links, long now) {
        Prediction prediction = cache.predictions.begin(inode.getHandle().getInode());
        prediction.links = links;
        prediction.ctimeNanos = now;
    }

    /** The first of the touched inodes is the answer's subject. */
    private Answer enqueue(DeferredChange.Builder wire, Entry entry, List<Long> touched, List<Long> dependsOn) {
        long sessionId = entry.delegation().session();
        queue.add(new QueuedChange(sessionId, touched, null, wire.build()), dependsOn);
        return cache.answer(MetaReply.newBuilder(), touched.get(0), entry.directoryId(), sessionId);
    }
}
