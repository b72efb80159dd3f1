package io.varve.meta.namespace;

import static io.varve.meta.namespace.TrashMachine.DAY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import io.varve.meta.apply.Machine;
import io.varve.meta.state.FrozenState;
import io.varve.meta.state.Section;
import io.varve.meta.stored.Inode;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.KeepTrash;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Put;
import io.varve.protocol.wire.PutOptions;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.SetXattr;
import io.varve.protocol.wire.SnapshotChange;
import io.varve.protocol.wire.TrashItem;
import io.varve.protocol.wire.TrashOptions;
import io.varve.protocol.wire.TrashPage;
import io.varve.protocol.wire.TrashQuery;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class KeptTrashTest {
    private static final int ADA = 5101;
    private static final int BEN = 5102;

    private final TrashMachine fs = new TrashMachine();

    KeptTrashTest() throws FsException {
        fs.mkdir("/d", 0777);
        fs.keep("/d", DAY);
    }

    @AfterEach
    void close() {
        fs.close();
    }

    @Test
    void aRemovedFileLooksGoneAndComesBackUntilItsTimeIsUp() throws Exception {
        long file = fs.create("/d/f", 0640, 100);
        long other = fs.create("/d/g", 0644, 100);
        List<Extent> extents = fs.machine.extents(file);
        fs.remove("/d/f");
        fs.remove("/d/g");
        fs.pass(DAY - 1);

        assertThat(fs.state.inodes.existing(file).getLinks()).isZero();
        assertThat(fs.inode("/d").getSize() + fs.inode("/d").getBelow().getConsumed())
                .isZero();
        assertThat(fs.restore(fs.list("/d/f").get(0), "/d/f")).isEqualTo(Code.OK);
        fs.pass(1);

        assertThat(fs.id("/d/f")).isEqualTo(file);
        assertThat(fs.machine.extents(file)).isEqualTo(extents);
        assertThat(fs.inode("/d").getBelow().getConsumed()).isEqualTo(100);
        assertThat(fs.paths("/")).isEmpty();
        assertThat(fs.state.inodes.find(other)).isNull();
    }

    @Test
    void whatARenameOrAPutReplacesIsKeptAndReplacesNothingInTurn() throws Exception {
        long first = fs.create("/d/f", 0644, 1);
        long second = fs.create("/new", 0644, 2);
        fs.rename("/new", "/d/f");
        fs.change(MetaRequest.newBuilder()
                .setPut(Put.newBuilder()
                        .setName(fs.name("/d/f"))
                        .setOptions(PutOptions.newBuilder().setReplace(true))));

        assertThat(fs.list("/d"))
                .allMatch(TrashItem::getReplaced)
                .map(TrashItem::getInode)
                .containsExactly(first, second);
        assertThat(fs.restore(fs.list("/d").get(0), "/d/f")).isEqualTo(Code.EEXIST);
        assertThat(fs.list("/d")).hasSize(2);
    }

    @Test
    void theNearestTimeHoldsAndAKeptDirectoryIsItselfKept() throws Exception {
        for (String directory : List.of("/d/scratch", "/d/.Trash", "/d-other", "/d/skipped")) {
            fs.mkdir(directory, 0777);
            fs.create(directory + "/f", 0644, 0);
        }
        fs.keep("/d/scratch", 0);
        fs.removeTree("/d-other", TrashOptions.newBuilder());
        fs.removeTree("/d/skipped", TrashOptions.newBuilder().setSkip(true));
        fs.removeTree("/d", TrashOptions.newBuilder());

        assertThat(fs.paths("/")).containsExactly("/d", "/d/.Trash", "/d/scratch");
    }

    @Test
    void aRestoredDirectoryHasANewNumberAndAllElseThatItHad() throws Exception {
        fs.set("/d", SetAttributes.newBuilder().setUid(ADA).setMode(02750).setByteQuota(1000));
        ByteString value = ByteString.copyFromUtf8("v".repeat(5000));
        fs.change(MetaRequest.newBuilder()
                .setSetXattr(SetXattr.newBuilder()
                        .setName(Machine.name(fs.id("/d"), "user.k"))
                        .setValue(value)));
        Inode before = fs.inode("/d");
        long old = fs.id("/d");
        fs.remove("/d");
        fs.restore(fs.list("/d").get(0), "/d");
        fs.pass(1);

        assertThat(fs.state.inodes.find(old)).isNull();
        assertThat(fs.inode("/d")).isEqualTo(before);
        assertThat(Xattrs.get(fs.state.inodes, fs.caller, Machine.name(fs.id("/d"), "user.k"))
                        .getValue())
                .isEqualTo(value);
    }

    @Test
    void usersSeeWhatTheyCouldReadAndTakeWhatTheyCouldRemove() throws Exception {
        fs.as(ADA).mkdir("/d/open", 0755);
        fs.mkdir("/d/closed", 0700);
        fs.mkdir("/d/unlisted", 0711);
        fs.mkdir("/d/sticky", 01777);
        fs.mkdir("/d/team", 0777);
        for (String directory : List.of("open", "closed", "unlisted", "sticky", "team")) {
            fs.create("/d/" + directory + "/f", 0644, 1);
            fs.remove("/d/" + directory + "/f");
        }
        fs.create("/d/open/secret", 0600, 1);
        fs.remove("/d/open/secret");
        fs.set("/d/closed", SetAttributes.newBuilder().setMode(0777));
        List<TrashItem> all = fs.list("/");

        assertThat(fs.as(BEN).paths("/")).containsExactly("/d/open/f", "/d/sticky/f", "/d/team/f");
        assertThat(fs.paths("/d/unlisted/f")).hasSize(1);
        assertThat(fs.paths("/d/closed/f")).isEmpty();
        List<Code> restoring = new ArrayList<>();
        for (TrashItem item : all) {
            restoring.add(fs.restore(item, "/d/taken" + item.getId()));
            assertThat(fs.empty(item)).isNotEqualTo(Code.OK);
        }
        assertThat(restoring).containsExactly(Code.ENOENT, Code.EACCES, Code.ENOENT, Code.EACCES, Code.OK, Code.ENOENT);
        assertThat(fs.as(ADA).list("/")).hasSize(5);
        assertThatThrownBy(() -> fs.keep("/d", 0)).hasMessageContaining("owner");
    }

    @Test
    void aDirectoryThatAUserCouldNotHaveEmptiedIsNotTheirsToTake() throws Exception {
        fs.as(ADA).mkdir("/d/adas", 0755);
        fs.remove("/d/adas");

        assertThat(fs.as(BEN).empty(fs.list("/d").get(0))).isEqualTo(Code.EACCES);
    }

    @Test
    void aPageThatEndsOnAHiddenNameDoesNotGiveItAway() throws Exception {
        fs.mkdir("/d/closed", 0700);
        for (int i = 0; i < 1100; i++) {
            fs.create("/d/closed/f", 0644, 0);
            fs.remove("/d/closed/f");
        }
        fs.create("/d/z", 0644, 0);
        fs.remove("/d/z");

        TrashPage first = TrashQuestions.list(fs.state, fs.as(BEN).caller, TrashQuery.getDefaultInstance())
                .getTrashPage();
        assertThat(first.hasNext()).isTrue();
        assertThat(first.toString()).doesNotContain("closed");
        TrashQuery forged = TrashQuery.newBuilder()
                .setFrom(first.getNext().toBuilder().clearPassed().setShown(ByteString.copyFromUtf8("d")))
                .build();
        assertThatThrownBy(() -> TrashQuestions.list(fs.state, fs.caller, forged))
                .hasMessageContaining("position");
        assertThat(fs.paths("/")).containsExactly("/d/z");
    }

    @Test
    void theTrashHoldsAQuotasWorthForFreeAndEmptyingItMakesRoom() throws Exception {
        fs.set("/d", SetAttributes.newBuilder().setByteQuota(100));
        fs.as(ADA);
        for (int round = 0; round < 2; round++) {
            fs.create("/d/f", 0644, 100);
            fs.remove("/d/f");
        }
        assertThatThrownBy(() -> fs.create("/d/f", 0644, 1)).hasMessageContaining("varve trash empty");

        assertThat(fs.restore(fs.list("/d").get(0), "/d/first")).isEqualTo(Code.OK);
        assertThat(fs.restore(fs.list("/d").get(0), "/d/second")).isEqualTo(Code.EDQUOT);
        fs.remove("/d/first");
        assertThat(fs.empty(fs.list("/d").get(0))).isEqualTo(Code.OK);
        fs.write(fs.id("/d/f"), 0, 100);
    }

    @Test
    void aFileThatIsWrittenAfterItsRemovalIsKeptWholeButCannotOutgrowTheQuota() throws Exception {
        fs.set("/d", SetAttributes.newBuilder().setByteQuota(100));
        long file = fs.create("/d/f", 0644, 0);
        fs.remove("/d/f");
        fs.write(file, 0, 200);

        assertThatThrownBy(() -> fs.write(file, 200, 1)).hasMessageContaining("in the trash");
        assertThatThrownBy(() -> fs.change(MetaRequest.newBuilder()
                        .setSetAttributes(SetAttributes.newBuilder()
                                .setInode(Machine.handle(file))
                                .setReplication(9))))
                .hasMessageContaining("in the trash");
        assertThat(fs.list("/d").get(0).getSize()).isEqualTo(200);
        fs.pass(DAY);
        assertThat(fs.inode("/d").getBelow().getTrashBytes()).isZero();
    }

    @Test
    void aTreeThatWasRenamedOutOfSightIsRecordedWhereItWasButNotWhereItCouldNotHaveBeen() throws Exception {
        fs.mkdir("/d/live", 0755);
        fs.set("/d", SetAttributes.newBuilder().setMode(01777));
        fs.as(ADA).mkdir("/d/out", 0755);
        for (String former : List.of("out", "live")) {
            fs.mkdir("/d/.hidden", 0755);
            fs.create("/d/.hidden/f", 0644, 0);
            fs.removeTree("/d/.hidden", TrashOptions.newBuilder().setFormerName(ByteString.copyFromUtf8(former)));
        }

        assertThat(fs.paths("/d")).containsExactly("/d/.hidden", "/d/.hidden/f", "/d/out", "/d/out/f");
    }

    @Test
    void pathsLongerThanAKeyOrARecordAreStillFound() throws Exception {
        String path = "/d";
        List<String> directories = new ArrayList<>();
        for (int depth = 0; depth < 80; depth++) {
            path += "/" + "n".repeat(255);
            fs.mkdir(path, 0755);
            directories.add(path);
        }
        for (String directory : Lists.reverse(directories)) {
            fs.remove(directory);
        }

        assertThat(fs.list("/d")).hasSize(80).anyMatch(TrashItem::getHasGap);
        assertThat(fs.list(directories.get(9))).hasSize(71);
        assertThat(fs.as(BEN).list("/d")).noneMatch(TrashItem::getHasGap);
    }

    @Test
    void aWallClockThatJumpsMakesNothingExpire() throws Exception {
        fs.create("/d/f", 0644, 1);
        fs.remove("/d/f");
        fs.machine.nowNanos += TimeUnit.DAYS.toNanos(30);
        fs.pass(DAY - 1);

        assertThat(fs.list("/d")).hasSize(1);
        fs.pass(1);
        assertThat(fs.list("/d")).isEmpty();
    }

    @Test
    void replacingStopsOnceTheTrashHasUsedUpTheQuota() throws Exception {
        fs.set("/d", SetAttributes.newBuilder().setByteQuota(100));
        for (int round = 0; round < 3; round++) {
            fs.create("/new", 0644, 100);
            fs.rename("/new", "/d/f");
        }
        fs.create("/new", 0644, 100);
        Put.Builder put = Put.newBuilder()
                .setName(fs.name("/d/f"))
                .setOptions(PutOptions.newBuilder().setReplace(true));

        assertThatThrownBy(() -> fs.rename("/new", "/d/f")).hasMessageContaining("varve trash empty");
        assertThatThrownBy(() -> fs.change(MetaRequest.newBuilder().setPut(put)))
                .hasMessageContaining("varve trash empty");
    }

    @Test
    void hardLinksCannotCarryUnboundedBytesIntoAnotherQuotasTrash() throws Exception {
        fs.set("/d", SetAttributes.newBuilder().setByteQuota(100));
        for (int i = 0; i < 6; i++) {
            fs.create("/f" + i, 0644, 100);
            fs.link("/f" + i, "/d/f");
            fs.remove("/d/f");
        }
        for (int i = 0; i < 6; i++) {
            fs.remove("/f" + i);
        }

        assertThat(fs.inode("/d").getBelow().getTrashBytes()).isEqualTo(200);
        assertThat(fs.state.inodes.orphansAfter(0, 10)).hasSize(4);
    }

    @Test
    void aPrivateFileDoesNotComeBackBelowANewDirectoryThatLetsOthersIn() throws Exception {
        fs.as(ADA).mkdir("/d/secret", 0750);
        fs.mkdir("/d/secret/sub", 0755);
        fs.create("/d/secret/sub/key", 0644, 1);
        fs.removeTree("/d/secret", TrashOptions.newBuilder());
        TrashItem key = fs.list("/d/secret/sub/key").get(0);
        fs.mkdir("/d/secret", 0750);
        fs.mkdir("/d/secret/sub", 0755);
        fs.as(0);

        for (SetAttributes.Builder wider : List.of(
                SetAttributes.newBuilder().setUid(BEN).setMode(0700),
                SetAttributes.newBuilder().setUid(ADA).setMode(0755),
                SetAttributes.newBuilder().setGid(BEN).setMode(0750))) {
            fs.set("/d/secret", wider);
            assertThat(fs.restoreInPlace(key, "/d/secret/sub/key")).isEqualTo(Code.EEXIST);
        }
        fs.set("/d/secret", SetAttributes.newBuilder().setGid(ADA));
        assertThat(fs.restoreInPlace(key, "/d/secret/sub/key")).isEqualTo(Code.OK);
    }

    @Test
    void restoringDoesNotLetAUserChooseTheMtimeOfAnothersDirectory() throws Exception {
        fs.as(BEN).mkdir("/d/own", 0777);
        fs.create("/d/own/f", 0644, 0);
        fs.set("/d/own", SetAttributes.newBuilder().setMtimeNanos(42));
        fs.remove("/d/own/f");

        assertThat(fs.restoreInPlace(fs.list("/d").get(0), "/d/f")).isEqualTo(Code.OK);
        assertThat(fs.inode("/d").getMtimeNanos()).isEqualTo(fs.machine.nowNanos);
    }

    @Test
    void nothingOfItIsStoredAtTheFirstLevel() throws Exception {
        try (Machine old = new Machine(FeatureLevel.FIRST)) {
            assertThatThrownBy(() -> old.change(MetaRequest.newBuilder()
                            .setKeepTrash(KeepTrash.newBuilder().setDirectory(Machine.handle(Limits.ROOT_INODE)))))
                    .hasMessageContaining("feature level 2");
            old.change(MetaRequest.newBuilder()
                    .setSnapshot(SnapshotChange.newBuilder()
                            .setDirectory(Machine.handle(Limits.ROOT_INODE))
                            .setNewName(ByteString.copyFromUtf8("s"))));
            try (FrozenState frozen = old.state.freeze(this)) {
                assertThat(frozen.tables()).doesNotContainKey(Section.TRASH);
                assertThat(frozen.block().hasTrash()).isFalse();
                assertThat(frozen.block().getSnapshots(0).getTakenNanos()).isZero();
            }
        }
    }
}
