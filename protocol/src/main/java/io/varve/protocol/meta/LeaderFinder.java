package io.varve.protocol.meta;

import com.google.common.primitives.Longs;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.CredentialRenewal;
import io.varve.protocol.rpc.Dialer;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Finds the leader by asking every meta server at once, so that a frozen one costs no time. */
public final class LeaderFinder {
    private static final MetaRequest PROBE =
            MetaRequest.newBuilder().setProbe(Empty.getDefaultInstance()).build();
    private static final Duration PROBE_LIMIT = Duration.ofSeconds(3);
    private static final long SHORTEST_ROUND_NANOS = Duration.ofMillis(100).toNanos();
    private static final long LONGEST_ROUND_NANOS = Duration.ofSeconds(1).toNanos();

    /** The pause between rounds of probes is the time searched so far divided by this. Exponential backoff would add up
     * to a second to every election. */
    private static final int ROUNDS_PER_SEARCH = 20;

    /** Renewing reads and writes files, which must not happen on an event loop. */
    private static final Executor RENEWALS = Threads.pool("varve-renew", 4);

    private final Environment environment;
    private final Dialer dialer;
    private final Supplier<List<String>> members;
    private final Consumer<Leadership> learner;
    private final Function<Connection, CompletableFuture<Void>> renewCredential;

    /** Kept after a failed search, so that a caller who retries continues at the slower pace. */
    private final AtomicReference<@Nullable Long> searchingSinceNanos = new AtomicReference<>();

    private final AtomicInteger searches = new AtomicInteger();

    public LeaderFinder(Transport transport, Config config) throws FsException {
        KnownMembers known = new KnownMembers(config);
        Revocations revocations = Revocations.of(config.get(Setting.CLUSTER_ID));
        environment = Environment.SYSTEM;
        dialer = transport.to(HostRole.META);
        CredentialRenewal renewal = transport.credential().renewal();
        members = () -> List.copyOf(known.addresses());
        learner = leadership -> {
            known.learn(leadership);
            revocations.addAll(leadership.getRevokedList());
            if (leadership.hasKeys() && renewal.learn(leadership.getKeys())) {
                reportSoon();
            }
        };
        renewCredential = leader -> Threads.call(RENEWALS, () -> {
            renewal.catchUp(leader);
            return null;
        });
    }

    /** For a fixed list of members, with no certificates to revoke. */
    public LeaderFinder(Environment environment, Dialer dialer, List<String> members) {
        this.environment = environment;
        this.dialer = dialer;
        this.members = () -> members;
        learner = leadership -> {};
        renewCredential = leader -> CompletableFuture.completedFuture(null);
    }

    /**
     * Gives a new connection to the leader, whose calls the service answers. Fails with EACCES once every member has
     * refused our identity, and with UNREACHABLE when the limit has passed. Cancelling the future ends the search.
     */
    public CompletableFuture<Connection> find(Service service, Duration limit) {
        Search search = new Search(service, limit);
        searches.incrementAndGet();
        search.result.whenComplete((leader, failure) -> searches.decrementAndGet());
        search.round();
        return search.result;
    }

    /** Waits for {@link #find}. */
    public Connection connect(Service service, Duration limit) throws FsException {
        CompletableFuture<Connection> search = find(service, limit);
        try {
            return Waits.await(search);
        } catch (FsException e) {
            search.cancel(false);
            search.thenAccept(Connection::close);
            throw e;
        }
    }

    /** Records the current members, which may have changed since the configuration was written, and the revoked certificates. */
    public void learn(Leadership leadership) {
        learner.accept(leadership);
    }

    /** Every search ends by bringing the credential up to date, so one that is under way will do. */
    private void reportSoon() {
        if (searches.get() == 0) {
            find(Service.NONE, PROBE_LIMIT).thenAccept(Connection::close);
        }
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

    /** Probes the members in rounds. The result is completed outside the lock, since callers' code runs then. */
    private final class Search {
        final CompletableFuture<Connection> result = new CompletableFuture<>();

        private final Service service;
        private final Duration limit;
        private final long startNanos = environment.nanoTime();
        private final long sinceNanos =
                Objects.requireNonNullElse(searchingSinceNanos.compareAndExchange(null, startNanos), startNanos);
        private final Map<String, CompletableFuture<Connection>> probes = new HashMap<>();

        /** Kept from round to round: a handshake from every client in each would starve the election that they wait for. */
        private final Map<String, CompletableFuture<Connection>> dialled = new LinkedHashMap<>();

        private FsException reason = FsException.of(Code.UNREACHABLE, "No answer came.");
        private boolean ended;

        Search(Service service, Duration limit) {
            this.service = service;
            this.limit = limit;
            result.whenComplete((leader, failure) -> end(null));
        }

        void round() {
            try {
                probeIdleMembers().forEach((address, probe) -> probe.thenAccept(leader -> found(address, leader)));
            } catch (FsException | RuntimeException e) {
                result.completeExceptionally(e);
            }
        }

        /** Returns the probes that it started. */
        private synchronized Map<String, CompletableFuture<Connection>> probeIdleMembers() throws FsException {
            Map<String, CompletableFuture<Connection>> started = new LinkedHashMap<>();
            if (ended) {
                return started;
            }
            long now = environment.nanoTime();
            List<String> addresses = members.get();
            if (collectFailures(addresses) == addresses.size()) {
                throw reason;
            }
            if (now - startNanos > limit.toNanos() && !dialled.isEmpty()) {
                throw FsException.of(
                        Code.UNREACHABLE,
                        "No meta server is leading the cluster at %s; the last try ended with: %s",
                        String.join(", ", addresses),
                        reason.getMessage());
            }
            for (String address : addresses) {
                if (!probes.containsKey(address)) {
                    started.put(address, probe(address, dial(address)));
                }
            }
            probes.putAll(started);
            long pauseNanos = Longs.constrainToRange(
                    (now - sinceNanos) / ROUNDS_PER_SEARCH, SHORTEST_ROUND_NANOS, LONGEST_ROUND_NANOS);
            environment.schedule(Duration.ofNanos(pauseNanos), this::round);
            return started;
        }

        /** Forgets the probes that have failed, and returns how many of them were refusals of our identity. */
        private int collectFailures(List<String> addresses) {
            int refusals = 0;
            for (String address : addresses) {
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
            return refusals;
        }

        private CompletableFuture<Connection> dial(String address) {
            CompletableFuture<Connection> last = dialled.get(address);
            // Its last probe has ended, so it is done.
            if (last == null || last.isCompletedExceptionally() || !last.join().isOpen()) {
                last = dialer.connect(address, service);
                dialled.put(address, last);
            }
            return last;
        }

        private void found(String address, Connection leader) {
            if (end(address)) {
                searchingSinceNanos.set(null);
                renewCredential.apply(leader).whenComplete((renewed, failure) -> {
                    if (!result.complete(leader)) {
                        leader.close();
                    }
                });
            }
        }

        /** Closes every connection but the leader's. Returns false if the search had ended already. */
        private synchronized boolean end(@Nullable String leader) {
            if (ended) {
                return false;
            }
            ended = true;
            dialled.remove(leader);
            dialled.values().forEach(connection -> connection.thenAccept(Connection::close));
            return true;
        }
    }
}
