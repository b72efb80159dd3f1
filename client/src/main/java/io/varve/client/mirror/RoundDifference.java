package io.varve.client.mirror;

import com.google.common.collect.Range;
import com.google.common.math.LongMath;
import com.google.protobuf.ByteString;
import io.varve.client.api.VarveFs;
import io.varve.client.async.CallerLoop;
import io.varve.client.async.Waiter;
import io.varve.client.diff.Node;
import io.varve.client.diff.TreeDifference;
import io.varve.client.diff.TreeDifference.Changed;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.wire.ChangedRange;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.DifferencePosition;
import io.varve.protocol.wire.Summary;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What one round has to change: how much that is beforehand, and afterwards whether the target's live tree has it all. */
final class RoundDifference {
    private final MirrorDirectory source;
    private final @Nullable Stat before;
    private final Stat after;
    private final TreeDifference difference;
    private final List<Changed> changed;
    private final Set<Long> changedIds;

    private interface Use<T> {
        void accept(T item) throws FsException;
    }

    private interface Pages<T> {
        CompletableFuture<TreeDifference.Page<T>> fetch(Waiter waiter, DifferencePosition from);
    }

    /** @param before null if the target is empty */
    RoundDifference(MirrorDirectory source, @Nullable Stat before, Stat after) throws FsException {
        this.source = source;
        this.before = before;
        this.after = after;
        difference = new TreeDifference(source.fs().async(), before, after);
        changed = before == null ? List.of() : source.changed(before, after);
        changedIds = changed.stream().map(change -> change.after().id()).collect(Collectors.toSet());
    }

    boolean isEmpty() {
        return before != null && changed.isEmpty();
    }

    /** About how many bytes are to be copied. What has been moved into a new directory counts too. */
    long estimateBytes() throws FsException {
        if (before == null) {
            return bytesIn(after);
        }
        LongAccumulator bytes = new LongAccumulator(LongMath::saturatedAdd, 0);
        Set<Long> counted = new HashSet<>();
        Walk walk = new Walk();
        for (Changed change : changed) {
            if (!change.contentDiffers() || !counted.add(change.after().id())) {
                continue;
            }
            walk.add(() -> TreeComparison.naming(pathOf(change.after()), () -> {
                if (change.after().stat().isRegular()) {
                    forEach(
                            ranges(change),
                            range -> bytes.accumulate(range.getHole() ? 0 : range.getEnd() - range.getStart()));
                } else if (change.after().stat().isDirectory()) {
                    forEach(entries(change), entry -> {
                        Node added = entry.added();
                        if (added != null && entry.original() == null && !changedIds.contains(added.id())) {
                            TreeComparison.naming(pathOf(added), () -> bytes.accumulate(bytesIn(added.stat())));
                        }
                    });
                }
            }));
        }
        walk.finish();
        return bytes.get();
    }

    /**
     * Compares every name that is new, gone or changed, and the number of all names. Bytes are read back where they were
     * overwritten, since no attribute shows that those arrived. Fails with EINVAL at the first mismatch.
     */
    void check(MirrorDirectory target, MirrorMeter meter) throws FsException {
        Check check = new Check(target, meter);
        if (before == null) {
            check.comparison.tree(source.path(), after, check.top);
        }
        changed.forEach(change -> check.walk.add(() -> check.change(change)));
        check.walk.finish();
        Summary wanted = source.fs().summarize(after.handle());
        Summary got = target.fs().summarize(target.handle());
        if (wanted.getFiles() != got.getFiles() || wanted.getDirectories() != got.getDirectories()) {
            throw mismatch(source.path(), "the number of names below it differs");
        }
    }

    private static FsException mismatch(ClusterPath path, String what) {
        return FsException.of(
                Code.EINVAL,
                "The round is not exact, so the target does not show it; %s: %s.",
                Quoting.of(path.toBytes()),
                what);
    }

    private long bytesIn(Stat stat) throws FsException {
        if (!stat.isDirectory()) {
            return stat.attributes().getAllocated();
        }
        // The length counts holes, and what is consumed counts copies.
        Summary total = source.fs().summarize(stat.handle());
        return total.getLengthHigh() != 0 || total.getLength() < 0
                ? total.getConsumed()
                : Math.min(total.getLength(), total.getConsumed());
    }

