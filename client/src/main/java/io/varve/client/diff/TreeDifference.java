package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.client.core.AsyncFs;
import io.varve.client.model.Stat;
import io.varve.client.session.Answer;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Binding;
import io.varve.protocol.wire.ChangedRange;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Difference;
import io.varve.protocol.wire.DifferencePage;
import io.varve.protocol.wire.DifferencePosition;
import io.varve.protocol.wire.Failure;
import io.varve.protocol.wire.Place;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What differs between two states of a directory, as the leader finds it: the inodes that are in both trees and have
 * changed, the names that each such directory has gained and lost, and the ranges of each such file. What lies below a
 * directory that only one tree has is not part of it, except for inodes that are in the other tree too.
 *
 * <p>Either state may be the present. The pages are then of different moments, and may contradict each other.
 */
public final class TreeDifference {
    public static final long UNLIMITED = Long.MAX_VALUE;

    /** Estimates of the heap that a caller needs to keep one inode or name, and its path in several forms. */
    private static final int BYTES_PER_ITEM = 1024;

    private static final int BYTES_PER_PATH_BYTE = 8;

    private final AsyncFs fs;
    private final @Nullable Stat before;
    private final Stat after;
    private final long maxBytes;
    private final AtomicLong fetchedBytes = new AtomicLong();

    /**
     * A changed inode under one of its names in the second tree.
     *
     * @param before that name in the first tree if it was there, and otherwise any that the inode had
     * @param xattrs whether its xattrs or ACLs differ
     */
    public record Changed(Node before, Node after, boolean xattrs) {
        /** Whether the name is the same, and in the same directory, wherever that is now. */
        public boolean keptName() {
            return after.parent() == null
                    || (before.directory().id() == after.directory().id()
                            && before.name().equals(after.name()));
        }

        /** Whether a file may have other bytes, or a directory other entries. */
        public boolean contentDiffers() {
            return before.stat().attributes().getVersion()
                    != after.stat().attributes().getVersion();
        }
    }

    /**
     * A name that a directory has lost, has gained, or has for another inode.
     *
     * @param original if the added name is a hard link: the name in the second tree to link it to, which is the same for
     *     all names of an inode, and is not given for itself
     */
    public record Entry(
            @Nullable Binding removed,
            @Nullable Node added,
            @Nullable Node original) {}

    /** Some items, and the position to go on from, which is null on the last page. */
    public record Page<T>(List<T> items, @Nullable DifferencePosition next) {}

    /** Each is the directory as a snapshot shows it, or as it is. With no first state, everything is new. */
    public TreeDifference(AsyncFs fs, @Nullable Stat before, Stat after) {
        this(fs, before, after, UNLIMITED);
    }

    /** Refuses another page, with E2BIG, once keeping the inodes and names so far would take about that much heap. */
    public TreeDifference(AsyncFs fs, @Nullable Stat before, Stat after, long maxBytes) {
        this.maxBytes = maxBytes;
        this.fs = fs;
        this.before = before;
        this.after = after;
    }

    /** Fetches each page once the one before it has been used. */
    public static <T> CompletableFuture<Void> forEachPage(
            DifferencePosition start,
            Async.NextStep<DifferencePosition, Page<T>> fetch,
            Async.NextStep<List<T>, Void> use) {
        Deque<DifferencePosition> next = new ArrayDeque<>(List.of(start));
        return Async.repeatWhile(
                () -> !next.isEmpty(),
                () -> fetch.start(next.remove()).thenCompose(Async.checked(page -> {
                    if (page.next() != null) {
                        next.add(page.next());
                    }
                    return use.start(page.items());
                })));
    }

    /** The items of all pages. */
    public static <T> CompletableFuture<List<T>> collect(Async.NextStep<DifferencePosition, Page<T>> fetch) {
        List<T> all = new ArrayList<>();
        return forEachPage(DifferencePosition.getDefaultInstance(), fetch, items -> {
                    all.addAll(items);
                    return Async.done();
                })
                .thenApply(done -> all);
    }

    /** The top of the second tree. */
    public CompletableFuture<Node> top(Waiter waiter) {
        return ask(waiter, request(Difference.Kind.INODES, null, after))
                .thenApply(answer -> nodes(answer).get(0));
    }

    /** ESTALE if a snapshot has been deleted. */
    public CompletableFuture<Void> requireBothStates(Waiter waiter) {
        return Async.forEach(
                Stream.of(before, after).filter(Objects::nonNull).toList(),
                top -> fs.stat(waiter, top.handle()).thenAccept(stat -> {}));
    }

    /** The inodes that are in both trees and differ, with an item for each name in the second. Renaming changes an inode. */
    public CompletableFuture<List<Changed>> changed(Waiter waiter) {
        List<FsException> refusals = new ArrayList<>();
        return changed(waiter, refusals::add)
                .thenCompose(all -> refusals.isEmpty()
                        ? CompletableFuture.completedFuture(all)
                        : CompletableFuture.failedFuture(refusals.get(0)));
    }

