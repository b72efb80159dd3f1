package io.varve.meta.upkeep;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Iterables;
import com.google.common.collect.Multiset;
import io.varve.meta.stored.Chunk;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Policies;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gives chunks the form that the latest survey wants, a few at a time on each server. */
final class Converter {
    private static final Logger LOG = LoggerFactory.getLogger(Converter.class);
    private static final int MAX_PER_SERVER = 2;
    private static final int MAX_PARTS_PER_SERVER = 4;
    private static final int TRIED_PER_ROUND = 256;
    /** Planning takes time in step with the servers, so a round ends when this many chunks have had to wait. */
    private static final int WAITS_PER_ROUND = 16;

    private static final int MAX_SURVEYS_AWAITED = 10;
    private static final Duration FIRST_RETRY = Duration.ofSeconds(2);

    private final LeaderContext context;
    private final ServerRegistry registry;
    private final ConversionPlanner planner;
    /** One that cannot start goes to the back. */
    private final Map<Long, WantedForm> waiting = new LinkedHashMap<>();

    private final Map<Long, ConversionAttempt> running = new HashMap<>();
    private final List<Runnable> afterNextSurvey = new ArrayList<>();
    private final Multiset<ServerDescriptor> receivers = HashMultiset.create();
    private final Multiset<ServerDescriptor> coordinators = HashMultiset.create();
    private final Map<Long, Retry> retries = new HashMap<>();
    private final Map<Long, String> obstacles = new LinkedHashMap<>();
    private long replicationRaises;

    Converter(LeaderContext context, ServerRegistry registry, Placement placement) {
        this.context = context;
        this.registry = registry;
        planner = new ConversionPlanner(context, registry, placement);
    }

    /** Replaces what the survey before wanted. */
    void offer(List<WantedForm> wanted, long raisesAtSurvey) {
        replicationRaises = raisesAtSurvey;
        waiting.clear();
        wanted.forEach(form -> waiting.put(form.chunk(), form));
        retries.keySet().retainAll(waiting.keySet());
        obstacles.keySet().retainAll(waiting.keySet());
        List<Runnable> resumed = List.copyOf(afterNextSurvey);
        afterNextSurvey.clear();
        resumed.forEach(Runnable::run);
        round();
    }

    /** Why some chunk is not being converted, in a sentence. */
    @Nullable
    String obstacle() {
        return Iterables.getFirst(obstacles.values(), null);
    }

    boolean isIdle() {
        return waiting.isEmpty() && running.isEmpty();
    }

    /** Whether this open chunk belongs to an attempt that is under way. */
    boolean isWriting(long chunk) {
        return running.values().stream().anyMatch(attempt -> attempt.hasAllocated(chunk));
    }

    void serverArrived() {
        retries.values().forEach(Retry::allowNow);
    }

    void round() {
        if (registry.isHeld() || context.state().level() < FeatureLevel.SECOND) {
            return;
        }
        int waits = 0;
        for (WantedForm wanted :
                waiting.values().stream().limit(TRIED_PER_ROUND).toList()) {
            long id = wanted.chunk();
            if (waits == WAITS_PER_ROUND) {
                return;
            }
            waiting.remove(id);
            Chunk chunk = context.state().chunks.find(id);
            if (chunk == null || !wanted.isDue(chunk, wanted.policy(), registry)) {
                retries.remove(id);
                obstacles.remove(id);
                continue;
            }
            waiting.put(id, wanted);
            Retry retry = retries.get(id);
            if (!running.containsKey(id) && (retry == null || retry.isDue())) {
                try {
                    waits += tryToStart(wanted, chunk) ? 0 : 1;
                } catch (FsException e) {
                    waits += e.code() == Code.ENOSPC ? 1 : 0;
                    obstacles.put(id, e.getMessage());
                }
            }
        }
    }

