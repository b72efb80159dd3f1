package io.varve.meta.server;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Leadership;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Compares this member's checkpoints with the others'. Members that applied the same log must hold the same state, so one
 * that a majority contradicts has a fault, and stops before it can lead with it.
 */
final class DigestCheck {
    private static final Logger LOG = LoggerFactory.getLogger(DigestCheck.class);
    private static final int KEPT = 8;

    private final Environment environment;
    private final Supplier<List<String>> members;
    private final Function<String, CompletableFuture<Leadership>> probe;
    private final Consumer<FsException> onDiverged;
    private final NavigableMap<Long, Long> own = new TreeMap<>();
    private final Backoff pauses = new Backoff(Duration.ofSeconds(1), Duration.ofMinutes(5));
    private long askAtNanos;
    private boolean unsettled;
    private boolean asking;
    private volatile @Nullable String problem;

    /** The members' addresses include this one's. */
    DigestCheck(
            Environment environment,
            Supplier<List<String>> members,
            Function<String, CompletableFuture<Leadership>> probe,
            Consumer<FsException> onDiverged) {
        this.environment = environment;
        this.members = members;
        this.probe = probe;
        this.onDiverged = onDiverged;
    }

    synchronized void add(long index, long digest) {
        own.put(index, digest);
        if (own.size() > KEPT) {
            own.pollFirstEntry();
        }
        unsettled = true;
        pauses.reset();
        askAtNanos = environment.nanoTime();
    }

    synchronized Map<Long, Long> digests() {
        return Map.copyOf(own);
    }

    /** Set while members differ and no majority says which is right. */
    Optional<String> problem() {
        return Optional.ofNullable(problem);
    }

    void tick() {
        synchronized (this) {
            if (!unsettled || asking || environment.nanoTime() - askAtNanos < 0) {
                return;
            }
            asking = true;
        }
        List<CompletableFuture<Map<Long, Long>>> answers = members.get().stream()
                .map(address -> probe.apply(address)
                        .thenApply(Leadership::getDigestsMap)
                        .exceptionally(down -> Map.of()))
                .toList();
        CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new))
                .thenRun(() ->
                        judge(answers.stream().map(CompletableFuture::join).toList()));
    }

    private synchronized void judge(List<Map<Long, Long>> ofMembers) {
        asking = false;
        askAtNanos = environment.nanoTime() + pauses.next().toNanos();
        for (Map.Entry<Long, Long> mine : own.descendingMap().entrySet()) {
            Multiset<Long> votes = HashMultiset.create();
            ofMembers.stream()
                    .map(digests -> digests.get(mine.getKey()))
                    .filter(Objects::nonNull)
                    .forEach(votes::add);
            Long majority = votes.elementSet().stream()
                    .filter(digest -> votes.count(digest) > ofMembers.size() / 2)
                    .findFirst()
                    .orElse(null);
            if (mine.getValue().equals(majority)) {
                problem = null;
                unsettled = !mine.getKey().equals(own.lastKey());
                return;
            } else if (majority != null) {
                unsettled = false;
                onDiverged.accept(FsException.of(
                        Code.EIO,
                        "This meta server's metadata differs from that of the majority at entry %d of the log. Keep its data"
                                + " folder for a bug report, and start it on an empty one.",
                        mine.getKey()));
                return;
            } else if (votes.elementSet().size() > 1) {
                problem =
                        ("The meta servers' metadata differs at entry %d of the log, and no majority agrees. Start those that are"
                                        + " down; if none is, back up now and run 'varve fsck'.")
                                .formatted(mine.getKey());
                LOG.error(problem);
                return;
            }
        }
    }
}
