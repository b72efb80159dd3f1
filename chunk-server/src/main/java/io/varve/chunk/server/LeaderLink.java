package io.varve.chunk.server;

import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.chunk.store.Mandate;
import io.varve.protocol.daemon.Threads;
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
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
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
    private static final Duration CLOSE_LIMIT = Duration.ofSeconds(5);

    private final LeaderFinder finder;
    private final Heartbeats heartbeats;
    private final Orders orders;
    private final Semaphore news;
    private final Thread thread = Threads.named("varve-heartbeat").newThread(this::run);
    private volatile @Nullable Link current;
    private volatile boolean registered;
    private volatile boolean closed;

    // These belong to the thread.
    private String lastWarning = "";
    private final Backoff reconnects = new Backoff(Duration.ofMillis(5), Duration.ofSeconds(2));

    private record Link(Connection connection, Mandate mandate) {}

    /** A permit of the semaphore brings the next heartbeat forward. */
    LeaderLink(LeaderFinder finder, Heartbeats heartbeats, Orders orders, Semaphore news) {
        this.finder = finder;
        this.heartbeats = heartbeats;
        this.orders = orders;
        this.news = news;
    }

    void start() {
        thread.start();
    }

    boolean isRegistered() {
        return registered;
    }

    @Override
    public void close() {
        closed = true;
        thread.interrupt();
        Uninterruptibles.joinUninterruptibly(thread, CLOSE_LIMIT);
    }

    private void run() {
        while (!closed) {
            try {
                reconnects.pause();
                serve(finder.connect(this::handle, SEARCH_LIMIT));
            } catch (FsException e) {
                if (!closed && !e.getMessage().equals(lastWarning)) {
                    lastWarning = e.getMessage();
                    LOG.warn("Looking for the leader: {}", lastWarning);
                }
            } catch (RuntimeException e) {
                LOG.error("The link to the leader failed", e);
            }
        }
    }

    private void serve(Connection connection) throws FsException {
        Link older = current;
        if (older != null) {
            older.mandate().awaitChanges();
        }
        Mandate mandate = new Mandate();
        current = new Link(connection, mandate);
        connection.closed().thenRun(() -> {
            mandate.revoke();
            news.release();
        });
        try {
            beat(connection);
            LOG.info("Registered with the leader at {}.", connection);
            registered = true;
            lastWarning = "";
            while (!closed) {
                Waits.pause(LEAST_GAP);
                news.tryAcquire(BEAT.minus(LEAST_GAP).toMillis(), TimeUnit.MILLISECONDS);
                beat(connection);
                reconnects.reset();
            }
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        } finally {
            registered = false;
            mandate.revoke();
            connection.close();
        }
    }

    private void beat(Connection connection) throws FsException {
        news.drainPermits();
        Heartbeat beat = heartbeats.next();
        MetaReply reply = Waits.await(
                connection.call(MetaRequest.newBuilder().setHeartbeat(beat).build(), MetaReply.parser(), BEAT_LIMIT));
        finder.learn(reply.getLeadership());
        heartbeats.answered(beat, reply.getHeartbeat());
    }

    private void handle(Call call) throws FsException {
        Link link = current;
        if (link == null || link.connection() != call.connection()) {
            throw FsException.of(
                    Code.NOT_LEADER, "Orders are taken only on the connection that carries the heartbeats.");
        }
        orders.handle(call, link.mandate());
    }
}
