package io.varve.meta.namespace;

import com.google.protobuf.ByteString;
import io.varve.meta.state.MetaState;
import io.varve.meta.stored.Schedule;
import io.varve.meta.stored.ScheduleStep;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Intervals;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Interval;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.SetSchedule;
import io.varve.protocol.wire.SnapshotChange;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.TimeUnit;

/**
 * Sets schedules, and says what one asks for next. That follows from the directory's snapshots alone, so a new leader
 * neither repeats nor misses a step, and a cluster that was down for long deletes no more than it takes.
 */
public final class SnapshotSchedules {
    private static final int MAX_INTERVALS = 8;
    private static final int MAX_KEPT = 1000;
    private static final long MAX_SECONDS = Duration.ofDays(3650).toSeconds();

    /** Intervals count from midnight before a Monday, in UTC. */
    private static final long ORIGIN_SECONDS = Duration.ofDays(4).toSeconds();

    private static final DateTimeFormatter TIME =
            DateTimeFormatter.ofPattern("yyyyMMdd-HHmmss", Locale.ROOT).withZone(ZoneOffset.UTC);

    private SnapshotSchedules() {}

    public static Plan set(Context context, SetSchedule request) throws FsException {
        MetaState state = context.state();
        FeatureLevel.require(state.level(), FeatureLevel.SECOND, "A schedule of snapshots");
        long id = request.getDirectory().getInode();
        DirectoryName list = SnapshotChanges.requireOwned(context, request.getDirectory());
        Schedule present = state.schedules.byDirectory().get(id);
        boolean isAdmin = Usage.maySetQuotas(context);
        if (present != null && !isAdmin && isAdmins(state, present)) {
            throw FsException.of(Code.EPERM, "Root has set the directory's schedule, so only root may change it.");
        }
        List<Interval> intervals = request.getIntervalsList();
        if (intervals.isEmpty()) {
            return new Plan(List.of(), 0, () -> {
                state.schedules.remove(id);
                return MetaReply.newBuilder();
            });
        }
        if (intervals.size() > MAX_INTERVALS
                || intervals.stream().map(Interval::getSeconds).distinct().count() < intervals.size()
                || intervals.stream().anyMatch(each -> each.getSeconds() < 1 || each.getSeconds() > MAX_SECONDS)) {
            throw FsException.of(
                    Code.EINVAL,
                    "A schedule has up to %d different intervals, of a second to ten years.",
                    MAX_INTERVALS);
        }
        if (intervals.stream().anyMatch(each -> each.getKept() < 1) || kept(intervals) > MAX_KEPT) {
            throw FsException.of(Code.EINVAL, "A schedule keeps from 1 to %d snapshots.", MAX_KEPT);
        }
        SnapshotChanges.requireListable(list);
        // Refused now, since a schedule that met the limit later would stop with nobody looking.
        long wanted = needs(intervals);
        for (Schedule other : state.schedules.byDirectory().values()) {
            boolean counts = other.getDirectory() != id && (!isAdmin || isAdmins(state, other));
            wanted += counts ? needs(other.getIntervalsList()) : 0;
        }
        if (wanted > Limits.SNAPSHOTS) {
            throw FsException.of(
                    Code.ENOSPC,
                    "The cluster's schedules would need %d snapshots, and a cluster has at most %d.",
                    wanted,
                    Limits.SNAPSHOTS);
        }
        return new Plan(List.of(), 0, () -> {
            state.schedules.put(Schedule.newBuilder()
                    .setDirectory(id)
                    .setOwner(context.caller())
                    .addAllIntervals(intervals)
                    .build());
            return MetaReply.newBuilder();
        });
    }

