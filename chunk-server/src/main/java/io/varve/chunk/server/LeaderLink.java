package io.varve.chunk.server;

import io.varve.chunk.disk.Pools;
import io.varve.chunk.disk.Step;
import io.varve.chunk.store.LeaderSession;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Heartbeat;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps a connection to the leader, sends the heartbeats on it, and takes orders from it alone. */
final class LeaderLink implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(LeaderLink.class);
    private static final Duration BEAT = Duration.ofSeconds(1);
    private static final Duration LEAST_GAP = Duration.ofMillis(20);
    private static final Duration BEAT_LIMIT = Duration.ofSeconds(5);
    private static final Duration SEARCH_LIMIT = Duration.ofSeconds(10);

    private final Environment environment;
    private final LeaderFinder finder;
    private final Heartbeats heartbeats;
    private final Orders orders;
    private final ScheduledExecutorService thread;

    /** Something has happened that the latest heartbeat did not tell. */
    private final AtomicBoolean news = new AtomicBoolean();

    private volatile @Nullable CompletableFuture<Connection> search;
    private volatile @Nullable Link current;
    private volatile boolean registered;

    /** Until the first reply it is not known whether new files are to be encrypted, so orders wait for that. */
    private final CompletableFuture<Void> firstReply = new CompletableFuture<>();

    // These belong to the thread.
    private final Backoff reconnects = new Backoff(Duration.ofMillis(5), Duration.ofSeconds(2));
    private String lastWarning = "";
    private @Nullable Future<?> nextBeat;
    private long answeredNanos;

    private record Link(Connection connection, LeaderSession session) {
        void close() {
            session.close();
            connection.close();
        }
    }

    LeaderLink(Environment environment, LeaderFinder finder, Heartbeats heartbeats, Orders orders) {
        this.environment = environment;
        this.finder = finder;
        this.heartbeats = heartbeats;
        this.orders = orders;
        thread = environment.timer("varve-heartbeat");
    }

    void start() {
        schedule(Duration.ZERO, this::findLeader);
    }

    boolean isRegistered() {
        return registered;
    }

    /** Brings the next heartbeat forward. */
    void beatSoon() {
        if (!news.getAndSet(true)) {
            schedule(Duration.ZERO, () -> {
                if (news.get() && nextBeat != null && nextBeat.cancel(false)) {
                    scheduleBeat();
                }
            });
        }
    }

    @Override
    public void close() {
        thread.shutdownNow();
        Pools.drain(List.of(thread));
        CompletableFuture<Connection> latest = search;
        if (latest != null) {
            latest.cancel(false);
            latest.thenAccept(Connection::close);
        }
        disconnect();
    }

    private void findLeader() {
        CompletableFuture<Connection> found = finder.find(this::handle, SEARCH_LIMIT);
        search = found;
        whenDone(found, () -> register(Waits.await(found)));
    }

    private void register(Connection connection) {
        Link older = current;
        if (older != null) {
            older.session().awaitChanges();
        }
        LeaderSession session = new LeaderSession();
        current = new Link(connection, session);
        connection.closed().thenRun(() -> {
            session.close();
            beatSoon();
        });
        beat();
    }

    private void beat() {
        Connection connection = Objects.requireNonNull(current).connection();
        news.set(false);
        Heartbeat beat = heartbeats.next();
        CompletableFuture<MetaReply> answer =
                connection.call(MetaRequest.newBuilder().setHeartbeat(beat).build(), MetaReply.parser(), BEAT_LIMIT);
        whenDone(answer, () -> {
            MetaReply reply = Waits.await(answer);
            finder.learn(reply.getLeadership());
            heartbeats.answered(beat, reply.getHeartbeat());
            firstReply.complete(null);
            orders.heartbeatAnswered(Objects.requireNonNull(current).session());
            if (registered) {
                reconnects.reset();
            } else {
                LOG.info("Registered with the leader at {}.", connection);
                registered = true;
                lastWarning = "";
            }
            answeredNanos = environment.nanoTime();
            scheduleBeat();
        });
    }

    private void scheduleBeat() {
        nextBeat = schedule(
                (news.get() ? LEAST_GAP : BEAT).minusNanos(environment.nanoTime() - answeredNanos), this::beat);
    }

    private void whenDone(CompletableFuture<?> work, Step step) {
        work.whenComplete((result, failure) -> schedule(Duration.ZERO, step));
    }

    /** A step that fails gives up the connection, and the search for the leader begins again. Null once closed. */
    private @Nullable Future<?> schedule(Duration delay, Step step) {
        try {
            return thread.schedule(() -> run(step), delay.toNanos(), TimeUnit.NANOSECONDS);
        } catch (RejectedExecutionException closed) {
            return null;
        }
    }

    private void run(Step step) {
        try {
            step.run();
            return;
        } catch (IOException e) {
            String warning = FsException.from(e).getMessage();
            if (!thread.isShutdown() && !warning.equals(lastWarning)) {
                lastWarning = warning;
                LOG.warn("Looking for the leader: {}", warning);
            }
        } catch (RuntimeException | Error e) {
            LOG.error("The link to the leader failed", e);
        }
        disconnect();
        schedule(reconnects.next(environment.random()), this::findLeader);
    }

    private void disconnect() {
        registered = false;
        Link link = current;
        if (link != null) {
            link.close();
        }
    }

    private void handle(Call call) throws FsException {
        Link link = current;
        if (link == null || link.connection() != call.connection()) {
            throw FsException.of(
                    Code.NOT_LEADER, "Orders are taken only on the connection that carries the heartbeats.");
        }
        if (firstReply.isDone()) {
            orders.handle(call, link.session());
            return;
        }
        CompletableFuture.anyOf(firstReply, call.connection().closed()).thenRun(() -> {
            try {
                link.session().requireOpen();
                if (!firstReply.isDone()) {
                    throw FsException.of(Code.NOT_LEADER, "The leader has answered no heartbeat.");
                }
                orders.handle(call, link.session());
            } catch (FsException | RuntimeException e) {
                call.fail(e);
            }
        });
    }
}