    private Pages<ChangedRange> ranges(Changed file) {
        return (waiter, from) -> difference.ranges(waiter, file.before(), file.after(), from);
    }

    private Pages<TreeDifference.Entry> entries(Changed directory) {
        return (waiter, from) -> difference.entries(waiter, directory.before(), directory.after(), from);
    }

    private static <T> void forEach(Pages<T> pages, Use<T> use) throws FsException {
        for (DifferencePosition next = DifferencePosition.getDefaultInstance(); next != null; ) {
            DifferencePosition from = next;
            TreeDifference.Page<T> page = CallerLoop.run(waiter -> pages.fetch(waiter, from));
            for (T item : page.items()) {
                use.accept(item);
            }
            next = page.next();
        }
    }

    private ClusterPath pathOf(Node node) {
        return new ClusterPath(Stream.concat(source.path().names().stream(), node.path().names().stream())
                .toList());
    }

    private final class Check {
        final Walk walk = new Walk();
        final TreeComparison comparison;
        final Stat top;
        private final VarveFs target;
        /** The target's directories, by their inodes in the source. */
        private final Map<Long, Stat> directories = new ConcurrentHashMap<>();

        Check(MirrorDirectory directory, MirrorMeter meter) throws FsException {
            target = directory.fs();
            top = directory.stat();
            comparison = new TreeComparison(source.fs(), target, walk, meter, false, (path, what) -> {
                throw mismatch(path, what);
            });
            directories.put(InodeNumbers.live(after.inode()), top);
        }

        void change(Changed change) throws FsException {
            Node node = change.after();
            Stat copy = find(node);
            if (!comparison.inode(pathOf(node), node.stat(), copy) || copy == null || !change.contentDiffers()) {
                return;
            }
            if (copy.isDirectory()) {
                entriesFrom(change, copy, DifferencePosition.getDefaultInstance());
            } else if (copy.isRegular()) {
                List<Range<Long>> overwritten = new ArrayList<>();
                long oldSize = Math.min(change.before().stat().size(), copy.size());
                forEach(ranges(change), range -> {
                    if (range.getStart() < oldSize) {
                        overwritten.add(Range.closedOpen(range.getStart(), Math.min(oldSize, range.getEnd())));
                    }
                });
                if (!overwritten.isEmpty()) {
                    comparison.bytes(pathOf(node), node.stat(), copy, overwritten);
                }
            }
        }

        private void entriesFrom(Changed directory, Stat copy, DifferencePosition from) throws FsException {
            TreeDifference.Page<TreeDifference.Entry> page =
                    CallerLoop.run(waiter -> entries(directory).fetch(waiter, from));
            DifferencePosition next = page.next();
            if (next != null) {
                walk.add(() -> entriesFrom(directory, copy, next));
            }
            page.items().forEach(entry -> walk.add(() -> entry(directory.after(), copy, entry)));
        }

        private void entry(Node directory, Stat copy, TreeDifference.Entry entry) throws FsException {
            Node added = entry.added();
            ByteString name = added != null
                    ? added.name()
                    : Objects.requireNonNull(entry.removed()).getName();
            // What was only renamed is among the changed inodes, and what lies below it has not changed.
            if (added == null || !changedIds.contains(added.id())) {
                comparison.tree(
                        pathOf(directory).child(name),
                        added == null ? null : added.stat(),
                        target.find(copy.handle(), name));
            }
            Node original = entry.original();
            if (original != null) {
                comparison.inode(pathOf(original), original.stat(), find(original));
            }
        }

        /** What the target has at the same path. */
        private @Nullable Stat find(Node node) throws FsException {
            Deque<Node> path = new ArrayDeque<>();
            Node at = node;
            for (; !directories.containsKey(at.id()); at = Objects.requireNonNull(at.parent())) {
                path.push(at);
            }
            Stat found = directories.get(at.id());
            for (Node step : path) {
                found = found == null || !found.isDirectory() ? null : target.find(found.handle(), step.name());
                if (found != null && step.stat().isDirectory()) {
                    directories.put(step.id(), found);
                }
            }
            return found;
        }
    }
}
