package io.varve.client.diff;

import io.varve.client.async.Async;
import io.varve.client.diff.TreeDifference.Changed;
import io.varve.client.model.Stat;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Code;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * For restoring one path: finds a file that it has lost under a hard link elsewhere in the directory, so that the two can
 * be one file again. A file that has changed since will not do, since the restore must leave that other name as it is.
 */
final class SurvivingLinks {
    static final SurvivingLinks NONE = new SurvivingLinks(null);

    private final @Nullable Directory directory;

    /** Fetched at the first file that had several names. */
    private @Nullable CompletableFuture<Map<Long, Node>> byInode;

    /** The directory in the snapshot that was just taken, in the one that is restored, and as it is. */
    record Directory(Stat saved, Stat wanted, Stat live) {}

    SurvivingLinks(@Nullable Directory directory) {
        this.directory = directory;
    }

    /** The live file that is still what the snapshot shows. */
    CompletableFuture<Optional<Stat>> find(Update update, Node file) {
        Directory states = directory;
        if (states == null || file.stat().attributes().getLinks() == 1) {
            return CompletableFuture.completedFuture(Optional.empty());
        }
        if (byInode == null) {
            byInode = update.waiter()
                    .await(new TreeDifference(update.source(), states.saved(), states.wanted())
                            .changed(update.waiter()))
                    .thenApply(changes -> changes.stream()
                            .filter(change -> change.keptName() && !change.xattrs())
                            .collect(Collectors.toMap(
                                    change -> change.before().id(), Changed::before, (one, other) -> one)));
        }
        return byInode.thenCompose(names -> follow(update, states.live(), names.get(file.id())))
                .thenApply(found -> found.filter(
                        live -> live.inode() == file.id() && essence(live).equals(essence(file.stat()))))
                .exceptionallyCompose(Async.recovering(failure -> {
                    // The caller need not be able to read the rest of the directory, which may also be changing.
                    if (!Set.of(Code.EACCES, Code.ENOENT, Code.ENOTDIR).contains(failure.code())) {
                        throw failure;
                    }
                    return CompletableFuture.completedFuture(Optional.empty());
                }));
    }

    private static CompletableFuture<Optional<Stat>> follow(Update update, Stat top, @Nullable Node name) {
        AtomicReference<Stat> reached = new AtomicReference<>(top);
        return name == null
                ? CompletableFuture.completedFuture(Optional.empty())
                : Async.forEach(
                                name.path().names(),
                                next -> update.lookUp(Objects.requireNonNull(reached.get()), next)
                                        .thenAccept(reached::set))
                        .thenApply(all -> Optional.ofNullable(reached.get()));
    }

    private static List<Number> essence(Stat stat) {
        Attributes file = stat.attributes();
        return List.of(
                file.getVersion(),
                file.getMode(),
                file.getUid(),
                file.getGid(),
                file.getAtimeNanos(),
                file.getMtimeNanos());
    }
}
