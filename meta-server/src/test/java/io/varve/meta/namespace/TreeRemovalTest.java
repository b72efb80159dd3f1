package io.varve.meta.namespace;

import static io.varve.meta.apply.Machine.name;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.meta.apply.Machine;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Event;
import io.varve.protocol.wire.Link;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.RemoveTree;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SnapshotChange;
import io.varve.protocol.wire.TreePosition;
import io.varve.protocol.wire.TreeProgress;
import io.varve.protocol.wire.TreeStep;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TreeRemovalTest {
    private static final Caller ADA =
            Caller.newBuilder().setUid(4001).setGid(4001).build();
    private static final int DIRECTORY = Modes.DIRECTORY | 0777;
    private static final int FILE = Modes.REGULAR | 0644;

    private final Machine machine = new Machine();
    private final List<String> refusals = new ArrayList<>();
    private long home;
    private long top;

    @BeforeEach
    void makeTop() throws FsException {
        home = machine.make(Limits.ROOT_INODE, "home", DIRECTORY);
        top = machine.make(home, "top", DIRECTORY);
    }

    @AfterEach
    void close() {
        machine.close();
    }

    @Test
    void aLargeTreeGoesInBoundedStepsWithAnEventForEachNameAndItsTotals() throws FsException {
        for (int i = 0; i < 3; i++) {
            long directory = machine.make(top, "d" + i, DIRECTORY);
            for (int file = 0; file < 300; file++) {
                machine.make(directory, "f" + file, FILE);
            }
        }
        long cursor = machine.state.feed.last();

        List<TreeProgress> steps = walk(request());

        assertThat(steps).hasSize(4).allMatch(step -> step.getRemoved() <= 256 && step.getSkippedCount() == 0);
        assertThat(steps.stream().mapToInt(TreeProgress::getRemoved).sum()).isEqualTo(904);
        assertThat(machine.state.inodes.existing(home).getSize()).isZero();
        assertThat(Watching.read(machine.state, ADA, home, cursor).getEventsList())
                .hasSize(904)
                .allMatch(event -> event.getKind() == Event.Kind.DELETE);
    }

    @Test
    void stepsAreShorterWhereTheTreeIsDeep() throws FsException {
        long directory = top;
        for (int level = 0; level < 1024; level++) {
            directory = machine.make(directory, "d", DIRECTORY);
        }
        for (int file = 0; file < 120; file++) {
            machine.make(directory, "f" + file, FILE);
        }

        List<TreeProgress> steps = walk(request());

        assertThat(steps)
                .filteredOn(step -> step.getNext().getAfter().toStringUtf8().startsWith("f"))
                .isNotEmpty()
                .allMatch(step -> step.getRemoved() <= 52);
        assertThat(machine.state.inodes.existing(home).getSize()).isZero();
    }

    @Test
    void itRemovesWhatRmWouldAndNamesTheFirstRefusal() throws FsException {
        machine.make(top, "a-file", FILE);
        machine.make(top, "b-empty-and-closed", Modes.DIRECTORY);
        machine.make(machine.make(top, "c-sticky", DIRECTORY | Modes.STICKY), "roots", FILE);
        machine.make(machine.make(top, "d-unlistable", Modes.DIRECTORY | 0733), "hidden", FILE);
        long readOnly = machine.make(top, "e-read-only", Modes.DIRECTORY | 0755);
        machine.make(machine.make(readOnly, "open", DIRECTORY), "goes", FILE);
        long snapped = machine.make(top, "f-snapped", DIRECTORY);
        machine.make(snapped, "stays", FILE);
        machine.change(MetaRequest.newBuilder()
                .setSnapshot(SnapshotChange.newBuilder()
                        .setDirectory(Machine.handle(snapped))
                        .setNewName(ByteString.copyFromUtf8("s"))));

        TreeProgress step = Iterables.getOnlyElement(walk(request()));

        assertThat(step.getRemoved()).isEqualTo(3);
        assertThat(step.getRefusedPath().toStringUtf8()).isEqualTo("top/c-sticky/roots");
        assertThat(refusals)
                .containsExactly("roots EPERM", "d-unlistable EACCES", "open EACCES", "f-snapped ENOTEMPTY");
        assertThat(machine.state.inodes.existing(snapped).getSize()).isEqualTo(1);
    }

    @Test
    void unlockingOpensTheCallersOwnDirectoriesAndNoOthers() throws FsException {
        long own = machine.change(MetaRequest.newBuilder()
                        .setCaller(ADA)
                        .setMake(Make.newBuilder().setName(name(top, "own")).setMode(Modes.DIRECTORY)))
                .getInodes(0)
                .getHandle()
                .getInode();
        machine.make(own, "goes", FILE);
        machine.make(machine.make(top, "roots", Modes.DIRECTORY | 0555), "stays", FILE);

        walk(request().setUnlock(true));

        assertThat(refusals).containsExactly("stays EACCES");
        assertThat(machine.state.inodes.existing(own).getLinks()).isZero();
    }

    @Test
    void aPositionOutsideTheTreeOrBehindAClosedDirectoryRemovesNothing() throws FsException {
        long outside = machine.make(home, "outside", DIRECTORY);
        long behind = machine.make(machine.make(top, "closed", Modes.DIRECTORY | 0700), "open", DIRECTORY);
        machine.make(outside, "f", FILE);
        long file = machine.make(behind, "f", FILE);

        for (long directory : List.of(outside, behind, home, file, Limits.ROOT_INODE, 0L, 123_456L, -1L)) {
            TreeStep step = plan(request().setFrom(TreePosition.newBuilder().setDirectory(directory)));

            assertThat(step.getChangesList()).isEmpty();
            assertThat(step.getProgress().hasNext()).isFalse();
        }
    }

    @Test
    void whatChangesAfterThePlanIsSkipped() throws FsException {
        machine.make(top, "a", FILE);
        machine.make(top, "b", FILE);
        TreeStep step = plan(request());
        machine.change(MetaRequest.newBuilder().setRemove(Remove.newBuilder().setName(name(top, "a"))));
        long newcomer = machine.make(top, "a", FILE);

        TreeProgress progress = apply(step);

        assertThat(progress.getSkippedList()).containsExactly(0, 2);
        assertThat(progress.getRemoved()).isEqualTo(1);
        assertThat(machine.state.inodes.existing(newcomer).getLinks()).isEqualTo(1);
    }

    @Test
    void aDirectoryThatIsMovedOutAfterThePlanStaysWhole() throws FsException {
        long kept = machine.make(top, "kept", DIRECTORY);
        machine.make(kept, "f", FILE);
        TreeStep step = plan(request());
        machine.change(MetaRequest.newBuilder()
                .setRename(Rename.newBuilder().setFrom(name(top, "kept")).setTo(name(home, "safe"))));

        assertThat(apply(step).getSkippedList()).containsExactly(0, 1);
        assertThat(machine.state.inodes.existing(kept).getSize()).isEqualTo(1);
    }

    @Test
    void soDoesATopThatIsRenamedAfterThePlan() throws FsException {
        machine.make(top, "f", FILE);
        TreeStep step = plan(request());
        machine.change(MetaRequest.newBuilder()
                .setRename(Rename.newBuilder().setFrom(request().getTop()).setTo(name(home, "safe"))));

        assertThat(apply(step).getRemoved()).isZero();
        assertThat(machine.state.inodes.existing(top).getSize()).isEqualTo(1);
    }

    @Test
    void aNewTreeOfTheSameNameIsLeftAlone() throws FsException {
        machine.change(MetaRequest.newBuilder()
                .setRename(Rename.newBuilder().setFrom(name(home, "top")).setTo(name(home, "old"))));
        machine.make(machine.make(home, "top", DIRECTORY), "new", FILE);

        assertThat(plan(request().setTopDirectory(top)))
                .isEqualTo(TreeStep.newBuilder()
                        .setProgress(TreeProgress.getDefaultInstance())
                        .build());
    }

    @Test
    void aFileKeepsItsLinksOutsideTheTree() throws FsException {
        long file = machine.make(top, "a", FILE);
        for (Name other : List.of(name(top, "b"), name(home, "kept"))) {
            machine.change(MetaRequest.newBuilder()
                    .setLink(Link.newBuilder().setTarget(Machine.handle(file)).setName(other)));
        }

        walk(request());

        Inode left = machine.state.inodes.existing(file);
        assertThat(left.getLinks()).isEqualTo(1);
        assertThat(left.getParent()).isEqualTo(home);
    }

    private RemoveTree.Builder request() {
        return RemoveTree.newBuilder().setTop(name(home, "top"));
    }

    private List<TreeProgress> walk(RemoveTree.Builder request) throws FsException {
        List<TreeProgress> steps = new ArrayList<>();
        do {
            steps.add(apply(plan(request)));
            request.setFrom(Iterables.getLast(steps).getNext());
        } while (Iterables.getLast(steps).hasNext());
        return steps;
    }

    private TreeStep plan(RemoveTree.Builder request) {
        return TreeRemovalPlanner.plan(
                machine.state,
                ADA,
                request.build(),
                (name, reason) -> refusals.add(name.getName().toStringUtf8() + " " + reason.code()));
    }

    private TreeProgress apply(TreeStep step) throws FsException {
        return machine.change(MetaRequest.newBuilder()
                        .setCaller(ADA)
                        .setRemoveTree(request().setPlanned(step)))
                .getTreeProgress();
    }
}
