package io.varve.meta.namespace;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.meta.apply.Machine;
import io.varve.meta.apply.Outcome;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.ScheduleStep;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Intervals;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Interval;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Names;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetSchedule;
import io.varve.protocol.wire.SnapshotQuery;
import io.varve.protocol.wire.SnapshotReport;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class SnapshotSchedulesTest {
    private static final long HOUR = Intervals.HOUR.toSeconds();

    private final TrashMachine fs = new TrashMachine();

    SnapshotSchedulesTest() throws FsException {
        // A Saturday.
        fs.machine.nowNanos =
                TimeUnit.SECONDS.toNanos(Instant.parse("2030-01-05T22:30:00Z").getEpochSecond());
        fs.mkdir("/d", 0777);
    }

    @AfterEach
    void close() {
        fs.close();
    }

    @Test
    void eachKindIsTakenWhenItsIntervalBeginsAndOnlyTheLastAreKept() throws Exception {
        fs.snapshot("/d", "", "hourly-by-hand");
        schedule("/d", interval(Intervals.HOUR, 2), interval(Intervals.DAY, 2), interval(Intervals.WEEK, 2));
        for (int halves = 0; halves < 54; halves++) {
            follow();
            fs.pass(HOUR / 2);
        }

        assertThat(snapshots())
                .containsExactly(
                        "daily-20300106-000000",
                        "daily-20300107-000000",
                        "hourly-20300107-000000",
                        "hourly-20300107-010000",
                        "hourly-by-hand",
                        "weekly-20300105-223000",
                        "weekly-20300107-000000");
    }

    @Test
    void neitherAnOutageNorAClockThatJumpsCostsMoreThanOneSnapshotOrStopsIt() throws Exception {
        schedule("/d", interval(Intervals.HOUR, 4));
        for (long jump : new long[] {0, HOUR, -HOUR, 1000 * HOUR, -998 * HOUR}) {
            fs.pass(jump);
            follow();
        }

        assertThat(snapshots())
                .containsExactly(
                        "hourly-20300105-223000",
                        "hourly-20300105-233000",
                        "hourly-20300106-003000",
                        "hourly-20300216-143000");
    }

    @Test
    void aRenamedSnapshotStaysAndAStepThatIsNoLongerWantedDoesNothing() throws Exception {
        schedule("/d", interval(Intervals.HOUR, 1));
        follow();
        fs.snapshot("/d", snapshots().get(0), "release");
        fs.pass(1);
        follow();
        fs.pass(HOUR);
        step(due().orElseThrow());
        ScheduleStep deleting = due().orElseThrow();
        schedule("/d", interval(Intervals.HOUR, 2));

        assertThat(step(deleting)).isInstanceOf(Outcome.Refused.class);
        assertThat(snapshots()).containsExactly("hourly-20300105-223001", "hourly-20300105-233001", "release");
    }

    @Test
    void aUsersScheduleIsChargedAndCannotTakeTheClustersLastSnapshots() throws Exception {
        assertThatThrownBy(() -> {
                    fs.as(5101);
                    schedule("/d", interval(Intervals.HOUR, 1));
                })
                .hasMessageContaining("not permitted");
        for (int i = 0; i < 4; i++) {
            fs.mkdir("/d/" + i, 0700);
            schedule("/d/" + i, interval(Intervals.HOUR, 1000));
        }
        fs.mkdir("/d/more", 0700);
        assertThatThrownBy(() -> schedule("/d/more", interval(Intervals.HOUR, 1000)))
                .hasMessageContaining("at most 5000");
        fs.remove("/d/0");
        schedule("/d/more", interval(Intervals.HOUR, 1000));

        step(SnapshotSchedules.due(fs.state, fs.id("/d/more"), fs.machine.nowNanos)
                .orElseThrow());
        assertThat(fs.state.snapshots.newestCharged(fs.id("/d/more"))).isNotNull();
        assertThatThrownBy(() -> fs.remove("/d/more"))
                .hasMessageContaining("a schedule")
                .matches(refusal -> ((FsException) refusal).failure().getNotable());
    }

    @Test
    void aUserCanNeitherCrowdOutRootsSchedulesNorMakeTheirSnapshotsLast() throws Exception {
        fs.set("/d", SetAttributes.newBuilder().setUid(5101));
        schedule("/d", interval(Intervals.HOUR, 990));
        for (int i = 0; i < 4; i++) {
            fs.mkdir("/" + i, 0700);
            schedule("/" + i, interval(Intervals.HOUR, 1000));
        }
        follow();
        fs.as(5101);

        assertThatThrownBy(() -> fs.snapshot("/d", snapshots().get(0), "mine")).hasMessageContaining("Only root");
        assertThatThrownBy(() -> schedule("/d")).hasMessageContaining("only root");
        for (int i = 0; i < 5; i++) {
            fs.snapshot("/d", "", "s" + i);
        }
        assertThatThrownBy(() -> fs.snapshot("/d", "", "more")).hasMessageContaining("root's schedules");
    }

    @Test
    void aListingOfAllShowsOnlyWhatTheUserCouldFind() throws Exception {
        fs.mkdir("/d/closed", 0700);
        fs.mkdir("/d/unlisted", 0711);
        for (String path : List.of("/d/open", "/d/closed/a", "/d/unlisted/roots", "/d/unlisted/own")) {
            fs.mkdir(path, 0755);
            fs.snapshot(path, "", "s");
        }
        fs.set("/d/unlisted/own", SetAttributes.newBuilder().setUid(5101));

        assertThat(listed()).hasSize(4);
        fs.as(5101);
        assertThat(listed()).containsExactly(TrashMachine.names("/d/open"), TrashMachine.names("/d/unlisted/own"));
    }

    private List<Names> listed() throws FsException {
        SnapshotQuery all = SnapshotQuery.newBuilder()
                .setDirectory(Machine.handle(Limits.ROOT_INODE))
                .setBelow(true)
                .build();
        return SnapshotReports.of(fs.state, fs.caller, all, Map.of(), id -> "").getDirectoriesList().stream()
                .map(SnapshotReport.Directory::getPath)
                .toList();
    }

    private static Interval interval(Duration length, int kept) {
        return Interval.newBuilder()
                .setSeconds(length.toSeconds())
                .setKept(kept)
                .build();
    }

    private void schedule(String path, Interval... intervals) throws FsException {
        fs.change(MetaRequest.newBuilder()
                .setSetSchedule(SetSchedule.newBuilder()
                        .setDirectory(Machine.handle(fs.id(path)))
                        .addAllIntervals(List.of(intervals))));
    }

    private Optional<ScheduleStep> due() {
        return SnapshotSchedules.due(fs.state, fs.id("/d"), fs.machine.nowNanos);
    }

    private Outcome step(ScheduleStep step) {
        long directory = step.getChange().getDirectory().getInode();
        ScheduleStep.Builder cleared = step.toBuilder().addRecalled(directory);
        fs.state
                .snapshots
                .of(directory)
                .values()
                .forEach(each -> cleared.addRecalled(InodeNumbers.wholeSnapshot(each.getNumber())));
        return fs.machine.apply(Command.newBuilder().setScheduleStep(cleared));
    }

    private void follow() {
        for (Optional<ScheduleStep> next = due(); next.isPresent(); next = due()) {
            assertThat(step(next.get())).isInstanceOf(Outcome.Done.class);
        }
    }

    private List<String> snapshots() {
        return fs.state.snapshots.of(fs.id("/d")).keySet().stream()
                .map(ByteString::toStringUtf8)
                .toList();
    }
}
