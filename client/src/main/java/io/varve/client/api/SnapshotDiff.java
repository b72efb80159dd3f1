package io.varve.client.api;

import com.google.common.collect.Comparators;
import com.google.common.collect.LinkedListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.protobuf.ByteString;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.diff.Node;
import io.varve.client.diff.TreeDifference;
import io.varve.client.diff.TreeDifference.Changed;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.ChangedRange;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DifferencePosition;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What changed between two states of a directory, by path. As in HDFS, a directory that was made or deleted stands for all
 * that it holds, and one whose entries changed is modified.
 */
public final class SnapshotDiff {
    private static final Comparator<ByteString> BYTE_ORDER = ByteString.unsignedLexicographicalComparator();

    public enum Kind {
        MODIFIED,
        CREATED,
        DELETED,
        RENAMED
    }

    /**
     * Paths start at the directory, which is itself {@link ClusterPath#ROOT}.
     *
     * @param before the path in the first state; for what was created, its name under its parent's path there
     * @param after the path in the second state; for what was deleted, the same as {@code before}
     * @param type the type bits of the mode
     * @param content for a regular file that was created or modified, if that was asked for and the caller may read it
     */
    public record Change(
            Kind kind,
            ClusterPath before,
            ClusterPath after,
            int type,
            @Nullable Content content) {
        public boolean directory() {
            return type == Modes.DIRECTORY;
        }
    }

    /** Writing these ranges into the first state of a file, and giving it this size, makes it the second. */
    public record Content(long size, List<ChangedRange> ranges) {}

    /** Of a directory, by its inode. */
    private record EntryName(long directory, ByteString name) {}

    private final TreeDifference difference;
    private final Waiter waiter;
    private final boolean withRanges;
    private final List<Change> changes = new ArrayList<>();

    /** The names that directories of both trees have lost, by their inodes, and those that they have gained. */
    private final ListMultimap<Long, Change> removed = LinkedListMultimap.create();

    private final Map<EntryName, Added> added = new LinkedHashMap<>();

    private record Added(Node oldParent, Node node) {}

    private SnapshotDiff(TreeDifference difference, Waiter waiter, boolean withRanges) {
        this.difference = difference;
        this.waiter = waiter;
        this.withRanges = withRanges;
    }

    /** The changes in order of their paths. An empty name stands for the present. */
    public static List<Change> between(VarveFiles files, ClusterPath directory, ByteString from, ByteString to)
            throws FsException {
        return between(files, directory, from, to, false);
    }

    public static List<Change> between(
            VarveFiles files, ClusterPath directory, ByteString from, ByteString to, boolean withRanges)
            throws FsException {
        return between(files, directory, from, to, withRanges, TreeDifference.UNLIMITED);
    }

    /** Fails with E2BIG if the changes would take more than about {@code maxBytes} of heap. */
    public static List<Change> between(
            VarveFiles files, ClusterPath directory, ByteString from, ByteString to, boolean withRanges, long maxBytes)
            throws FsException {
        TreeDifference difference = new TreeDifference(
                files.fs().async(), state(files, directory, from), state(files, directory, to), maxBytes);
        return new SnapshotDiff(difference, files.fs().blocking, withRanges).run();
    }

    /** The directory as the snapshot shows it or, for an empty name, as it is. */
    static Stat state(VarveFiles files, ClusterPath directory, ByteString snapshot) throws FsException {
        Stat stat = files.stat(directory);
        if (!stat.isDirectory()) {
            throw FsException.of(Code.ENOTDIR, "%s: Not a directory.", directory);
        }
        if (!snapshot.isEmpty()) {
            Stat list = files.fs().find(stat.handle(), InodeNumbers.SNAPSHOT_LIST_NAME);
            stat = list == null || !InodeNumbers.isSnapshotList(list.inode())
                    ? null
                    : files.fs().find(list.handle(), snapshot);
            if (stat == null || !stat.attributes().getReadOnly()) {
                throw FsException.of(Code.ENOENT, "%s has no snapshot named '%s'.", directory, snapshot.toStringUtf8());
            }
        }
        return stat;
    }

