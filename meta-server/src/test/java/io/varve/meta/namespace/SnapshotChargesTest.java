package io.varve.meta.namespace;

import static io.varve.meta.apply.Machine.handle;
import static io.varve.meta.apply.Machine.name;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.meta.apply.Machine;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.InodeView;
import io.varve.meta.store.PagedMap;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Recount;
import io.varve.meta.stored.SnapshotCharge;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Link;
import io.varve.protocol.wire.Make;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Name;
import io.varve.protocol.wire.Remove;
import io.varve.protocol.wire.Rename;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SnapshotChange;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

/** Compares the charges with a count of every byte in every tree, as a user changes things at random. */
class SnapshotChargesTest {
    private static final Caller USER = Caller.newBuilder().setUid(5).build();

    private Machine machine;
    private Random random;
    private final List<Long> directories = new ArrayList<>();
    private final List<Long> files = new ArrayList<>();
    private final List<Taken> taken = new ArrayList<>();

    private record Taken(long directory, String name) {}

    private record Stored(long inode, long chunk, long offset) {}

    @Property(tries = 10, seed = "1")
    void theChargeIsNeverTooLowAndIsExactAfterASurvey(@ForAll long seed) throws IOException {
        random = new Random(seed);
        List.of(directories, files, taken).forEach(List::clear);
        try (Machine opened = new Machine()) {
            machine = opened;
            directories.add(home());
            List<Recount> late = List.of();
            for (int step = 1; step <= 600; step++) {
                try {
                    change(step);
                } catch (FsException refused) {
                    assertThat(refused.code()).isNotIn(Code.EACCES, Code.EPERM, Code.EIO);
                }
                if (step % 10 == 0) {
                    late.forEach(this::apply);
                    for (long directory : directories) {
                        assertThat(charge(directory).getBytes())
                                .isGreaterThanOrEqualTo(count(directory).getBytes());
                        assertThat(charge(directory).getNames())
                                .isGreaterThanOrEqualTo(count(directory).getNames());
                    }
                    late = survey();
                }
                if (step % 50 == 0) {
                    // The same corrections come again at the next step, and must then do nothing.
                    late.forEach(this::apply);
                    directories.forEach(
                            directory -> assertThat(charge(directory)).isEqualTo(count(directory)));
                    assertThat(machine.state
                                    .inodes
                                    .existing(Limits.ROOT_INODE)
                                    .getBelow()
                                    .getSnapshotBytes())
                            .isEqualTo(directories.stream()
                                    .mapToLong(directory -> count(directory).getBytes())
                                    .sum());
                }
            }
        }
    }

    @Test
    void overwritingAlwaysWorksButEndsTheUsersSnapshotsAndNeverRoots() throws FsException {
        try (Machine opened = new Machine()) {
            machine = opened;
            long home = home();
            machine.change(MetaRequest.newBuilder()
                    .setSetAttributes(
                            SetAttributes.newBuilder().setInode(handle(home)).setByteQuota(15)));
            long file = make(home, "f", Modes.REGULAR);
            write(file, 0);
            machine.change(snapshot(home, "", "by root"));
            write(file, 0);
            assertThat(charge(home).getBytes()).isZero();

            asUser(snapshot(home, "", "first"));
            write(file, 0);
            write(file, 0);

            assertThat(charge(home).getBytes()).isEqualTo(10);
            assertThatThrownBy(() -> asUser(snapshot(home, "", "second")))
                    .hasMessageContaining("counting what its snapshots hold");
            assertThatThrownBy(() -> write(file, 1)).hasMessageContaining("quota");
            machine.change(snapshot(home, "", "by root again"));
            asUser(snapshot(home, "first", ""));
            write(file, 5);
            assertThat(machine.state.inodes.existing(file).getSize()).isEqualTo(15);
        }
    }

    @Test
    void aSnapshotOfASecondLinkIsChargedWhenThatGoes() throws FsException {
        try (Machine opened = new Machine()) {
            machine = opened;
            long home = home();
            long inner = make(home, "inner", Modes.DIRECTORY);
            writeAndLink(home, inner, "f");
            asUser(snapshot(inner, "", "s"));

            remove(inner, "f");

            assertThat(charge(inner).getBytes()).isEqualTo(10);
        }
    }

    @Test
    void linksCarryNoBytesIntoADirectoryThatIsPastItsQuota() throws FsException {
        try (Machine opened = new Machine()) {
            machine = opened;
            long home = home();
            long limited = make(home, "limited", Modes.DIRECTORY);
            machine.change(MetaRequest.newBuilder()
                    .setSetAttributes(
                            SetAttributes.newBuilder().setInode(handle(limited)).setByteQuota(5)));
            writeAndLink(home, limited, "first");
            writeAndLink(home, limited, "second");
            remove(home, "first");

            assertThatThrownBy(() -> remove(home, "second")).hasMessageContaining("past its quota");
            remove(limited, "second");
            remove(home, "second");
        }
    }

    private void writeAndLink(long directory, long other, String name) throws FsException {
        long file = make(directory, name, Modes.REGULAR);
        write(file, 0);
        asUser(MetaRequest.newBuilder()
                .setLink(Link.newBuilder().setTarget(handle(file)).setName(name(other, name))));
    }

