package io.varve.meta.apply;

import static io.varve.meta.apply.Machine.handle;
import static io.varve.meta.apply.Machine.name;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import io.varve.meta.stored.Command;
import io.varve.meta.stored.CopyChange;
import io.varve.meta.stored.KnownServer;
import io.varve.meta.stored.NewChunk;
import io.varve.meta.stored.Replicate;
import io.varve.meta.stored.Session;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Clone;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Concat;
import io.varve.protocol.wire.Extent;
import io.varve.protocol.wire.Fallocate;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Server;
import io.varve.protocol.wire.SetAttributes;
import io.varve.protocol.wire.Summary;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Clones, concat and lease recovery. */
class SharingTest {
    private static final long ROOT = Limits.ROOT_INODE;
    private static final long OTHER_SESSION = 13;

    private Machine machine = new Machine();

    @AfterEach
    void close() {
        machine.close();
    }

    @Test
    void aRecoveredFileRefusesItsOldWriterEvenInANewSessionAndServesANewOne() throws FsException {
        long file = file("wal", 1, 10);
        machine.change(MetaRequest.newBuilder().setAcquireWrite(handle(file)));
        long chunk = machine.allocate();
        Command.Builder onItsWay =
                machine.prepare(Machine.commit(file, 10, 5, chunk, 0), NewChunk.getDefaultInstance());
        beginOtherSession();

        machine.change(MetaRequest.newBuilder().setSession(OTHER_SESSION).setRecoverLease(handle(file)));

        assertThat(machine.apply(onItsWay)).isInstanceOf(Outcome.Refused.class);
        assertThat(machine.state.sessions.writeLeaseHolder(file)).isZero();
        for (MetaRequest.Builder change : List.of(
                MetaRequest.newBuilder().setAcquireWrite(handle(file)),
                MetaRequest.newBuilder()
                        .setSetAttributes(SetAttributes.newBuilder()
                                .setInode(handle(file))
                                .setSize(0)),
                MetaRequest.newBuilder()
                        .setFallocate(Fallocate.newBuilder()
                                .setFile(handle(file))
                                .setLength(5)
                                .setZero(true)))) {
            assertThatThrownBy(() -> machine.change(change.setSession(OTHER_SESSION)))
                    .hasMessageContaining("recovered the file's lease");
        }
        MetaRequest.Builder reopened = Machine.commit(file, 10, 1, chunk, 0);
        reopened.getCommitBuilder().getFileBuilder().setGeneration(1);
        assertThat(machine.change(reopened).getInodes(0).getSize()).isEqualTo(11);
    }

    @Test
    void recoveringALeaseTakesTheRightToWrite() throws FsException {
        long file = file("wal", 1, 10);

        assertThatThrownBy(() -> machine.change(MetaRequest.newBuilder()
                        .setCaller(Caller.newBuilder().setUid(5))
                        .setRecoverLease(handle(file))))
                .hasMessage("Permission denied.");
    }

    @Test
    void concatIsOneEntryAndCannotHappenTwice() throws FsException {
        long target = file("whole", 1, 10);
        file("a", 1, 3);
        long last = file("b", 1, 4);
        int entries = machine.log.size();

        machine.change(concat(target, "a", "b"));

        assertThat(machine.log).hasSize(entries + 1);
        assertThatThrownBy(() -> machine.change(concat(target, "a", "b")))
                .hasMessage("Part 1: No such file or directory.");
        assertThat(machine.extents(target)).extracting(Extent::getFileOffset).containsExactly(0L, 10L, 13L);
        assertThat(machine.state.inodes.existing(ROOT).getBelow())
                .isEqualTo(Summary.newBuilder()
                        .setFiles(1)
                        .setLength(17)
                        .setConsumed(17)
                        .build());
        assertThatThrownBy(() -> machine.change(Machine.commit(last, 4, 1, machine.allocate(), 0)))
                .hasMessageContaining("joined it to another file");
    }

    @Test
    void aConcatThatIsRefusedForOnePartChangesNothing() throws FsException {
        long target = file("whole", 3, 10);
        file("a", 3, 3);
        file("thin", 1, 3);
        machine.make(ROOT, "directory", Modes.DIRECTORY | 0755);

        for (String bad : List.of("absent", "a", "whole", "thin", "directory")) {
            assertThatThrownBy(() -> machine.change(concat(target, "a", bad))).hasMessageStartingWith("Part 2: ");
        }
        assertThat(machine.state.inodes.existing(ROOT).getSize()).isEqualTo(4);
        assertThat(machine.state.inodes.existing(target).getSize()).isEqualTo(10);
    }

    @Test
    void concatWaitsForAnotherClientsUnsavedWritesToAPart() throws FsException {
        long target = file("whole", 1, 10);
        long part = file("a", 1, 3);
        beginOtherSession();
        machine.change(MetaRequest.newBuilder().setSession(OTHER_SESSION).setAcquireWrite(handle(part)));

        assertThat(machine.apply(machine.prepare(concat(target, "a"), NewChunk.getDefaultInstance())))
                .isInstanceOf(Outcome.Overtaken.class);
    }

    @Test
    void concatWithinAFullQuotaWorksAndIntoItDoesNot() throws FsException {
        long limited = machine.make(ROOT, "limited", Modes.DIRECTORY | 0755);
        long target = file(limited, "whole", 1, 10);
        file(limited, "a", 1, 3);
        file("outside", 1, 1);
        machine.change(MetaRequest.newBuilder()
                .setSetAttributes(
                        SetAttributes.newBuilder().setInode(handle(limited)).setByteQuota(13)));

        assertThatThrownBy(() -> machine.change(concat(target, "outside"))).hasMessageContaining("quota");
        MetaRequest.Builder within = concat(target);
        within.getConcatBuilder().addParts(name(limited, "a"));
        assertThat(machine.change(within).getInodes(0).getSize()).isEqualTo(13);
    }

