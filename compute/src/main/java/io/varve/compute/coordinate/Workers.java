package io.varve.compute.coordinate;

import io.varve.compute.job.JobStore;
import io.varve.compute.schedule.Scheduler;
import io.varve.compute.schedule.Worker;
import io.varve.compute.wire.Join;
import io.varve.compute.wire.Order;
import io.varve.compute.wire.Reports;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The connections of the compute daemons that have joined this scheduler. Used only on the scheduler's thread, except
 * where noted.
 */
final class Workers {
    private static final Logger LOG = LoggerFactory.getLogger(Workers.class);
    private static final Duration SILENCE_LIMIT = Duration.ofSeconds(8);
    private static final Duration ORDER_LIMIT = Duration.ofSeconds(15);

    private final Scheduler scheduler;
    private final Executor loop;
    private final Map<Connection, Member> members = new ConcurrentHashMap<>();

    private static final class Member {
        final Worker worker;
        long heardNanos = System.nanoTime();

        Member(Worker worker) {
            this.worker = worker;
        }
    }

    Workers(Scheduler scheduler, Executor loop) {
        this.scheduler = scheduler;
        this.loop = loop;
    }

    int count() {
        return members.size();
    }

    /** Safe to call on any thread. */
    int slots() {
        return members.values().stream()
                .mapToInt(member -> member.worker.slots())
                .sum();
    }

    void join(Connection connection, Join join) throws FsException {
        if (members.containsKey(connection) || join.getWorker().getSlots() <= 0) {
            throw FsException.of(Code.MALFORMED, "A daemon joins once, with at least one slot.");
        }
        if (join.getWorker().getPlanFormat() < JobStore.LEAST_PLAN_FORMAT) {
            throw FsException.of(Code.EOPNOTSUPP, "This daemon is older than the scheduler; upgrade it.");
        }
        // A daemon may reconnect before the scheduler has noticed that its old connection is dead.
        members.forEach((earlier, member) -> {
            if (member.worker.address().equals(join.getWorker().getAddress())) {
                drop(earlier);
            }
        });
        Worker worker = new Worker(join.getWorker(), order -> send(connection, order));
        members.put(connection, new Member(worker));
        connection.closed().thenRunAsync(() -> drop(connection), loop);
        LOG.info("{} joined with {} slots", worker.host(), join.getWorker().getSlots());
        scheduler.join(worker, join.getAttemptsList());
    }

    void report(Connection connection, Reports reports) throws FsException {
        Member member = members.get(connection);
        if (member == null) {
            throw SchedulerLock.notHeld();
        }
        member.heardNanos = System.nanoTime();
        if (reports.getRestOfJoin()) {
            scheduler.adopt(member.worker, reports.getAttemptsList());
        } else {
            scheduler.report(member.worker, reports.getAttemptsList());
        }
    }

    /** Completes when the job's processes and map outputs are gone from every daemon that still answers. */
    CompletableFuture<Void> forget(String job) {
        Order order = Order.newBuilder().setForget(job).build();
        return CompletableFuture.allOf(members.keySet().stream()
                .map(connection -> send(connection, order))
                .toArray(CompletableFuture<?>[]::new));
    }

    void dropSilent() {
        members.forEach((connection, member) -> {
            if (System.nanoTime() - member.heardNanos > SILENCE_LIMIT.toNanos()) {
                drop(connection);
            }
        });
    }

    /** Safe to call on any thread. */
    void dropAll() {
        members.keySet().forEach(Connection::close);
    }

    private void drop(Connection connection) {
        connection.close();
        Member member = members.remove(connection);
        if (member != null) {
            LOG.info("{} left", member.worker.host());
            scheduler.leave(member.worker);
        }
    }

    /**
     * Closes the connection if the order fails. The daemon then joins again with its full state, which resynchronises
     * both sides.
     */
    private static CompletableFuture<Empty> send(Connection connection, Order order) {
        return connection.call(order, Empty.parser(), ORDER_LIMIT).exceptionally(failure -> {
            connection.close();
            return Empty.getDefaultInstance();
        });
    }
}