    private void remove(long directory, String name) throws FsException {
        asUser(MetaRequest.newBuilder().setRemove(Remove.newBuilder().setName(name(directory, name))));
    }

    private void change(int step) throws FsException {
        Name place = name(any(directories), "n" + random.nextInt(6));
        int kind = files.isEmpty() ? 5 : random.nextInt(100);
        if (kind < 3) {
            directories.add(make(place.getInode().getInode(), "d" + step, Modes.DIRECTORY));
        } else if (kind < 20) {
            files.add(make(place.getInode().getInode(), place.getName().toStringUtf8(), Modes.REGULAR));
        } else if (kind < 55) {
            write(any(files), random.nextInt(40));
        } else if (kind < 60) {
            asUser(MetaRequest.newBuilder().setRemove(Remove.newBuilder().setName(place)));
        } else if (kind < 80) {
            Inode moved = machine.state.inodes.existing(any(kind < 70 ? files : directories));
            if (moved.getParent() > Limits.ROOT_INODE) {
                asUser(MetaRequest.newBuilder()
                        .setRename(Rename.newBuilder()
                                .setFrom(name(moved.getParent(), moved.getName().toStringUtf8()))
                                .setTo(kind < 70 ? place : name(any(directories), "m" + step))
                                .setModeValue(kind < 70 ? random.nextInt(3) : 0)));
            }
        } else if (kind < 88) {
            SetAttributes.Builder set = SetAttributes.newBuilder().setInode(handle(any(files)));
            asUser(MetaRequest.newBuilder()
                    .setSetAttributes(
                            kind < 84 ? set.setSize(random.nextInt(40)) : set.setReplication(1 + random.nextInt(3))));
        } else if (kind < 96 || taken.isEmpty()) {
            Taken next = new Taken(any(directories), "s" + step);
            asUser(snapshot(next.directory(), "", next.name()));
            taken.add(next);
        } else {
            Taken gone = taken.remove(random.nextInt(taken.size()));
            asUser(snapshot(gone.directory(), gone.name(), ""));
        }
    }

    private SnapshotCharge count(long directory) {
        Map<Stored, Integer> live = new HashMap<>();
        Set<Long> liveInodes = new HashSet<>();
        walk(machine.state.inodes, directory, live, liveInodes);
        Map<Stored, Integer> all = new HashMap<>(live);
        Set<Long> allInodes = new HashSet<>(liveInodes);
        machine.state
                .snapshots
                .of(directory)
                .values()
                .forEach(snapshot -> walk(machine.state.past(snapshot), directory, all, allInodes));
        return SnapshotCharge.newBuilder()
                .setBytes(sum(all) - sum(live))
                .setNames(allInodes.size() - liveInodes.size())
                .build();
    }

    private static void walk(InodeView view, long id, Map<Stored, Integer> copies, Set<Long> inodes) {
        Inode inode = view.existing(id);
        inodes.add(id);
        if (Modes.isDirectory(inode.getMode())) {
            PagedMap.scan(view, inode.getContent(), new byte[0], entry -> {
                walk(view, DirectoryName.binding(id, entry).getInode(), copies, inodes);
                return true;
            });
            return;
        }
        for (Extent extent : ExtentMap.within(view, inode.getContent(), 0, 1000, 1000)) {
            for (long at = 0; at < extent.getLength(); at++) {
                copies.merge(
                        new Stored(id, extent.getChunk(), extent.getChunkOffset() + at),
                        Usage.copies(inode),
                        Math::max);
            }
        }
    }

    private static long sum(Map<Stored, Integer> copies) {
        return copies.values().stream().mapToLong(Integer::longValue).sum();
    }

    private SnapshotCharge charge(long directory) {
        return machine.state.inodes.existing(directory).getSnapshotCharge().toBuilder()
                .clearRevision()
                .build();
    }

    private List<Recount> survey() throws IOException {
        try (FrozenState frozen = machine.state.freeze(this)) {
            return SnapshotHoldings.survey(frozen, (chunk, copies) -> copies);
        }
    }

    private void apply(Recount recount) {
        machine.apply(Command.newBuilder().setRecount(recount));
    }

    private long home() throws FsException {
        long home = machine.make(Limits.ROOT_INODE, "home", Modes.DIRECTORY | 0755);
        machine.change(MetaRequest.newBuilder()
                .setSetAttributes(
                        SetAttributes.newBuilder().setInode(handle(home)).setUid(USER.getUid())));
        return home;
    }

    private long make(long directory, String name, int type) throws FsException {
        return asUser(MetaRequest.newBuilder()
                        .setMake(
                                Make.newBuilder().setName(name(directory, name)).setMode(type | 0755)))
                .getInodes(0)
                .getHandle()
                .getInode();
    }

    private void write(long file, long offset) throws FsException {
        machine.change(Machine.commit(file, offset, 10, machine.allocate(), 0));
    }

    private MetaReply asUser(MetaRequest.Builder request) throws FsException {
        return machine.change(request.setCaller(USER));
    }

    private static MetaRequest.Builder snapshot(long directory, String oldName, String newName) {
        return MetaRequest.newBuilder()
                .setSnapshot(SnapshotChange.newBuilder()
                        .setDirectory(handle(directory))
                        .setOldName(ByteString.copyFromUtf8(oldName))
                        .setNewName(ByteString.copyFromUtf8(newName)));
    }

    private <T> T any(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