    /** Returns false if the chunk has to wait for servers that are busy. */
    private boolean tryToStart(WantedForm wanted, Chunk chunk) throws FsException {
        if (needsNewerSurvey(wanted, chunk, replicationRaises)) {
            context.state().hintReclaim();
            return false;
        }
        ServerDescriptor coordinator = planner.holders(wanted.chunk(), chunk).stream()
                .min(Comparator.comparingInt(coordinators::count))
                .orElse(null);
        if (coordinator != null && coordinators.count(coordinator) >= MAX_PER_SERVER) {
            return false;
        }
        ConversionPlanner.Plan plan = planner.plan(wanted, chunk);
        if (coordinator == null) {
            throw FsException.of(Code.UNREACHABLE, "No server that holds chunk %016x is up.", wanted.chunk());
        }
        obstacles.remove(wanted.chunk());
        // A reserve has room for one conversion.
        if ((plan.fromReserve() && !running.isEmpty())
                || plan.servers().stream().anyMatch(server -> receivers.count(server) >= MAX_PARTS_PER_SERVER)) {
            return false;
        }
        ConversionAttempt attempt = new ConversionAttempt(context, registry, wanted, plan, coordinator);
        running.put(wanted.chunk(), attempt);
        coordinators.add(coordinator);
        receivers.addAll(plan.servers());
        long raisesAtStart = replicationRaises;
        attempt.prepare().whenComplete((prepared, failure) -> {
            if (failure == null) {
                swapIfStillWanted(attempt, raisesAtStart, 0);
            } else {
                attempt.abandon();
                end(attempt, FsException.from(failure));
            }
        });
        return true;
    }

    /** The log would refuse to make the chunk bear fewer losses, since a file may have asked for more. */
    private boolean needsNewerSurvey(WantedForm wanted, Chunk chunk, long raisesAtSurvey) {
        return raisesAtSurvey != context.state().chunks.replicationRaises()
                && Policies.lossesBorne(wanted.policy(), context.settings().replication()) + 1 < chunk.getReplication();
    }

    /** A later survey that wants the same confirms the attempt, and finished parts can wait for one that does. */
    private void swapIfStillWanted(ConversionAttempt attempt, long raisesAtStart, int surveysAwaited) {
        WantedForm latest = waiting.get(attempt.wanted.chunk());
        long raises = latest == null ? raisesAtStart : replicationRaises;
        Chunk chunk = context.state().chunks.find(attempt.wanted.chunk());
        if (chunk == null
                || (latest == null ? surveysAwaited > 0 : !latest.policy().equals(attempt.wanted.policy()))) {
            attempt.abandon();
            end(attempt, null);
        } else if (!needsNewerSurvey(attempt.wanted, chunk, raises)) {
            attempt.swap(raises)
                    .whenComplete((done, failure) -> end(attempt, failure == null ? null : FsException.from(failure)));
        } else if (surveysAwaited < MAX_SURVEYS_AWAITED) {
            afterNextSurvey.add(() -> swapIfStillWanted(attempt, raisesAtStart, surveysAwaited + 1));
            context.state().hintReclaim();
        } else {
            attempt.abandon();
            end(
                    attempt,
                    FsException.of(
                            Code.EBUSY,
                            "Data is not made to bear fewer losses while files keep being asked to bear more."));
        }
    }

    private void end(ConversionAttempt attempt, @Nullable FsException failure) {
        long id = attempt.wanted.chunk();
        running.remove(id);
        coordinators.remove(attempt.coordinator);
        attempt.plan.servers().forEach(receivers::remove);
        if (failure == null) {
            retries.remove(id);
            // The reserves' figures are as old as the last heartbeat, so the next one waits for a round.
            if (!attempt.plan.fromReserve()) {
                context.locked().execute(this::round);
            }
            return;
        }
        LOG.info("Could not convert chunk {}: {}", Long.toHexString(id), failure.getMessage());
        boolean failedBefore = retries.containsKey(id);
        retries.computeIfAbsent(id, none -> new Retry(context, FIRST_RETRY)).failed();
        // These usually come of a survey that is out of date, and the next one mends them.
        if (failedBefore || (failure.code() != Code.RANGE_GONE && failure.code() != Code.EAGAIN)) {
            obstacles.put(id, failure.getMessage());
        }
        context.state().hintReclaim();
    }
}
