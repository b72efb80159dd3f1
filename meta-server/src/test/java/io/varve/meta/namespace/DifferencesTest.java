package io.varve.meta.namespace;

import static io.varve.meta.apply.Machine.handle;
import static io.varve.meta.apply.Machine.name;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import io.varve.meta.apply.Machine;
import io.varve.meta.state.ChangedInodes;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.Past;
import io.varve.meta.stored.Prune;
import io.varve.meta.stored.Relocate;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.InodeNumbers;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ChangedName;
import io.varve.protocol.wire.Difference;
import io.varve.protocol.wire.Failure;
import io.varve.protocol.wire.Fallocate;
import io.varve.protocol.wire.Link;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Place;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import io.varve.protocol.wire.SnapshotChange;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What is too large for the model test of whole trees: paging, bounded work, and the index of old versions. */
class DifferencesTest {
    private static final Caller USER = Caller.newBuilder().setUid(5).build();

    private final Machine machine = new Machine();
    private final Random random = new Random(1);
    private MetaState state = machine.state;
    private Caller caller = Machine.ROOT_USER;
    private long top;
    private long chunk;
    private long chunkLength;

    @BeforeEach
    void makeTop() throws FsException {
        top = machine.make(Limits.ROOT_INODE, "top", Modes.DIRECTORY | 0755);
        chunk = machine.allocate();
    }

    @AfterEach
    void close() {
        machine.close();
    }

    @Test
    void theNamesOfALargeDirectoryComeInAsFewPagesAsTheChangeNeeds() throws FsException {
        SortedMap<String, Long> names = new TreeMap<>();
        for (int changes : List.of(2000, 3, 600, 0)) {
            int before = snapshot();
            Map<String, Long> old = Map.copyOf(names);
            for (int i = 0; i < changes; i++) {
                String name = "file-" + random.nextInt(6000);
                if (names.remove(name) != null) {
                    remove(top, name);
                }
                if (!old.containsKey(name) || random.nextBoolean()) {
                    names.put(name, machine.make(top, name, Modes.REGULAR));
                }
            }
            int after = snapshot();

            List<MetaReply> pages = pages(Difference.Kind.NAMES, before, after, top);

            Map<String, Long> patched = new HashMap<>(old);
            for (MetaReply page : pages) {
                for (ChangedName change : page.getDifference().getNamesList()) {
                    if (change.hasRemoved()) {
                        assertThat(patched.remove(change.getRemoved().getName().toStringUtf8()))
                                .isEqualTo(change.getRemoved().getInode());
                    }
                    if (change.hasAdded()) {
                        long inode = InodeNumbers.live(
                                page.getInodes(change.getAdded()).getHandle().getInode());
                        assertThat(old).doesNotContainValue(inode);
                        assertThat(patched.put(path(page, change.getAdded()), inode))
                                .isNull();
                    }
                }
            }
            assertThat(patched).isEqualTo(names);
            assertThat(pages.size() == 1).as("one page").isEqualTo(changes <= 3);
        }
    }

    @Test
    void theRangesOfAFileOfManyExtentsAreExactInBothDirections() throws FsException {
        long file = machine.make(top, "f", Modes.REGULAR);
        // Each byte's place in the chunk, plus one; zero in a hole.
        long[] bytes = new long[40_000];
        write(file, bytes, bytes.length - 1, 1);
        for (int changes : List.of(4500, 2, 1000)) {
            int before = snapshot();
            long[] old = bytes.clone();
            for (int i = 0; i < changes; i++) {
                int start = random.nextInt(bytes.length - 9);
                int length = 1 + random.nextInt(8);
                if (random.nextInt(4) > 0) {
                    write(file, bytes, start, length);
                } else {
                    Arrays.fill(bytes, start, start + length, 0);
                    machine.change(MetaRequest.newBuilder()
                            .setFallocate(Fallocate.newBuilder()
                                    .setFile(handle(file))
                                    .setOffset(start)
                                    .setLength(length)
                                    .setZero(true)));
                }
            }
            int after = snapshot();

            assertRanges(pages(Difference.Kind.RANGES, before, after, file), old, bytes);
            assertRanges(pages(Difference.Kind.RANGES, after, before, file), bytes, old);
            assertThat(pages(Difference.Kind.RANGES, before, after, file).size() == 1)
                    .as("one page")
                    .isEqualTo(changes == 2);
        }
    }