    @Test
    void aCloneStopsAtBytesWithFewerCopiesThanTheTargetMustHave() throws FsException {
        long source = file("source", 3, 10);
        machine.change(Machine.commit(source, 10, 10, machine.allocate(), 0));
        long target = file("target", 3, 1);

        assertThat(machine.change(clone(source, 0, target)).getNumber()).isEqualTo(10);
        assertThatThrownBy(() -> machine.change(clone(source, 10, target)))
                .isInstanceOfSatisfying(
                        FsException.class, e -> assertThat(e.code()).isEqualTo(Code.EXDEV));
    }

    @Test
    void aCloneWithinOneFileIsNeverLeftToACopyThatCouldOverwriteItsOwnSource() throws FsException {
        long file = file("file", 1, 10);
        setReplication(file, 3);
        MetaRequest.Builder overlapping = clone(file, 0, file);
        overlapping.getCloneBuilder().setTargetOffset(4);

        assertThat(machine.change(overlapping).getNumber()).isEqualTo(10);
        assertThat(machine.extents(file))
                .extracting(Extent::getFileOffset, Extent::getChunkOffset, Extent::getLength)
                .containsExactly(tuple(0L, 0L, 4L), tuple(4L, 0L, 10L));
    }

    @Test
    void damageInASharedChunkMakesACloneCopyAndDoesNotStopAConcat() throws FsException {
        long target = file("whole", 3, 10);
        long part = file("a", 3, 3);
        for (long server = 1; server <= 3; server++) {
            machine.apply(Command.newBuilder()
                    .setCopies(CopyChange.newBuilder()
                            .setServer(server)
                            .setKind(CopyChange.Kind.DAMAGED)
                            .addChunks(machine.extents(part).get(0).getChunk())));
        }

        assertThatThrownBy(() -> machine.change(clone(part, 0, target))).hasMessageContaining("fewer copies");
        assertThat(machine.change(concat(target, "a")).getInodes(0).getSize()).isEqualTo(13);
    }

    @Test
    void aSurveyFromBeforeACloneTakesNoCopiesFromIt() throws FsException {
        long source = file("source", 3, 10);
        long target = file("target", 3, 1);
        setReplication(source, 1);
        long chunk = machine.extents(source).get(0).getChunk();
        Replicate.Builder lowering = Replicate.newBuilder()
                .setReplication(1)
                .addChunks(chunk)
                .setReplicationRaises(machine.state.chunks.replicationRaises());

        machine.change(clone(source, 0, target));
        machine.apply(Command.newBuilder().setReplicate(lowering));

        assertThat(machine.state.chunks.find(chunk).getReplication()).isEqualTo(3);
    }

    @Test
    void untilTheUpgradeIsFinishedARequestDoesWhatThePreviousReleaseDid() throws FsException {
        machine.close();
        machine = new Machine(FeatureLevel.FIRST);
        long source = file("source", 1, 10);
        long target = file("target", 3, 1);

        assertThat(machine.change(clone(source, 0, target)).getNumber()).isEqualTo(10);
        assertThat(machine.state.chunks.replicationRaises()).isZero();
        assertThatThrownBy(() -> machine.change(concat(target, "source")))
                .hasMessageContaining("varve admin upgrade finish");

        machine.apply(Command.newBuilder().setRaiseLevel(FeatureLevel.SECOND));
        assertThatThrownBy(() -> machine.change(clone(source, 0, target))).hasMessageContaining("fewer copies");
    }

    private long file(String name, int copies, int bytes) throws FsException {
        return file(ROOT, name, copies, bytes);
    }

    private long file(long directory, String name, int copies, int bytes) throws FsException {
        long file = machine.make(directory, name, Modes.REGULAR | 0644);
        setReplication(file, copies);
        NewChunk.Builder placement =
                NewChunk.newBuilder().setReplication(copies).setCapacity(1000);
        for (long server = 1; server <= copies; server++) {
            machine.apply(Command.newBuilder()
                    .setPutServer(KnownServer.newBuilder()
                            .setServer(Server.newBuilder().setId(server))));
            placement.addCopies(server);
        }
        machine.change(Machine.commit(file, 0, bytes, machine.allocate(placement.build()), 0));
        return file;
    }

    private void setReplication(long file, int copies) throws FsException {
        machine.change(MetaRequest.newBuilder()
                .setSetAttributes(
                        SetAttributes.newBuilder().setInode(handle(file)).setReplication(copies)));
    }

    private void beginOtherSession() {
        machine.apply(Command.newBuilder().setBeginSession(Session.newBuilder().setId(OTHER_SESSION)));
    }

    private static MetaRequest.Builder concat(long target, String... parts) {
        return MetaRequest.newBuilder()
                .setConcat(Concat.newBuilder()
                        .setTarget(handle(target))
                        .addAllParts(
                                Stream.of(parts).map(part -> name(ROOT, part)).toList()));
    }

    private static MetaRequest.Builder clone(long source, long offset, long target) {
        return MetaRequest.newBuilder()
                .setClone(Clone.newBuilder()
                        .setSource(handle(source))
                        .setSourceOffset(offset)
                        .setTarget(handle(target))
                        .setTargetOffset(offset)
                        .setLength(100));
    }
}
