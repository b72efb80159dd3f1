package io.varve.meta.leader;

import io.varve.meta.apply.Outcome;
import io.varve.meta.audit.Auditor;
import io.varve.meta.namespace.MirrorGuard;
import io.varve.meta.namespace.PathNames;
import io.varve.meta.namespace.SnapshotSchedules;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Schedule;
import io.varve.meta.stored.ScheduleStep;
import io.varve.meta.upkeep.LeaderContext;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Quoting;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.MetaRequest;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes and deletes the snapshots that schedules ask for. It clears the way for each as for a client's, so that one holds
 * what mounts have deferred, and no cache goes on showing one that is gone.
 */
final class SnapshotScheduler {
    private static final Logger LOG = LoggerFactory.getLogger(SnapshotScheduler.class);
    private static final Duration PAUSE = Duration.ofMillis(500);
    private static final Duration PAUSE_AFTER_FAILURE = Duration.ofSeconds(30);

    private final LeaderContext context;
    private final MetaState state;
    private final DelegationRecalls recalls;
    private final ReadLeases leases;
    private final Auditor auditor;
    private final Set<Long> underWay = new HashSet<>();
    /** By directory. Each lasts until a step succeeds, none is due, or the schedule changes. */
    private final Map<Long, Refusal> refusals = new TreeMap<>();

    /** The directories whose step waits for a mirror's round to end, and since when. */
    private final Map<Long, Long> behindRoundNanos = new TreeMap<>();

    private long lookedNanos;

    private record Refusal(Schedule schedule, String sentence, long atNanos) {}

    SnapshotScheduler(LeaderContext context, DelegationRecalls recalls, ReadLeases leases, Auditor auditor) {
        this.context = context;
        this.recalls = recalls;
        this.leases = leases;
        this.auditor = auditor;
        state = context.state();
        lookedNanos = context.now();
    }

    void tick() {
        if (context.hasPassed(PAUSE, lookedNanos)) {
            lookedNanos = context.now();
            Map<Long, Schedule> schedules = state.schedules.byDirectory();
            refusals.entrySet()
                    .removeIf(each -> !Objects.equals(each.getValue().schedule(), schedules.get(each.getKey())));
            for (long directory : List.copyOf(schedules.keySet())) {
                Refusal refusal = refusals.get(directory);
                if ((refusal == null || context.hasPassed(PAUSE_AFTER_FAILURE, refusal.atNanos()))
                        && underWay.add(directory)) {
                    attempt(directory, recalls.newWait(0));
                }
            }
        }
    }

    /** After each entry of the log. The moment between two rounds of a mirror can be shorter than the pause. */
    void moveOn() {
        for (long directory : List.copyOf(behindRoundNanos.keySet())) {
            if (!MirrorGuard.isInUnfinishedRound(state, directory)) {
                behindRoundNanos.remove(directory);
                if (underWay.add(directory)) {
                    context.locked().execute(() -> attempt(directory, recalls.newWait(0)));
                }
            }
        }
    }

    /** Why the directory's schedule is not being followed, or nothing. */
    String failure(long directory) {
        Refusal refusal = refusals.get(directory);
        return refusal == null ? "" : refusal.sentence();
    }

    int failures() {
        return refusals.size();
    }

    private void attempt(long directory, DelegationRecalls.Wait wait) {
        long nowNanos = TimeUnit.MILLISECONDS.toNanos(context.wallMillis().getAsLong());
        ScheduleStep step = SnapshotSchedules.due(state, directory, nowNanos).orElse(null);
        if (step == null) {
            refusals.remove(directory);
            underWay.remove(directory);
            return;
        }
        MetaRequest request = MetaRequest.newBuilder()
                .setCaller(step.getOwner())
                .setSnapshot(step.getChange())
                .build();
        try {
            List<Long> touched = SnapshotSchedules.decide(state, step, nowNanos).touched();
            Runnable again = () -> attempt(directory, wait);
            if (wait.forRequest(request, again) || wait.forChanging(touched, again)) {
                return;
            }
            Command.Builder command =
                    Command.newBuilder().setScheduleStep(step.toBuilder().addAllRecalled(touched));
            leases.beginChange(null, touched)
                    .thenRun(() -> context.log().submit(command, outcome -> {
                        leases.endChange(null, touched);
                        if (outcome instanceof Outcome.Done) {
                            auditor.scheduled(request);
                            refusals.remove(directory);
                            context.locked().execute(() -> attempt(directory, recalls.newWait(0)));
                        } else {
                            // The next attempt meets the refusal, if it still holds.
                            underWay.remove(directory);
                        }
                    }));
        } catch (FsException e) {
            underWay.remove(directory);
            // A mirror's round is under way there. That is a failure only once it has cost a snapshot.
            if (e.code() == Code.EBUSY
                    && !context.hasPassed(
                            Duration.ofSeconds(step.getSeconds()),
                            behindRoundNanos.computeIfAbsent(directory, first -> context.now()))) {
                return;
            }
            if (!failure(directory).equals(e.getMessage())) {
                LOG.warn(
                        "The schedule of snapshots of {} is not being followed: {}",
                        Quoting.of(PathNames.of(state.inodes, step.getChange().getDirectory())),
                        e.getMessage());
            }
            Schedule schedule =
                    Objects.requireNonNull(state.schedules.byDirectory().get(directory));
            refusals.put(directory, new Refusal(schedule, Objects.requireNonNull(e.getMessage()), context.now()));
        }
    }
}
