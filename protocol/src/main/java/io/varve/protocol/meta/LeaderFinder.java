package io.varve.protocol.meta;

import com.google.common.primitives.Longs;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Finds the leader by asking every meta server at once, so that a frozen one costs no time. */
public final class LeaderFinder {
    private static final MetaRequest PROBE =
            MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()).build();
    private static final Duration PROBE_LIMIT = Duration.ofSeconds(3);
    private static final long SHORTEST_ROUND_NANOS = Duration.ofMillis(100).toNanos();
    private static final long LONGEST_ROUND_NANOS = Duration.ofSeconds(1).toNanos();
    /** Rounds are this share of the search so far. Doubling them would add up to a second to every election. */
    private static final int ROUNDS_PER_SEARCH = 20;

    private static final Duration POLL = Duration.ofMillis(2);

    private final Transport transport;
    private final KnownMembers known;
    private final Revocations revocations;
    /** Outlasts a call that fails, so that a caller who tries again goes on at the slower pace. */
    private final AtomicReference<@Nullable Long> searchingSinceNanos = new AtomicReference<>();

    public LeaderFinder(Transport transport, Config config) throws FsException {
        this.transport = transport;
        known = new KnownMembers(config);
        revocations = Revocations.of(config.get(Setting.CLUSTER_ID));
    }

    /**
     * Returns a new connection to the leader, whose calls the service answers. Fails with EACCES once every member has
     * refused our identity, and with UNREACHABLE when the limit has passed.
     */
    public Connection connect(Service service, Duration limit) throws FsException {
        long start = System.nanoTime();
        long since = Objects.requireNonNullElse(searchingSinceNanos.compareAndExchange(null, start), start);
        Map<String, CompletableFuture<Connection>> probes = new HashMap<>();
        // Kept from round to round: a handshake from every client in each would starve the election that they wait for.
        Map<String, CompletableFuture<Connection>> dialled = new HashMap<>();
        FsException reason = FsException.of(Code.UNREACHABLE, "No answer came.");
        try {
            for (long nextRound = start; ; Waits.pause(POLL)) {
                for (String address : List.copyOf(probes.keySet())) {
                    CompletableFuture<Connection> probe = probes.get(address);
                    if (probe != null && probe.isDone() && !probe.isCompletedExceptionally()) {
                        transport.credential().renewIfDue(probe.join());
                        dialled.remove(address);
                        searchingSinceNanos.set(null);
                        return probe.join();
                    }
                }
                long now = System.nanoTime();
                if (now - nextRound < 0) {
                    if (probes.values().stream().allMatch(CompletableFuture::isCompletedExceptionally)) {
                        Waits.pause(Duration.ofNanos(nextRound - now));
                    }
                    continue;
                }
                nextRound = now
                        + Longs.constrainToRange(
                                (now - since) / ROUNDS_PER_SEARCH, SHORTEST_ROUND_NANOS, LONGEST_ROUND_NANOS);
                Set<String> members = known.addresses();
                int refusals = 0;
                for (String address : members) {
                    CompletableFuture<Connection> last = probes.get(address);
                    if (last != null && last.isCompletedExceptionally()) {
                        FsException failure = FsException.from(
                                last.handle((none, thrown) -> thrown).join());
                        refusals += failure.code() == Code.EACCES ? 1 : 0;
                        // A refusal says more than that another member is down.
                        if (failure.code() == Code.EACCES || reason.code() != Code.EACCES) {
                            reason = failure;
                        }
                        probes.remove(address);
                    }
                }
                if (refusals == members.size()) {
                    throw reason;
                }
                if (now - start > limit.toNanos()) {
                    throw FsException.of(
                            Code.UNREACHABLE,
                            "No meta server is leading the cluster at %s; the last try ended with: %s",
                            String.join(", ", members),
                            reason.getMessage());
                }
                members.forEach(address ->
                        probes.computeIfAbsent(address, key -> probe(key, dial(key, service, dialled))));
            }
        } finally {
            dialled.values().forEach(connection -> connection.thenAccept(Connection::close));
        }
    }

    /** Takes note of the members, which may have changed since the configuration was written, and of revocations. */
    public void learn(Leadership leadership) {
        known.learn(leadership);
        revocations.addAll(leadership.getRevokedList());
    }

    private CompletableFuture<Connection> dial(
            String address, Service service, Map<String, CompletableFuture<Connection>> dialled) {
        CompletableFuture<Connection> last = dialled.get(address);
        // Its last probe has ended, so it is done.
        if (last == null || last.isCompletedExceptionally() || !last.join().isOpen()) {
            last = transport.connect(address, service);
            dialled.put(address, last);
        }
        return last;
    }

    private CompletableFuture<Connection> probe(String address, CompletableFuture<Connection> dialled) {
        return dialled.thenCompose(connection -> connection
                .call(PROBE, MetaReply.parser(), PROBE_LIMIT)
                .whenComplete((reply, failure) -> {
                    if (failure != null) {
                        connection.close();
                    }
                })
                .thenCompose(reply -> {
                    learn(reply.getLeadership());
                    return reply.getLeadership().getLeading()
                            ? CompletableFuture.completedFuture(connection)
                            : CompletableFuture.<Connection>failedFuture(FsException.of(
                                    Code.NOT_LEADER, "%s is up, but has no majority behind it.", address));
                }));
    }
}
