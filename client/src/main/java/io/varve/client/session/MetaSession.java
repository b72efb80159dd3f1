package io.varve.client.session;

import io.varve.protocol.daemon.Environment;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.Backoff;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Expiry;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.LeaderFinder;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.rpc.Call;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Attach;
import io.varve.protocol.wire.Attached;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Callback;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.Inodes;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Renew;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A client's registration with the meta servers. Calls pass through it, and outlast a change of leader. */
public final class MetaSession implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(MetaSession.class);
    private static final Duration CALL_LIMIT = Duration.ofSeconds(30);
    private static final Duration RENEW_PERIOD = Duration.ofSeconds(1);
    private static final Duration FIRST_PAUSE = Duration.ofMillis(25);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(1);
    private static final SecureRandom RANDOM = new SecureRandom();

    private final LeaderFinder finder;
    private final Duration patience;
    private final boolean caching;
    private final OuterCache outerCache;
    private final MetaCache cache = new MetaCache();
    private final BlockingQueue<Integer> freeSlots = new ArrayBlockingQueue<>(Limits.SESSION_SLOTS, true);
    /** The other slots are kept for saving writes, which changes that wait for a write lease may depend on. */
    private final Semaphore unreservedSlots = new Semaphore(Limits.SESSION_SLOTS * 3 / 4);

    private final AtomicLong lastSequence = new AtomicLong();

    private volatile @Nullable SessionEvents events;
    private volatile long id = newId();
    private volatile long abandoned;
    private volatile boolean closed;
    private volatile int featureLevel;
    private volatile String trouble = "No answer came.";
    private @Nullable Link link;
    private @Nullable Thread keeper;
    private boolean registered;
    private long blockSize;

    private record Link(Connection connection, long session) {}

    /** A call fails once the leader has been out of reach for as long as the patience. */
    public MetaSession(LeaderFinder finder, Duration patience, boolean caching, OuterCache outerCache) {
        this.finder = finder;
        this.patience = patience;
        this.caching = caching;
        this.outerCache = outerCache;
        IntStream.range(0, Limits.SESSION_SLOTS).forEach(freeSlots::add);
    }

    /** Registers, and keeps the session alive from then on. */
    public void start(SessionEvents listener, Duration limit) throws FsException {
        events = listener;
        long start = System.nanoTime();
        for (Backoff backoff = new Backoff(FIRST_PAUSE, LONGEST_PAUSE); ; backoff.pause()) {
            try {
                Connection first = attach(limit);
                keeper = Threads.named("varve-session").newThread(() -> keep(first));
                keeper.start();
                return;
            } catch (FsException e) {
                if (!isTransient(e) || System.nanoTime() - start > limit.toNanos()) {
                    throw e;
                }
            }
        }
    }

    /** Changes when the session has expired and a new one has taken its place. */
    public long id() {
        return id;
    }

    public MetaCache cache() {
        return cache;
    }

    public Duration patience() {
        return patience;
    }

    /** The cluster's {@link FeatureLevel}, as of the last renewal. */
    public int featureLevel() {
        return featureLevel;
    }

    public long blockSize() {
        return blockSize;
    }

    /** When a wait for the cluster that starts now must end. */
    public long deadlineNanos() {
        return System.nanoTime() + patience.toNanos();
    }

    public Answer ask(MetaRequest.Builder question) throws FsException {
        return call(question, false, deadlineNanos());
    }

    /** Takes effect at most once. A request that names a session takes effect only in that one. */
    public Answer change(MetaRequest.Builder change) throws FsException {
        return change(change, deadlineNanos());
    }

    /** For work that has already been waiting, so that waits do not add up. */
    public Answer change(MetaRequest.Builder change, long deadlineNanos) throws FsException {
        int permits = change.hasCommit() || change.hasAllocate() ? 0 : 1;
        try {
            unreservedSlots.acquire(permits);
            try {
                int slot = freeSlots.take();
                try {
                    return call(change.setSlot(slot).setSequence(lastSequence.incrementAndGet()), true, deadlineNanos);
                } finally {
                    freeSlots.add(slot);
                }
            } finally {
                unreservedSlots.release(permits);
            }
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    /** Leaves a session to expire, with all that it holds, and goes on in a new one. */
    public synchronized void abandon(long session) {
        if (session == id) {
            abandoned = session;
            if (link != null) {
                withdraw(link);
            }
        }
    }

    /** Attributes as the leader has them, without unsaved writes. */
    public Attributes committed(Caller caller, Handle handle) throws FsException {
        Attributes cached = cache.committed(handle.getInode());
        return cached != null
                ? cached
                : ask(MetaRequest.newBuilder().setCaller(caller).setGetAttributes(handle))
                        .reply()
                        .getInodes(0);
    }

    @Override
    public void close() {
        Link last;
        synchronized (this) {
            closed = true;
            last = link;
            notifyAll();
        }
        if (keeper != null) {
            keeper.interrupt();
        }
        if (last == null) {
            return;
        }
        try {
            Waits.pause(cache.clear());
            MetaRequest detach = MetaRequest.newBuilder()
                    .setSession(last.session())
                    .setDetach(Empty.getDefaultInstance())
                    .build();
            Waits.await(last.connection().call(detach, MetaReply.parser(), Duration.ofSeconds(2)));
        } catch (FsException e) {
            LOG.debug("The session is left to expire: {}", e.getMessage());
        }
        last.connection().close();
    }

    private Answer call(MetaRequest.Builder request, boolean boundToSession, long deadline) throws FsException {
        while (true) {
            Link current = awaitLink(deadline);
            if (boundToSession && request.getSession() != 0 && request.getSession() != current.session()) {
                throw FsException.of(
                        Code.SESSION_EXPIRED,
                        "This client was out of touch for so long that its write leases and locks were taken away.");
            }
            try {
                return Waits.await(send(
                        current.connection(),
                        request.setSession(current.session()).build()));
            } catch (FsException e) {
                if (boundToSession && e.code() == Code.EINTR) {
                    withdraw(current);
                }
                if (!isTransient(e) || System.nanoTime() - deadline > 0) {
                    throw e;
                }
                Waits.await(current.connection().closed());
            }
        }
    }

    /** The leader drops a connection's waiting changes with it, so one that was given up cannot follow later ones. */
    private synchronized void withdraw(Link abandoned) {
        if (abandoned.equals(link)) {
            link = null;
        }
        abandoned.connection().close();
    }

    private CompletableFuture<Answer> send(Connection connection, MetaRequest request) {
        CompletableFuture<MetaReply> reply = new CompletableFuture<>();
        // Chained before the call is made, so that the cache sees replies and recalls in their true order.
        CompletableFuture<Answer> answer = reply.thenApply(received -> {
            // Its reply does not list the thousands of names that may have gone.
            if (request.hasConcat()) {
                cache.clear();
            }
            return cache.absorb(request, received);
        });
        reply.whenComplete((received, failure) -> {
            if (failure != null && isTransient(FsException.from(failure))) {
                cache.clear();
                connection.close();
            }
        });
        connection.call(request, MetaReply.parser(), CALL_LIMIT, reply);
        return answer;
    }

    private synchronized Link awaitLink(long deadline) throws FsException {
        while (closed || link == null || !link.connection().isOpen()) {
            long left = deadline - System.nanoTime();
            if (closed) {
                throw FsException.of(Code.EBADF, "The client has been closed.");
            }
            if (left <= 0) {
                throw FsException.of(Code.UNREACHABLE, "Gave up after %d s. %s", patience.toSeconds(), trouble);
            }
            try {
                TimeUnit.NANOSECONDS.timedWait(this, left);
            } catch (InterruptedException e) {
                throw FsException.interrupted();
            }
        }
        return link;
    }

    private void keep(Connection first) {
        Connection connection = first;
        Backoff backoff = new Backoff(FIRST_PAUSE, LONGEST_PAUSE);
        while (!closed) {
            try {
                if (connection.isOpen()) {
                    renewUntilClosed(connection);
                }
                Waits.await(connection.closed());
                Waits.pause(cache.clear());
                Waits.await(outerCache.forgetAll());
                connection = attach(RENEW_PERIOD.multipliedBy(5));
                backoff.reset();
                events().reconnected();
                LOG.info("Reconnected to the leader at {}", connection);
            } catch (Throwable e) {
                // Nothing else keeps the session alive, so not even an unexpected failure may end this thread.
                trouble = FsException.from(e).getMessage();
                if (!closed) {
                    LockSupport.parkNanos(backoff.next().toNanos());
                }
            }
        }
    }

    private void renewUntilClosed(Connection connection) throws FsException {
        while (true) {
            Waits.await(
                    connection.closed().copy().completeOnTimeout(null, RENEW_PERIOD.toMillis(), TimeUnit.MILLISECONDS));
            MetaRequest renew = MetaRequest.newBuilder()
                    .setSession(id)
                    .setRenew(Renew.newBuilder().addAllWriting(events().chunksBeingWritten()))
                    .build();
            Expiry lease = Expiry.after(Environment.SYSTEM, Limits.LEASE);
            Leadership leadership = Waits.await(send(connection, renew)).reply().getLeadership();
            finder.learn(leadership);
            featureLevel = FeatureLevel.of(leadership.getFeatureLevel());
            cache.renew(lease);
        }
    }

    private void startAfresh() {
        LOG.warn("The session has ended; starting a new one");
        events().expired();
        id = newId();
        registered = false;
    }

    private Connection attach(Duration limit) throws FsException {
        if (abandoned == id) {
            startAfresh();
        }
        Connection connection = finder.connect(this::onCallback, limit);
        Expiry lease = Expiry.after(Environment.SYSTEM, Limits.LEASE);
        MetaRequest attach = MetaRequest.newBuilder()
                .setSession(id)
                .setSequence(lastSequence.incrementAndGet())
                .setAttach(Attach.newBuilder()
                        .setRegister(!registered)
                        .setCaching(caching)
                        .setSoftware(FeatureLevel.OWN))
                .build();
        try {
            Attached attached = Waits.await(connection.call(attach, MetaReply.parser(), CALL_LIMIT))
                    .getAttached();
            blockSize = attached.getBlockSize();
            featureLevel = FeatureLevel.of(attached.getFeatureLevel());
        } catch (FsException e) {
            connection.close();
            if (e.code() == Code.SESSION_EXPIRED) {
                startAfresh();
            }
            throw e;
        }
        registered = true;
        cache.renew(lease);
        connection.closed().thenRun(cache::clear);
        synchronized (this) {
            link = new Link(connection, id);
            notifyAll();
        }
        return connection;
    }

    private void onCallback(Call call) throws FsException {
        Callback callback = call.header(Callback.parser());
        switch (callback.getOpCase()) {
            case RECALL -> {
                List<Long> inodes = callback.getRecall().getInodesList();
                Duration pinned = cache.recall(inodes);
                Runnable giveUp = () -> outerCache.forget(inodes).thenRun(call::reply);
                if (pinned.isZero()) {
                    giveUp.run();
                } else {
                    CompletableFuture.delayedExecutor(pinned.toNanos(), TimeUnit.NANOSECONDS, Runnable::run)
                            .execute(giveUp);
                }
            }
            case YIELD -> {
                events().leaseWanted(callback.getYield());
                call.reply();
            }
            case WHICH_OPEN ->
                call.reply(Inodes.newBuilder()
                        .addAllInodes(callback.getWhichOpen().getInodesList().stream()
                                .filter(events()::isOpen)
                                .toList())
                        .build());
            case OP_NOT_SET -> throw FsException.of(Code.MALFORMED, "This client does not know that callback.");
        }
    }

    private SessionEvents events() {
        return Objects.requireNonNull(events);
    }

    private static boolean isTransient(FsException e) {
        return e.code() == Code.UNREACHABLE || e.code() == Code.NOT_LEADER || e.code() == Code.SESSION_EXPIRED;
    }

    private static long newId() {
        return RANDOM.nextLong() | 1;
    }
}
