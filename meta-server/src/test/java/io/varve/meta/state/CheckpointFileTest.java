package io.varve.meta.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.varve.meta.apply.Commands;
import io.varve.meta.apply.Machine;
import io.varve.meta.store.FrozenTable;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.FeatureLevel;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Lock;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Remove;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CheckpointFileTest {
    private static final UUID CLUSTER = new UUID(1, 2);

    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(ints = {FeatureLevel.FIRST, FeatureLevel.SECOND})
    void aCheckpointAndTheLogAfterItGiveTheSameStateAsTheWholeLog(int level) throws IOException {
        try (Machine machine = new Machine(level)) {
            long chunk = machine.allocate();
            work(machine, chunk, 0);
            int checkpointed = machine.log.size();
            try (FrozenState frozen = machine.state.freeze(new Object())) {
                work(machine, chunk, 1000);
                CheckpointFile.write(frozen, CLUSTER, folder.resolve("c"));
            }
            try (MetaState restarted = CheckpointFile.read(folder.resolve("c"), CLUSTER)) {
                machine.log.stream()
                        .skip(checkpointed)
                        .forEach(batch -> Commands.apply(restarted, batch, (outcome, i) -> {}));
                assertThat(contents(restarted).equals(contents(machine.state))).isTrue();
                assertThat(digest(restarted)).isEqualTo(digest(machine.state));
                restarted.inodes.store(
                        Limits.ROOT_INODE,
                        restarted.inodes.existing(Limits.ROOT_INODE).toBuilder().setUid(1));
                assertThat(digest(restarted)).isNotEqualTo(digest(machine.state));
                assertThat(restarted.chunks.openChunks()).containsExactly(chunk);
                assertThat(restarted.chunks.chunksOn(Machine.SERVER).toArray()).containsExactly(chunk);
            }
        }
    }

    @Test
    void anyFlippedOrMissingByteIsNamedAsDamage() throws IOException {
        Path file = emptyCheckpoint();
        byte[] whole = Files.readAllBytes(file);
        for (int at = 0; at < whole.length; at++) {
            byte[] flipped = whole.clone();
            flipped[at] ^= 0x10;
            for (byte[] bad : List.of(flipped, Arrays.copyOf(whole, at))) {
                Files.write(file, bad);
                assertThatThrownBy(() -> CheckpointFile.read(file, CLUSTER)).hasMessageContaining(file + " is damaged");
            }
        }
    }

    @Test
    void anotherClustersIsRefused() throws IOException {
        Path file = emptyCheckpoint();
        assertThatThrownBy(() -> CheckpointFile.read(file, new UUID(3, 4))).hasMessageContaining("another cluster");
    }

    private long digest(MetaState state) throws IOException {
        try (FrozenState frozen = state.freeze(new Object())) {
            return CheckpointFile.write(frozen, CLUSTER, folder.resolve("digested"));
        }
    }

    private Path emptyCheckpoint() throws IOException {
        try (MetaState state = Machine.emptyState();
                FrozenState frozen = state.freeze(new Object())) {
            CheckpointFile.write(frozen, CLUSTER, folder.resolve("c"));
        }
        return folder.resolve("c");
    }

    private static void work(Machine machine, long chunk, int first) throws FsException {
        for (int i = first; i < first + 1000; i++) {
            long file = machine.make(Limits.ROOT_INODE, "file " + i, Modes.REGULAR | 0644);
            machine.change(Machine.commit(file, 0, 10, chunk, 10L * i));
            machine.change(MetaRequest.newBuilder().setSlot(i % 7).setAcquireWrite(Machine.handle(file)));
            machine.change(MetaRequest.newBuilder()
                    .setLock(Lock.newBuilder().setFile(Machine.handle(file)).setKind(Lock.Kind.SHARED)));
            if (i % 3 == 2) {
                machine.change(MetaRequest.newBuilder()
                        .setRemove(Remove.newBuilder().setName(Machine.name(Limits.ROOT_INODE, "file " + i / 3))));
            }
        }
    }

    private static List<Object> contents(MetaState state) throws IOException {
        try (FrozenState frozen = state.freeze(new Object())) {
            List<Object> contents = new ArrayList<>(List.of(frozen.block()));
            for (FrozenTable table : frozen.tables().values()) {
                Map<Long, ByteString> records = new HashMap<>();
                table.forEach((key, record) -> records.put(key, ByteString.copyFrom(record)));
                contents.add(records);
            }
            return contents;
        }
    }
}
