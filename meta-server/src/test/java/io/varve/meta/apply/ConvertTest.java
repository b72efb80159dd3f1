package io.varve.meta.apply;

import static org.assertj.core.api.Assertions.assertThat;

import io.varve.meta.state.ChunkTable;
import io.varve.meta.state.Conversions;
import io.varve.meta.stored.Chunk;
import io.varve.meta.stored.ChunkIds;
import io.varve.meta.stored.Command;
import io.varve.meta.stored.Conversion;
import io.varve.meta.stored.Convert;
import io.varve.meta.stored.CopyChange;
import io.varve.meta.stored.KnownServer;
import io.varve.meta.stored.NewChunk;
import io.varve.meta.stored.Replicate;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Server;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The entry that swaps parts in, against all that can be logged while they are being written. */
class ConvertTest {
    private static final int LENGTH = 1000;

    private final Machine machine = new Machine();
    private final ChunkTable chunks = machine.state.chunks;
    private long chunk;

    @BeforeEach
    void writeAChunkWithThreeCopies() throws FsException {
        for (long server = 1; server <= 4; server++) {
            machine.apply(Command.newBuilder()
                    .setPutServer(KnownServer.newBuilder()
                            .setServer(Server.newBuilder().setId(server))));
        }
        chunk = machine.allocate(NewChunk.newBuilder()
                .setReplication(3)
                .setCapacity(LENGTH)
                .addAllCopies(List.of(1L, 2L, 3L))
                .build());
        machine.change(
                Machine.commit(machine.make(Limits.ROOT_INODE, "file", Modes.REGULAR | 0644), 0, LENGTH, chunk, 0));
        machine.apply(Command.newBuilder().setSeal(ids(chunk)));
    }

    @AfterEach
    void close() {
        machine.close();
    }

    @Test
    void partsReplaceCopiesAndEarlierPartsAndGoOnlyWithTheirChunk() {
        Convert.Builder first = attempt(2, 2);
        swap(first);
        assertThat(chunks.find(chunk).getCopiesList()).isEmpty();
        assertThat(chunks.widestStripe()).isEqualTo(4);

        Convert.Builder second = attempt(2, 1);
        swap(second);
        assertThat(partsOf(first)).allMatch(part -> chunks.find(part) == null);
        assertThat(chunks.widestStripe()).isEqualTo(3);

        machine.apply(Command.newBuilder().setDelete(ids(partsOf(second).get(0))));
        assertThat(chunks.count()).isEqualTo(4);
        machine.apply(Command.newBuilder().setDelete(ids(chunk)));
        assertThat(chunks.count()).isZero();
        assertThat(chunks.widestStripe()).isZero();
    }

    @Test
    void whatRepairOrASurveyDecidedBeforeTheSwapChangesNothingAfterIt() {
        Convert.Builder convert = attempt(2, 2);
        swap(convert);
        Chunk converted = chunks.find(chunk);
        long part = partsOf(convert).get(0);

        machine.apply(Command.newBuilder()
                .setCopies(CopyChange.newBuilder().setServer(4).addChunks(chunk)));
        machine.apply(Command.newBuilder()
                .setReplicate(Replicate.newBuilder()
                        .setReplication(5)
                        .addChunks(chunk)
                        .addChunks(part)));

        assertThat(chunks.find(chunk)).isEqualTo(converted);
        assertThat(chunks.find(part).getReplication()).isEqualTo(1);
    }

    @Test
    void aSwapIsRefusedIfAPartHasBeenAbandonedOrDamaged() {
        Convert.Builder abandoned = attempt(2, 2);
        machine.apply(Command.newBuilder().setSeal(ids(partsOf(abandoned).get(3))));
        assertRefused(abandoned);

        Convert.Builder damaged = attempt(2, 2);
        machine.apply(Command.newBuilder()
                .setCopies(CopyChange.newBuilder()
                        .setServer(1)
                        .setKind(CopyChange.Kind.DAMAGED)
                        .addChunks(partsOf(damaged).get(0))));
        assertRefused(damaged);
    }

    @Test
    void aSwapIsRefusedOnceTheMetadataIsKnownToBeOld() {
        Convert.Builder convert = attempt(2, 2);
        machine.apply(Command.newBuilder().setHold(true));
        assertRefused(convert);
    }

    @Test
    void aChunkIsNotMadeLessSafeIfAFileMayHaveAskedForMoreSinceTheSurvey() {
        Convert.Builder lessSafe = attempt(2, 1);
        chunks.noteReplicationRaise();
        assertRefused(lessSafe);

        swap(attempt(2, 2).setReplicationRaises(lessSafe.getReplicationRaises()));
        assertThat(Conversions.isCoded(chunks.find(chunk))).isTrue();
    }

    @Test
    void thePartsOfAChunkThatHasBeenDeletedGoToo() {
        Convert.Builder convert = attempt(2, 2);
        machine.apply(Command.newBuilder().setDelete(ids(chunk)));
        swap(convert);
        assertThat(chunks.count()).isZero();
    }

    private void assertRefused(Convert.Builder convert) {
        Chunk before = chunks.find(chunk);
        swap(convert);
        assertThat(chunks.find(chunk)).isEqualTo(before);
        assertThat(chunks.count()).isEqualTo(1);
    }

    private Convert.Builder attempt(int data, int parity) {
        Convert.Builder convert = Convert.newBuilder().setChunk(chunk).setReplicationRaises(chunks.replicationRaises());
        Conversion.Builder conversion = convert.getConversionBuilder().setLiveBytes(LENGTH);
        conversion.getPolicyBuilder().setDataParts(data).setParityParts(parity);
        for (int i = 0; i < data + parity; i++) {
            Outcome allocated = machine.apply(Command.newBuilder()
                    .setAllocate(NewChunk.newBuilder().setReplication(1).addCopies(i + 1)));
            conversion
                    .addPartsBuilder()
                    .setChunk(((Outcome.Done) allocated).reply().getChunk().getChunk())
                    .setLength(LENGTH / data);
        }
        return convert;
    }

    private void swap(Convert.Builder convert) {
        machine.apply(Command.newBuilder().setConvert(convert));
    }

    private static List<Long> partsOf(Convert.Builder convert) {
        return convert.getConversion().getPartsList().stream()
                .map(Part::getChunk)
                .toList();
    }

    private static ChunkIds.Builder ids(long id) {
        return ChunkIds.newBuilder().addChunks(id);
    }
}