    /** Leaves out what lies in directories that the caller cannot read, and reports each of those once. */
    CompletableFuture<List<Changed>> changed(Waiter waiter, Consumer<FsException> onRefusal) {
        Set<Failure> reported = new HashSet<>();
        return collect(from -> ask(
                        waiter, request(Difference.Kind.INODES, before, after).setFrom(from))
                .thenApply(answer -> {
                    answer.reply().getDifference().getRefusalsList().stream()
                            .filter(reported::add)
                            .forEach(refusal -> onRefusal.accept(new FsException(refusal)));
                    List<Node> nodes = nodes(answer);
                    return page(
                            answer,
                            DifferencePage::getInodesList,
                            inode -> new Changed(
                                    nodes.get(inode.getBefore()), nodes.get(inode.getAfter()), inode.getXattrs()));
                }));
    }

    /** The names in which two states of a directory differ, in byte order. With no first state, all its names. */
    public CompletableFuture<Page<Entry>> entries(
            Waiter waiter, @Nullable Node old, Node young, DifferencePosition from) {
        Difference.Builder request = request(Difference.Kind.NAMES, old == null ? null : old.stat(), young.stat())
                .setAfterTop(after.handle())
                .setFrom(from);
        if (before != null) {
            request.setBeforeTop(before.handle());
        }
        return ask(waiter, request).thenApply(answer -> {
            List<Node> nodes = nodes(answer);
            count(young, answer.reply().getDifference().getNamesCount());
            return page(answer, DifferencePage::getNamesList, name -> {
                Node added = name.hasAdded() ? nodes.get(name.getAdded()) : null;
                return new Entry(
                        name.hasRemoved() ? name.getRemoved() : null,
                        added == null ? null : new Node(young, added.place, added.stat()),
                        name.hasOriginal() ? nodes.get(name.getOriginal()) : null);
            });
        });
    }

    /**
     * The ranges of the second state of a file that differ from the first, in order; with no first, all that hold data. In
     * a file that has been written to, they also cover bytes that the cluster has moved to other chunks.
     */
    public CompletableFuture<Page<ChangedRange>> ranges(
            Waiter waiter, @Nullable Node old, Node young, DifferencePosition from) {
        long size = young.stat().size();
        if (old == null && young.stat().attributes().getAllocated() == size) {
            ChangedRange rest = ChangedRange.newBuilder()
                    .setStart(from.getOffset())
                    .setEnd(size)
                    .build();
            return CompletableFuture.completedFuture(
                    new Page<>(from.getOffset() < size ? List.of(rest) : List.of(), null));
        }
        return ask(
                        waiter,
                        request(Difference.Kind.RANGES, old == null ? null : old.stat(), young.stat())
                                .setFrom(from))
                .thenApply(answer -> page(answer, DifferencePage::getRangesList, range -> range));
    }

    private CompletableFuture<Answer> ask(Waiter waiter, Difference.Builder request) {
        if (fetchedBytes.get() > maxBytes) {
            return CompletableFuture.failedFuture(FsException.of(Code.E2BIG, "The difference is too large."));
        }
        return fs.session()
                .ask(waiter, fs.request().setDifference(request))
                .exceptionallyCompose(Async.recovering(failure -> {
                    throw failure.code() != Code.MALFORMED
                            ? failure
                            : FsException.of(
                                    Code.EOPNOTSUPP,
                                    "Comparing snapshots needs a newer release of Varve on the meta servers.");
                }));
    }

    private static Difference.Builder request(Difference.Kind kind, @Nullable Stat old, Stat young) {
        Difference.Builder request = Difference.newBuilder().setKind(kind).setAfter(young.handle());
        return old == null ? request : request.setBefore(old.handle());
    }

    /** Adds items that have the node's path, or lie just below it. */
    private void count(Node node, int items) {
        if (maxBytes != UNLIMITED) {
            long pathBytes = node.path().toBytes().size();
            fetchedBytes.addAndGet(items * (BYTES_PER_ITEM + BYTES_PER_PATH_BYTE * pathBytes));
        }
    }

    private List<Node> nodes(Answer answer) {
        List<Node> nodes = new ArrayList<>();
        for (Place place : answer.reply().getDifference().getPlacesList()) {
            Node parent = place.hasParent() ? nodes.get(place.getParent()) : null;
            nodes.add(new Node(parent, place, answer.stats().get(nodes.size())));
        }
        nodes.forEach(node -> count(node, 1));
        return nodes;
    }

    private static <A, T> Page<T> page(Answer answer, Function<DifferencePage, List<A>> items, Function<A, T> decode) {
        DifferencePage page = answer.reply().getDifference();
        return new Page<>(items.apply(page).stream().map(decode).toList(), page.hasNext() ? page.getNext() : null);
    }
}