    @Test
    void everyNameOfEveryChangedInodeIsReportedOnceHoweverOftenItChanged() throws FsException {
        long outside = machine.make(Limits.ROOT_INODE, "outside", Modes.DIRECTORY | 0755);
        long linked = machine.make(outside, "first", Modes.REGULAR);
        List<Long> files = new ArrayList<>(List.of(linked));
        List<String> wanted = new ArrayList<>();
        for (int i = 0; i < 700; i++) {
            machine.change(MetaRequest.newBuilder()
                    .setLink(Link.newBuilder().setTarget(handle(linked)).setName(name(top, "link" + i))));
            files.add(machine.make(top, "file" + i, Modes.REGULAR));
            files.add(machine.make(outside, "file" + i, Modes.REGULAR));
            machine.make(top, "same" + i, Modes.REGULAR);
            wanted.addAll(List.of("/link" + i, "/file" + i));
        }
        int before = snapshot();
        int after = before;
        for (int mode : List.of(0600, 0644)) {
            for (long file : files) {
                chmod(file, mode);
            }
            after = snapshot();
        }

        assertThat(changed(before, after)).containsExactlyInAnyOrderElementsOf(wanted);
        assertThat(changed(after, before)).containsExactlyInAnyOrderElementsOf(wanted);
        assertThat(changed(before, 0)).containsExactlyInAnyOrderElementsOf(wanted);
        assertThat(changed(after, 0)).isEmpty();
    }

    @Test
    void manyLinksOutsideTheTreeTakeFewPagesWhosePositionsDoNotNameThem() throws FsException {
        long first = machine.make(Limits.ROOT_INODE, "first", Modes.DIRECTORY | 0700);
        long inner = machine.make(top, "inner", Modes.DIRECTORY | 0755);
        long last = machine.make(Limits.ROOT_INODE, "last", Modes.DIRECTORY | 0700);
        long file = machine.make(first, "secret", Modes.REGULAR);
        for (int i = 0; i <= 4600; i++) {
            Name name = i == 0 ? name(inner, "f") : name(i < 4300 ? first : last, "secret" + i);
            machine.change(MetaRequest.newBuilder()
                    .setLink(Link.newBuilder().setTarget(handle(file)).setName(name)));
        }
        int before = snapshot();
        chmod(file, 0600);

        assertThat(changed(before, 0)).containsExactly("/inner/f");
        assertThat(pages(Difference.Kind.INODES, before, 0, top))
                .hasSizeBetween(2, 3)
                .noneMatch(page -> page.toString().contains("secret"));
    }

    @Test
    void largeXattrsMakeAPageShorter() throws FsException {
        List<Long> files = new ArrayList<>();
        for (int i = 0; i < 100; i++) {
            files.add(machine.make(top, "f" + i, Modes.REGULAR));
        }
        int before = snapshot();
        for (long file : files) {
            machine.change(MetaRequest.newBuilder()
                    .setSetXattr(SetXattr.newBuilder()
                            .setName(name(file, "user.large"))
                            .setValue(ByteString.copyFrom(new byte[Limits.XATTR_VALUE_BYTES]))));
        }

        assertThat(changed(before, 0)).hasSize(100);
        assertThat(pages(Difference.Kind.INODES, before, 0, top)).hasSizeGreaterThan(1);
    }

    @Test
    void aFileWhoseBytesHaveOnlyBeenMovedHasNotChanged() throws FsException {
        long file = machine.make(top, "f", Modes.REGULAR);
        write(file, new long[20], 10, 10);
        write(file, new long[20], 0, 10);
        int before = snapshot();

        Relocations.relocate(
                state,
                Relocate.newBuilder()
                        .setInode(file)
                        .setChunk(machine.allocate())
                        .addAllExtents(machine.extents(file))
                        .build());

        assertThat(machine.extents(file)).hasSize(1);
        assertThat(changed(before, 0)).isEmpty();
        assertThat(pages(Difference.Kind.RANGES, before, 0, file)
                        .get(0)
                        .getDifference()
                        .getRangesList())
                .isEmpty();
    }

    @Test
    void aChangeWhereTheCallerCannotLookIsAnErrorThatNamesOnlyWhatTheCallerSees() throws FsException {
        long closed = machine.make(top, "closed", Modes.DIRECTORY | 0711);
        long secret = machine.make(machine.make(closed, "hidden", Modes.DIRECTORY | 0755), "secret", Modes.REGULAR);
        long open = machine.make(top, "open", Modes.REGULAR);
        int before = snapshot();
        caller = USER;

        chmod(open, 0600);
        assertThat(changed(before, 0)).containsExactly("/open");
        assertThatThrownBy(() -> pages(Difference.Kind.RANGES, before, 0, open)).hasMessage("Permission denied.");
        assertThatThrownBy(() -> pages(Difference.Kind.NAMES, before, 0, closed))
                .hasMessage("Permission denied.");

        chmod(secret, 0600);
        assertThat(changed(before, 0)).containsExactly("/open");
        assertThat(pages(Difference.Kind.INODES, before, 0, top)
                        .get(0)
                        .getDifference()
                        .getRefusalsList())
                .extracting(Failure::getSentence)
                .containsExactly("\"./closed\": Permission denied.");
    }