    private List<Change> run() throws FsException {
        ListMultimap<Long, Changed> byInode = LinkedListMultimap.create();
        for (Changed change : Waits.await(difference.changed(waiter))) {
            byInode.put(change.after().id(), change);
            if (change.after().stat().isDirectory() && change.contentDiffers()) {
                try {
                    readEntries(change.before(), change.after());
                } catch (FsException e) {
                    ClusterPath path = change.after().path();
                    throw FsException.of(
                            e.code(),
                            "%s: %s",
                            Quoting.of(ByteString.copyFromUtf8(".").concat(path.toBytes())),
                            e.getMessage());
                }
            }
        }
        for (Collection<Changed> names : byInode.asMap().values()) {
            addChanged(names);
        }
        changes.addAll(removed.values());
        for (Added name : added.values()) {
            Node node = name.node();
            ClusterPath under = name.oldParent().path().child(node.name());
            changes.add(new Change(Kind.CREATED, under, node.path(), type(node), content(null, node)));
        }
        // Fails if a snapshot has been deleted meanwhile, which would have passed for a deleted inode.
        Waits.await(difference.requireBothStates(waiter));
        changes.sort(Comparator.comparing(
                        (Change change) -> change.before().names(), Comparators.lexicographical(BYTE_ORDER))
                .thenComparing(change -> change.kind() == Kind.CREATED));
        return changes;
    }

    private void readEntries(Node before, Node after) throws FsException {
        ClusterPath directory = before.path();
        for (TreeDifference.Entry entry :
                unlessGone(before, after, from -> difference.entries(waiter, before, after, from))) {
            Binding gone = entry.removed();
            if (gone != null) {
                ClusterPath path = directory.child(gone.getName());
                removed.put(gone.getInode(), new Change(Kind.DELETED, path, path, gone.getType(), null));
            }
            Node arrived = entry.added();
            if (arrived != null) {
                added.put(new EntryName(after.id(), arrived.name()), new Added(before, arrived));
            }
        }
    }

    /** Takes all names of one inode. A name that it has lost and one that it has gained make a rename. */
    private void addChanged(Collection<Changed> names) throws FsException {
        Changed any = names.iterator().next();
        List<Change> lost = removed.get(any.after().id());
        if (lost.isEmpty() && names.stream().noneMatch(Changed::keptName)) {
            // It comes from a directory that was deleted.
            ClusterPath path = any.before().path();
            lost.add(new Change(Kind.DELETED, path, path, type(any.before()), null));
        }
        for (Changed name : names) {
            Node after = name.after();
            boolean renamed = !name.keptName();
            if (renamed && lost.isEmpty()) {
                continue;
            }
            ClusterPath before =
                    renamed ? lost.remove(0).before() : name.before().path();
            if (renamed) {
                added.remove(
                        new EntryName(Objects.requireNonNull(after.parent()).id(), after.name()));
                changes.add(new Change(Kind.RENAMED, before, after.path(), type(after), null));
            }
            if (name.xattrs() || !essence(name.before(), renamed).equals(essence(after, renamed))) {
                changes.add(
                        new Change(Kind.MODIFIED, before, after.path(), type(after), content(name.before(), after)));
            }
        }
    }

    private @Nullable Content content(@Nullable Node before, Node after) throws FsException {
        if (!withRanges || !after.stat().isRegular()) {
            return null;
        }
        try {
            return new Content(
                    after.stat().size(),
                    unlessGone(before, after, from -> difference.ranges(waiter, before, after, from)));
        } catch (FsException e) {
            if (e.code() != Code.EACCES) {
                throw e;
            }
            return null;
        }
    }

    /** The items of all pages, or none for an inode of the present that has been deleted since it was found. */
    private static <T> List<T> unlessGone(
            @Nullable Node before, Node after, Async.NextStep<DifferencePosition, TreeDifference.Page<T>> fetch)
            throws FsException {
        try {
            return Waits.await(TreeDifference.collect(fetch));
        } catch (FsException e) {
            if (e.code() == Code.ESTALE && (isLive(after) || (before != null && isLive(before)))) {
                return List.of();
            }
            throw e;
        }
    }

    private static boolean isLive(Node node) {
        return !node.stat().attributes().getReadOnly();
    }

    private static int type(Node node) {
        return node.stat().attributes().getMode() & Modes.TYPE;
    }

    /** A rename moves the change time too. The cluster itself sets the replication, as a policy says. */
    private static Attributes essence(Node node, boolean renamed) {
        Attributes attributes = node.stat().attributes();
        return attributes.toBuilder()
                .clearHandle()
                .clearReadOnly()
                .clearPolicy()
                .clearReplication()
                .clearGeneration()
                .setCtimeNanos(renamed ? 0 : attributes.getCtimeNanos())
                .build();
    }
}