    /** The snapshot that is to be taken or deleted now, if any, without a list of what has been recalled. */
    public static Optional<ScheduleStep> due(MetaState state, long directory, long nowNanos) {
        Schedule schedule = state.schedules.byDirectory().get(directory);
        if (schedule == null) {
            return Optional.empty();
        }
        ScheduleStep.Builder step = ScheduleStep.newBuilder().setOwner(schedule.getOwner());
        step.getChangeBuilder().getDirectoryBuilder().setInode(directory);
        // Deleting comes first, since it may make the room that taking needs.
        for (Interval interval : schedule.getIntervalsList()) {
            List<Snapshot> taken = takenFor(state, directory, interval);
            if (taken.size() > interval.getKept()) {
                step.getChangeBuilder().setOldName(taken.get(0).getName());
                return Optional.of(step.setSeconds(interval.getSeconds()).build());
            }
        }
        for (Interval interval : schedule.getIntervalsList()) {
            List<Snapshot> taken = takenFor(state, directory, interval);
            long passed = taken.isEmpty()
                    ? 1
                    : period(interval, nowNanos)
                            - period(interval, taken.get(taken.size() - 1).getTakenNanos());
            // A clock that is a little behind the last leader's waits. One that was far ahead must not stop it for
            // good.
            if (passed > 0 || passed < -1) {
                String time = TIME.format(Instant.EPOCH.plusNanos(nowNanos));
                step.getChangeBuilder().setNewName(ByteString.copyFromUtf8(Intervals.name(interval) + "-" + time));
                return Optional.of(step.setSeconds(interval.getSeconds()).build());
            }
        }
        return Optional.empty();
    }

    /** EAGAIN if the schedule no longer asks for the step. */
    public static Plan decide(MetaState state, ScheduleStep step, long nowNanos) throws FsException {
        SnapshotChange change = step.getChange();
        if (due(state, change.getDirectory().getInode(), nowNanos)
                .filter(now -> now.getSeconds() == step.getSeconds()
                        && now.getOwner().equals(step.getOwner())
                        && now.getChange().getOldName().equals(change.getOldName()))
                .isEmpty()) {
            throw FsException.of(Code.EAGAIN, "The schedule has changed.");
        }
        Context context = new Context(state, step.getOwner(), 0, nowNanos, false);
        return MirrorGuard.decide(
                context,
                MetaRequest.newBuilder().setSnapshot(change).build(),
                () -> SnapshotChanges.decide(context, change, step.getSeconds()));
    }

    /** How many more snapshots the admins' schedules will need. Users cannot take that room. */
    static long reserved(MetaState state) {
        long reserved = 0;
        for (Schedule schedule : state.schedules.byDirectory().values()) {
            if (isAdmins(state, schedule)) {
                long taken = schedule.getIntervalsList().stream()
                        .mapToLong(interval -> takenFor(state, schedule.getDirectory(), interval)
                                .size())
                        .sum();
                reserved += Math.max(0, needs(schedule.getIntervalsList()) - taken);
            }
        }
        return reserved;
    }

    /** Whether root or the owner of / set it. */
    private static boolean isAdmins(MetaState state, Schedule schedule) {
        return Usage.maySetQuotas(new Context(state, schedule.getOwner(), 0, 0, false));
    }

    /** Oldest first, whatever the clocks said. */
    private static List<Snapshot> takenFor(MetaState state, long directory, Interval interval) {
        return state.snapshots.of(directory).values().stream()
                .filter(snapshot -> snapshot.getIntervalSeconds() == interval.getSeconds())
                .sorted(Comparator.comparingLong(Snapshot::getEpoch))
                .toList();
    }

    private static long period(Interval interval, long timeNanos) {
        return Math.floorDiv(TimeUnit.NANOSECONDS.toSeconds(timeNanos) - ORIGIN_SECONDS, interval.getSeconds());
    }

    /** The oldest is deleted only once its successor is there. */
    private static long needs(List<Interval> intervals) {
        return kept(intervals) + 1;
    }

    private static long kept(List<Interval> intervals) {
        return intervals.stream().mapToLong(Interval::getKept).sum();
    }
}