    @Test
    void theIndexIsRebuiltFromACheckpointOfTheFirstFeatureLevel(@TempDir Path folder) throws IOException {
        UUID cluster = new UUID(1, 2);
        try (Machine old = new Machine(FeatureLevel.FIRST)) {
            top = old.make(Limits.ROOT_INODE, "top", Modes.DIRECTORY | 0755);
            long file = old.make(top, "f", Modes.REGULAR);
            old.change(snapshotChange("", "s"));
            old.change(Machine.commit(file, 0, 1, old.allocate(), 0));
            try (FrozenState frozen = old.state.freeze(this)) {
                CheckpointFile.write(frozen, cluster, folder.resolve("checkpoint"));
            }
        }
        try (MetaState loaded = CheckpointFile.read(folder.resolve("checkpoint"), cluster)) {
            state = loaded;
            assertThat(changed(1, 0)).containsExactly("/f");
        }
    }

    @Test
    void theIndexForgetsWhatIsDroppedOrPruned() throws FsException {
        long file = machine.make(Limits.ROOT_INODE, "f", Modes.REGULAR);
        machine.change(snapshotChange("", "first"));
        chmod(file, 0600);
        machine.change(snapshotChange("first", ""));
        machine.change(snapshotChange("", "second"));
        chmod(file, 0644);
        assertThat(state.snapshots.changedInodes().ceiling(0, 0)).isEqualTo(new ChangedInodes.Entry(1, file));

        state.snapshots.prune(
                Prune.newBuilder().addKeys(Past.inodeKey(file)).addNumbers(2).build());

        assertThat(state.snapshots.changedInodes().ceiling(0, 0)).isNull();
    }

    private static void assertRanges(List<MetaReply> pages, long[] old, long[] young) {
        char[] found = new char[old.length];
        char[] wanted = new char[old.length];
        Arrays.fill(found, '=');
        for (MetaReply page : pages) {
            page.getDifference()
                    .getRangesList()
                    .forEach(range -> Arrays.fill(
                            found, (int) range.getStart(), (int) range.getEnd(), range.getHole() ? 'h' : 'd'));
        }
        for (int i = 0; i < old.length; i++) {
            wanted[i] = old[i] == young[i] ? '=' : young[i] == 0 ? 'h' : 'd';
        }
        assertThat(Arrays.mismatch(found, wanted)).as("the first wrong byte").isEqualTo(-1);
    }

    private List<String> changed(int before, int after) throws FsException {
        return pages(Difference.Kind.INODES, before, after, top).stream()
                .flatMap(page ->
                        page.getDifference().getInodesList().stream().map(inode -> path(page, inode.getAfter())))
                .toList();
    }

    private static String path(MetaReply page, int index) {
        Place place = page.getDifference().getPlaces(index);
        return (place.hasParent() ? path(page, place.getParent()) + "/" : "")
                + place.getName().toStringUtf8();
    }

    /** Snapshot zero is the present. */
    private List<MetaReply> pages(Difference.Kind kind, int before, int after, long inode) throws FsException {
        Difference.Builder request = Difference.newBuilder()
                .setKind(kind)
                .setBefore(handle(InodeNumbers.inSnapshot(before, inode)))
                .setAfter(handle(InodeNumbers.inSnapshot(after, inode)))
                .setAfterTop(handle(InodeNumbers.inSnapshot(after, top)));
        List<MetaReply> pages = new ArrayList<>();
        do {
            pages.add(Differences.answer(state, caller, request.build()).build());
            request.setFrom(Iterables.getLast(pages).getDifference().getNext());
        } while (Iterables.getLast(pages).getDifference().hasNext());
        return pages;
    }

    private int snapshot() throws FsException {
        String name = "s" + state.snapshots.epoch();
        machine.change(snapshotChange("", name));
        return state.snapshots.of(top).get(ByteString.copyFromUtf8(name)).getNumber();
    }

    private MetaRequest.Builder snapshotChange(String oldName, String newName) {
        return MetaRequest.newBuilder()
                .setSnapshot(SnapshotChange.newBuilder()
                        .setDirectory(handle(top))
                        .setOldName(ByteString.copyFromUtf8(oldName))
                        .setNewName(ByteString.copyFromUtf8(newName)));
    }

    private void write(long file, long[] model, int start, int length) throws FsException {
        machine.change(Machine.commit(file, start, length, chunk, chunkLength));
        for (int i = start; i < start + length; i++) {
            model[i] = ++chunkLength;
        }
    }

    private void remove(long directory, String name) throws FsException {
        machine.change(MetaRequest.newBuilder().setRemove(Remove.newBuilder().setName(name(directory, name))));
    }

    private void chmod(long inode, int mode) throws FsException {
        machine.change(MetaRequest.newBuilder()
                .setSetAttributes(
                        SetAttributes.newBuilder().setInode(handle(inode)).setMode(mode)));
    }
}
