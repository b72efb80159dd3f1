package io.varve.compute.mirror;

import com.google.common.base.Ascii;
import com.google.common.collect.Comparators;
import com.google.common.collect.Sets;
import com.google.common.primitives.Longs;
import io.varve.client.api.VarveFs;
import io.varve.client.mirror.Copiers;
import io.varve.client.mirror.Mirror;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.mirror.MirrorMeter;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MirrorQuery;
import io.varve.protocol.wire.MirrorStep;
import io.varve.protocol.wire.StandingMirror;
import io.varve.protocol.wire.StandingState;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the cluster's standing mirrors while this daemon is the scheduler. It keeps nothing that the next scheduler needs,
 * and two that overlap do no harm, since a target takes one round at a time.
 */
public final class StandingRunner implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(StandingRunner.class);
    private static final long POLL_MILLIS = 1000;
    private static final long REPORT_NANOS = Duration.ofSeconds(3).toNanos();
    private static final Duration RETRY_UNREACHABLE = Duration.ofSeconds(15);

    /** Connecting renews the credential, and a rotation of the target's keys waits for that. */
    private static final Duration BETWEEN_VISITS = Duration.ofMinutes(1);

    /** Failures of a server, of the network, or of two rounds that met. */
    private static final Set<Code> PASSING = EnumSet.of(
            Code.UNREACHABLE,
            Code.NOT_LEADER,
            Code.SESSION_EXPIRED,
            Code.TOO_FEW_SERVERS,
            Code.CHUNK_ABSENT,
            Code.EIO,
            Code.EBUSY,
            Code.EAGAIN);

    private static final int MAX_ROUNDS_PER_USER = 4;
    private static final int MAX_FAILURE_CHARS = 1000;

    private final MirrorHost host;
    private final BooleanSupplier isScheduler;
    private final ScheduledExecutorService timer = Threads.timer("varve-mirrors");
    private final ExecutorService threads = Executors.newCachedThreadPool(Threads.named("varve-mirror"));

    /** By the mirror without its state. Only the timer's thread uses it. */
    private final Map<StandingMirror, Schedule> schedules = new HashMap<>();

    public StandingRunner(MirrorHost host, BooleanSupplier isScheduler) {
        this.host = host;
        this.isScheduler = isScheduler;
        timer.scheduleWithFixedDelay(this::poll, POLL_MILLIS, POLL_MILLIS, TimeUnit.MILLISECONDS);
    }

    @Override
    public void close() {
        timer.shutdownNow();
        threads.shutdownNow();
    }

    private void poll() {
        try {
            VarveFs root = host.client().as(Caller.getDefaultInstance());
            boolean runs = isScheduler.getAsBoolean() && root.async().session().featureLevel() >= FeatureLevel.SECOND;
            Map<StandingMirror, StandingState> wanted = new LinkedHashMap<>();
            for (StandingMirror mirror : runs ? ask(MirrorQuery.newBuilder()) : List.<StandingMirror>of()) {
                wanted.put(identity(mirror), mirror.getState());
            }
            for (StandingMirror gone : List.copyOf(Sets.difference(schedules.keySet(), wanted.keySet()))) {
                Objects.requireNonNull(schedules.remove(gone)).cancel();
            }
            wanted.forEach((mirror, state) -> schedules.computeIfAbsent(mirror, same -> new Schedule(mirror, state)));
        } catch (FsException e) {
            LOG.debug("The standing mirrors are looked at again later: {}", e.getMessage());
            return;
        }
        // The longest due first, so that each of one user's many mirrors gets its turn.
        long now = System.nanoTime();
        for (Schedule schedule : schedules.values().stream()
                .sorted(Comparator.comparingLong(each -> each.dueNanos - now))
                .toList()) {
            try {
                schedule.advance();
            } catch (IOException e) {
                LOG.warn(
                        "The mirror of {} is looked at again later: {}",
                        Quoting.of(schedule.mirror.getPath()),
                        e.toString());
            }
        }
    }

    private List<StandingMirror> ask(MirrorQuery.Builder query) throws FsException {
        return MirrorDirectory.ask(
                        host.client().as(Caller.getDefaultInstance()),
                        MetaRequest.newBuilder().setMirrors(query))
                .getMirror()
                .getStandingList();
    }

    private static StandingMirror identity(StandingMirror mirror) {
        return mirror.toBuilder().clearState().clearAccess().build();
    }

    /** A round, or only a connection to the target. The future gives the time that the round has brought the target to. */
    private record Visit(
            TargetConnection target, boolean isRound, MirrorMeter meter, long startNanos, Future<Instant> result) {}

    private final class Schedule {
        final StandingMirror mirror;
        long dueNanos;
        private final Duration every;
        private StandingState state;
        private @Nullable Visit visit;
        private long visitedNanos = System.nanoTime();
        private long reportedNanos;

        Schedule(StandingMirror mirror, StandingState state) {
            this.mirror = mirror;
            this.state = state.toBuilder().clearProgress().build();
            every = Duration.ofMillis(mirror.getEveryMillis());
            long waitMillis = state.getAsOfMillis() == 0
                            || state.hasProgress()
                            || !state.getFailure().isEmpty()
                    ? 0
                    : state.getAsOfMillis() + every.toMillis() - System.currentTimeMillis();
            dueNanos = System.nanoTime()
                    + TimeUnit.MILLISECONDS.toNanos(Longs.constrainToRange(waitMillis, 0, every.toMillis()));
        }

        void advance() throws IOException {
            long now = System.nanoTime();
            Visit running = visit;
            if (running != null && running.result().isDone()) {
                conclude(running);
            } else if (running != null && running.isRound() && now - reportedNanos > REPORT_NANOS) {
                report(
                        running,
                        state.toBuilder()
                                .setProgress(running.meter().progress())
                                .build());
            }
            if (visit == null && now - dueNanos >= 0 && roundsOfOwner() < MAX_ROUNDS_PER_USER) {
                start(true);
            } else if (visit == null && now - visitedNanos > BETWEEN_VISITS.toNanos()) {
                start(false);
            }
        }

        void cancel() {
            Visit running = visit;
            if (running != null) {
                running.result().cancel(true);
                var unused = Threads.call(threads, () -> {
                    running.target().close();
                    return true;
                });
            }
        }

        private long roundsOfOwner() {
            return schedules.values().stream()
                    .filter(other -> other.visit != null
                            && other.visit.isRound()
                            && other.mirror.getOwner().getUid()
                                    == mirror.getOwner().getUid())
                    .count();
        }

        private void start(boolean isRound) throws FsException {
            MirrorDirectory source = host.source(mirror.getOwner(), mirror.getDirectory(), mirror.getPath());
            for (StandingMirror full :
                    ask(MirrorQuery.newBuilder().setDirectory(source.handle()).setWithAccess(true))) {
                if (identity(full).equals(mirror)) {
                    TargetConnection target = new TargetConnection(
                            host,
                            mirror.getTargetCluster(),
                            full.getAccess(),
                            mirror.getOwner(),
                            mirror.toString(),
                            "the mirror from cluster %.8s to %.200s"
                                    .formatted(host.cluster(), Quoting.of(mirror.getTargetPath())));
                    MirrorMeter meter = new MirrorMeter(mirror.getBandwidth());
                    reportedNanos = System.nanoTime();
                    visit = new Visit(target, isRound, meter, reportedNanos, threads.submit(() -> {
                        try {
                            MirrorDirectory opened = target.open(mirror.getTargetPath());
                            Copiers copiers = new DaemonCopiers(host.transport(), source, opened, full.getAccess());
                            return isRound
                                    ? new Mirror(source, opened, copiers, meter)
                                            .run()
                                            .asOf()
                                    : Instant.EPOCH;
                        } finally {
                            target.disconnect();
                        }
                    }));
                }
            }
        }

        /** If the report fails, this is called again. */
        private void conclude(Visit ended) throws IOException {
            StandingState next = state;
            long due = dueNanos;
            try {
                long asOfMillis = Waits.await(ended.result()).toEpochMilli();
                if (ended.isRound()) {
                    next = StandingState.newBuilder().setAsOfMillis(asOfMillis).build();
                    due = ended.startNanos() + every.toNanos();
                }
            } catch (FsException e) {
                if (ended.isRound()) {
                    next = state.toBuilder()
                            .setFailure(Ascii.truncate(ErrorLine.printable(e.getMessage()), MAX_FAILURE_CHARS, "..."))
                            .build();
                    due = System.nanoTime()
                            + pauseAfter(e, Duration.ofNanos(System.nanoTime() - ended.startNanos()))
                                    .toNanos();
                }
            }
            if (ended.isRound() || ended.target().changedAccess().isPresent()) {
                report(ended, next);
            }
            if (!next.getFailure().equals(state.getFailure())) {
                LOG.warn(
                        "The mirror of {} {}",
                        Quoting.of(mirror.getPath()),
                        next.getFailure().isEmpty() ? "works again" : "has failed: " + next.getFailure());
            }
            state = next;
            dueNanos = due;
            visitedNanos = System.nanoTime();
            visit = null;
            ended.target().close();
        }

        /** A round that fails for a lasting reason may have to be copied anew, so it gets at most half of the time. */
        private Duration pauseAfter(FsException failure, Duration took) {
            return !PASSING.contains(failure.code())
                    ? Comparators.max(every, took)
                    : Comparators.min(every, RETRY_UNREACHABLE);
        }

        private void report(Visit about, StandingState now) throws IOException {
            StandingMirror.Builder report = mirror.toBuilder().setState(now);
            about.target().changedAccess().ifPresent(report::setAccess);
            host.source(Caller.getDefaultInstance(), mirror.getDirectory(), mirror.getPath())
                    .step(MirrorStep.newBuilder().setReport(report));
            reportedNanos = System.nanoTime();
        }
    }
}
