package io.varve.meta.namespace;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import com.google.common.collect.Maps;
import io.varve.meta.apply.Machine;
import io.varve.meta.state.CheckpointFile;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.InodeView;
import io.varve.meta.state.MetaState;
import io.varve.meta.state.Section;
import io.varve.meta.stored.Inode;
import io.varve.meta.stored.Snapshot;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.TrashItem;
import io.varve.protocol.wire.TrashQuery;
import java.io.IOException;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Random changes, after which the trash, the quotas and the snapshots' sizes are worked out again from nothing. */
class TrashModelTest {
    private static final List<String> DIRECTORIES = List.of("/q", "/q/inner", "/plain");

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3, 4})
    void nothingIsFreedEarlyOrHeldLateAndEveryFigureIsExact(long seed, @TempDir Path folder) throws Exception {
        Random random = new Random(seed);
        try (TrashMachine fs = new TrashMachine()) {
            for (String directory : DIRECTORIES) {
                fs.mkdir(directory, 0777);
            }
            fs.keep("/q", 40);
            fs.keep("/q/inner", 15);
            fs.set("/q", SetAttributes.newBuilder().setByteQuota(1500));
            fs.set("/q/inner", SetAttributes.newBuilder().setNameQuota(6));
            Set<Long> files = new TreeSet<>();
            for (int step = 0; step < 400; step++) {
                try {
                    change(fs, random, files);
                } catch (FsException e) {
                    assertThat(e.code()).isIn(Code.EDQUOT, Code.EEXIST, Code.ENOENT);
                }
                checkTrash(fs, files);
                if (step % 20 == 0) {
                    checkSnapshotSizes(fs, files);
                }
            }
            checkThatACheckpointHoldsItAll(fs, folder);
            fs.pass(40);
            checkTrash(fs, files);
            assertThat(fs.state.trash.count()).isZero();
            try (FrozenState frozen = fs.state.freeze(this)) {
                frozen.tables().get(Section.TRASH).forEach((key, record) -> fail("Record " + key + " is left."));
            }
        }
    }

    private static void change(TrashMachine fs, Random random, Set<Long> files) throws FsException {
        String path = anyPath(random);
        String other = anyPath(random);
        List<TrashItem> trash = fs.list("/");
        int dice = random.nextInt(12);
        if (dice < 2 && !trash.isEmpty()) {
            fs.restore(trash.get(random.nextInt(trash.size())), path);
        } else if (dice < 3 && !trash.isEmpty()) {
            TrashItem item = trash.get(random.nextInt(trash.size()));
            if (random.nextBoolean()) {
                fs.empty(item);
            } else {
                fs.write(item.getInode(), random.nextInt(100), 1 + random.nextInt(100));
            }
        } else if (dice < 4) {
            fs.pass(random.nextInt(4));
        } else if (dice < 5) {
            String name = "s" + random.nextInt(2);
            boolean takes = random.nextBoolean();
            fs.snapshot(DIRECTORIES.get(random.nextInt(3)), takes ? "" : name, takes ? name : "");
        } else if (fs.id(path) == 0) {
            files.add(fs.create(path, 0644, 0));
            fs.write(fs.id(path), 0, 1 + random.nextInt(100));
        } else if (dice < 7) {
            fs.link(path, other);
        } else if (dice < 8) {
            fs.rename(path, other);
        } else if (dice < 9) {
            fs.write(fs.id(path), random.nextInt(100), 1 + random.nextInt(50));
        } else {
            long id = fs.id(path);
            fs.remove(path);
            assertThat(fs.list(path).stream().anyMatch(item -> item.getInode() == id))
                    .isEqualTo(path.startsWith("/q"));
        }
    }

    private static String anyPath(Random random) {
        return DIRECTORIES.get(random.nextInt(3)) + "/f" + random.nextInt(4);
    }

    private static void checkTrash(TrashMachine fs, Set<Long> files) throws FsException {
        List<TrashItem> trash = fs.list("/");
        List<Long> orphans = fs.state.inodes.orphansAfter(0, Integer.MAX_VALUE);
        long bytes = 0;
        for (long id : files) {
            Inode file = fs.state.inodes.find(id);
            boolean inTrash = trash.stream().anyMatch(item -> item.getInode() == id);
            if (file == null) {
                assertThat(inTrash).isFalse();
            } else {
                assertThat(orphans.contains(id)).isEqualTo(file.getLinks() == 0 && !inTrash);
                bytes += file.getLinks() == 0 && inTrash ? file.getAllocated() : 0;
            }
        }
        assertThat(fs.inode("/q").getBelow().getTrashBytes()).isEqualTo(bytes);
        assertThat(fs.inode("/q").getBelow().getTrashNames()).isEqualTo(trash.size());
        assertThat(fs.inode("/q/inner").getBelow().getTrashNames())
                .isEqualTo(fs.list("/q/inner").size());
        assertThat(fs.inode("/").getBelow().getConsumed())
                .isEqualTo(files.stream()
                        .map(fs.state.inodes::find)
                        .filter(file -> file != null && file.getLinks() > 0)
                        .mapToLong(Inode::getAllocated)
                        .sum());
    }

    private void checkSnapshotSizes(TrashMachine fs, Set<Long> files) throws IOException {
        try (FrozenState frozen = fs.state.freeze(this)) {
            Map<Long, BitSet> shown = new HashMap<>();
            BitSet live = new BitSet();
            for (long id : files) {
                Inode file = fs.state.inodes.find(id);
                if (file != null
                        && (file.getLinks() > 0 || !file.getTrashHolds().isEmpty())) {
                    addBytes(fs.state.inodes, id, live);
                }
            }
            for (Snapshot snapshot : frozen.block().getSnapshotsList()) {
                shown.put(snapshot.getEpoch(), new BitSet());
                addBytes(fs.state.past(snapshot), snapshot.getDirectory(), shown.get(snapshot.getEpoch()));
            }
            Map<Long, Long> expected = new HashMap<>();
            shown.forEach((epoch, bytes) -> {
                BitSet alone = (BitSet) bytes.clone();
                alone.andNot(live);
                Maps.filterKeys(shown, other -> !other.equals(epoch)).values().forEach(alone::andNot);
                expected.put(epoch, (long) alone.cardinality());
            });
            assertThat(ExclusiveBytes.measure(frozen)).isEqualTo(expected);
        }
    }

    /** All files share one chunk. */
    private static void addBytes(InodeView view, long id, BitSet bytes) {
        Inode inode = view.existing(id);
        if (Modes.isDirectory(inode.getMode())) {
            Links.forEachChild(view, id, inode, child -> addBytes(view, child, bytes));
        } else {
            ExtentMap.within(view, inode.getContent(), 0, Long.MAX_VALUE, Integer.MAX_VALUE)
                    .forEach(extent -> bytes.set(
                            (int) extent.getChunkOffset(), (int) (extent.getChunkOffset() + extent.getLength())));
        }
    }

    private void checkThatACheckpointHoldsItAll(TrashMachine fs, Path folder) throws IOException {
        UUID cluster = new UUID(1, 2);
        try (FrozenState frozen = fs.state.freeze(this)) {
            CheckpointFile.write(frozen, cluster, folder.resolve("checkpoint"));
        }
        try (MetaState read = CheckpointFile.read(folder.resolve("checkpoint"), cluster)) {
            assertThat(TrashQuestions.list(read, Machine.ROOT_USER, TrashQuery.getDefaultInstance())
                            .getTrashPage()
                            .getItemsList())
                    .isNotEmpty()
                    .isEqualTo(fs.list("/"));
            assertThat(read.inodes.existing(fs.id("/q")).getBelow())
                    .isEqualTo(fs.inode("/q").getBelow());
        }
    }
}
