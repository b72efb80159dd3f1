package io.varve.nativetest.simulation.history;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.primitives.ImmutableIntArray;
import io.varve.protocol.wire.Rename;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The checker must accept what the promises allow, and reject the rest. */
class HistoryTest {
    private static final ImmutableIntArray A = ImmutableIntArray.of(1);
    private static final ImmutableIntArray B = ImmutableIntArray.of(2);

    private long time;
    private final History<FileState> file = new History<>("f", FileState.NEW, this::now);
    private final History<NameState> names = new History<>("d", NameState.empty(2), this::now);

    @Test
    void anAcknowledgedWriteMustBeSeen() {
        write(0, A).done();
        read(state -> state.size() == 0);

        assertThat(file.violation()).get().asString().contains("No order explains", "read");
    }

    @Test
    void aReadDuringAWriteMaySeeEitherButNeverGoesBack() {
        Operation<FileState> write = write(0, A);
        read(state -> state.size() == 0);
        read(state -> state.holds(0, A));
        assertThat(file.violation()).isEmpty();

        read(state -> state.size() == 0);
        write.done();
        assertThat(file.violation()).isPresent();
    }

    @Test
    void aWriteCannotBeSeenBeforeItStarts() {
        read(state -> state.holds(0, A));
        write(0, A).done();

        assertThat(file.violation()).isPresent();
    }

    @Test
    void aRefusedWriteMustNotBeSeen() {
        write(0, A).hadNoEffect();
        read(state -> state.holds(0, A));

        assertThat(file.violation()).isPresent();
    }

    @Test
    void aWriteOfUnknownOutcomeMayLandLateButOnlyOnce() {
        write(0, A);
        write(0, B).done();
        read(state -> state.holds(0, B));
        read(state -> state.holds(0, A));
        assertThat(file.violation()).isEmpty();

        write(0, B).done();
        read(state -> state.holds(0, A));
        assertThat(file.violation()).isPresent();
    }

    @Test
    void aSettledChangeMayHaveLandedOrNotButCannotLandLater() {
        write(0, A).settled();
        write(1, B).settled();
        read(state -> state.size() == 1);
        assertThat(file.violation()).isEmpty();

        read(state -> state.size() == 2);
        assertThat(file.violation()).isPresent();
    }

    @Test
    void lostWritesLeaveAPrefixAndNeverAGap() {
        Operation<FileState> first = write(0, A);
        Operation<FileState> second = write(1, B);
        second.onlyAfter(first);
        read(state -> state.size() == 0 || state.holds(0, A));
        first.settled();
        second.settled();
        assertThat(file.violation()).isEmpty();

        read(state -> state.holds(0, ImmutableIntArray.of(Cells.HOLE, 2)));
        assertThat(file.violation()).isPresent();
    }

    @Test
    void aWriterSeesItsOwnWriteUnlessThatIsLost() {
        Operation<FileState> write = write(0, A);
        read(state -> state.size() == 0).afterIfDone(write);
        assertThat(file.violation()).isEmpty();

        write.done();
        assertThat(file.violation()).isPresent();
    }

    @Test
    void twoAppendsCannotGetTheSameOffset() {
        Operation<FileState> one = file.change("append", state -> state.size() == 0 ? state.write(0, A) : null);
        file.change("append", state -> state.size() == 0 ? state.write(0, B) : null)
                .done();
        one.done();

        assertThat(file.violation()).isPresent();
    }

    @Test
    void aNewMtimeCannotShowBesideTheOldContent() {
        Operation<FileState> write = write(0, A);
        Operation<FileState> touch = file.change("set mtime", state -> state.withMtime(5));
        touch.afterIfDone(write);
        read(state -> state.mtime() == 5 && state.size() == 0);
        touch.done();
        write.done();

        assertThat(file.violation()).isPresent();
    }

    @Test
    void twoExclusiveCreatesCannotBothSucceed() {
        Operation<NameState> one = names.change("create", state -> state.create(0, 10));
        names.change("create", state -> state.create(0, 11)).done();
        assertThat(names.violation()).isEmpty();

        one.done();
        assertThat(names.violation()).isPresent();
    }

    @Test
    void aRenameIsNeverSeenHalfDone() {
        names.change("create", state -> state.create(0, 10)).done();
        Operation<NameState> rename = names.change("rename", state -> state.rename(0, 1, Rename.Mode.REPLACE));
        names.observed(now(), now(), "list", state -> state.has(0) && state.has(1));
        rename.done();

        assertThat(names.violation()).isPresent();
    }

    @Test
    void manyConcurrentWritesAreOrderedByWhatWasReadMuchLater() {
        List<Operation<FileState>> writes = IntStream.rangeClosed(1, 8)
                .mapToObj(cell -> write(0, ImmutableIntArray.of(cell)))
                .toList();
        writes.forEach(Operation::done);
        IntStream.range(0, 100).forEach(i -> write(1, B).done());
        read(state -> state.holds(0, A));

        assertThat(file.violation()).isEmpty();
    }

    @Test
    void trueHistoriesWithManyUnknownOutcomesAreAccepted() {
        for (int seed = 0; seed < 30; seed++) {
            assertThat(randomHistory(new Random(seed)).violation())
                    .as("seed %d", seed)
                    .isEmpty();
        }
    }

    @Test
    void everyWrongByteIsNoticed() {
        ImmutableIntArray cells = ImmutableIntArray.of(70_000, Cells.HOLE);
        assertThat(Cells.decode(Cells.encode(cells))).isEqualTo(cells);
        for (int i = 0; i < 2 * Cells.BYTES; i++) {
            ByteBuffer bytes = Cells.encode(cells);
            bytes.put(i, (byte) (bytes.get(i) ^ 1));
            assertThatThrownBy(() -> Cells.decode(bytes)).hasMessageContaining("nobody wrote");
        }
    }

    /** Up to three changes overlap, and a fifth of them never return. */
    private static History<FileState> randomHistory(Random random) {
        AtomicLong clock = new AtomicLong();
        History<FileState> history = new History<>("f", FileState.NEW, clock::incrementAndGet);
        Cells cells = new Cells();
        FileState truth = FileState.NEW;
        for (int round = 0; round < 30; round++) {
            List<Operation<FileState>> changes = new ArrayList<>();
            for (int i = random.nextInt(3); i >= 0; i--) {
                int offset = random.nextInt(40);
                ImmutableIntArray written = cells.fresh(1 + random.nextInt(12));
                changes.add(history.change(
                        "change",
                        random.nextInt(8) == 0
                                ? state -> state.truncate(offset)
                                : state -> state.write(offset, written)));
            }
            Collections.shuffle(changes, random);
            for (Operation<FileState> change : changes) {
                boolean returns = random.nextInt(5) > 0;
                truth = returns || random.nextBoolean() ? change.step.apply(truth) : truth;
                if (returns) {
                    change.done();
                }
            }
            FileState seen = truth;
            boolean readsAll = random.nextInt(3) == 0;
            history.observed(
                    clock.incrementAndGet(),
                    clock.incrementAndGet(),
                    "read",
                    state -> readsAll ? state.equals(seen) : state.size() == seen.size());
        }
        return history;
    }

    private long now() {
        return ++time;
    }

    private Operation<FileState> write(int offset, ImmutableIntArray cells) {
        return file.change("write", state -> state.write(offset, cells));
    }

    private Operation<FileState> read(Predicate<FileState> test) {
        return file.observed(now(), now(), "read", test);
    }
}
