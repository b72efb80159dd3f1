package io.varve.nativetest.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.varve.client.api.ClientOptions;
import io.varve.client.api.VarveClient;
import io.varve.client.api.VarveFile;
import io.varve.client.api.VarveFs;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.Stat;
import io.varve.nativetest.harness.LocalCluster;
import io.varve.nativetest.harness.Unchecked;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.SetAttributes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A change of attributes takes effect after the file's buffered writes, as seen by every client. */
class AttributesAfterWritesTest {
    private static final long LONG_AGO_NANOS = 1_000_000_123;

    private final LocalCluster cluster = LocalCluster.shared();
    private final ClusterPath path = ClusterPath.of(cluster.newDirectory()).child("f");
    /** With leases, as a mount has. */
    private final VarveClient writer = Unchecked.get(
            () -> VarveClient.connect(cluster.config(), new ClientOptions(Duration.ofSeconds(10), true, inode -> {})));

    private final VarveClient other = cluster.connect();

    @AfterEach
    void disconnect() throws FsException {
        try (other) {
            writer.close();
        }
    }

    @Test
    void eachChangeShowsAtOnceAndOutlastsTheCommit() throws IOException {
        try (VarveFile file = written()) {
            Stat answer = set(file, change().setMtimeNanos(LONG_AGO_NANOS));
            assertThat(answer.size()).isEqualTo(3);
            assertThat(answer.attributes().getMtimeNanos()).isEqualTo(LONG_AGO_NANOS);
            assertThat(seen().getMtimeNanos()).isEqualTo(LONG_AGO_NANOS);
            assertThat(seen().getSize()).isEqualTo(3);
            assertThat(set(file, change().setMode(0640)).size()).isEqualTo(3);
            assertThat(seen().getMode() & Modes.PERMISSIONS).isEqualTo(0640);
        }
        assertThat(seen().getSize()).isEqualTo(3);
        assertThat(seen().getMtimeNanos()).isEqualTo(LONG_AGO_NANOS);
        assertThat(seen().getMode() & Modes.PERMISSIONS).isEqualTo(0640);
    }

    @Test
    void aNewModeNeverShowsOnAFileThatIsStillShort() throws IOException {
        try (VarveFile file = written()) {
            set(file, change().setMode(0755));
            assertThat(seen().getSize()).isEqualTo(3);
        }
    }

    @Test
    void aLaterWriteMovesTheMtimeAgain() throws IOException {
        try (VarveFile file = written()) {
            set(file, change().setMtimeNanos(LONG_AGO_NANOS));
            file.append(ByteBuffer.allocate(1));
        }
        assertThat(seen().getSize()).isEqualTo(4);
        assertThat(seen().getMtimeNanos()).isGreaterThan(seen().getAtimeNanos());
    }

    @Test
    void aRefusedMtimeLeavesThatOfTheWrite() throws IOException {
        try (VarveFile file = written()) {
            VarveFs stranger =
                    writer.as(Caller.newBuilder().setUid(4001).setGid(4001).build());
            assertThatExceptionOfType(FsException.class)
                    .isThrownBy(() -> stranger.setAttributes(change().setInode(file.handle())
                            .setMtimeNanos(LONG_AGO_NANOS)
                            .build()))
                    .matches(refusal -> refusal.code() == Code.EPERM);
        }
        assertThat(seen().getSize()).isEqualTo(3);
        assertThat(seen().getMtimeNanos()).isGreaterThan(seen().getAtimeNanos());
    }

    @Test
    void aWriterWhoMayNotSetTheMtimeStillHasItsWritesCommitted() throws IOException {
        writer.files().create(path, 0600).close();
        Handle handle = writer.files().stat(path).handle();
        writer.files()
                .fs()
                .setAttributes(change().setInode(handle).setMode(0666).build());
        VarveFs stranger =
                writer.as(Caller.newBuilder().setUid(4001).setGid(4001).build());
        try (VarveFile file = stranger.open(handle, Access.WRITE)) {
            file.write(0, ByteBuffer.allocate(3));
            assertThatExceptionOfType(FsException.class)
                    .isThrownBy(() -> stranger.setAttributes(change().setInode(file.handle())
                            .setMtimeNanos(LONG_AGO_NANOS)
                            .build()))
                    .matches(refusal -> refusal.code() == Code.EPERM);
        }
        assertThat(seen().getSize()).isEqualTo(3);
        assertThat(seen().getMtimeNanos()).isGreaterThan(seen().getAtimeNanos());
    }

    @Test
    void anMtimeInTheFutureDoesNotBecomeTheCtime() throws IOException {
        try (VarveFile file = written()) {
            set(file, change().setMtimeNanos(Long.MAX_VALUE));
        }
        assertThat(seen().getMtimeNanos()).isEqualTo(Long.MAX_VALUE);
        assertThat(Instant.EPOCH.plusNanos(seen().getCtimeNanos())).isBefore(Instant.now());
    }

    @Test
    void overwrittenBytesNeverCarryANewMtimeOrMode() throws IOException {
        try (VarveFile file = written()) {
            for (SetAttributes.Builder change :
                    List.of(change().setMtimeNanos(LONG_AGO_NANOS), change().setMode(0644))) {
                file.sync();
                long size = seen().getSize();
                file.write(size - 1, ByteBuffer.allocate(2));
                set(file, change);
                assertThat(seen().getSize()).isEqualTo(size + 1);
            }
        }
    }

    private VarveFile written() throws FsException {
        VarveFile file = writer.files().create(path, 0600);
        file.write(0, ByteBuffer.allocate(3));
        return file;
    }

    private Stat set(VarveFile file, SetAttributes.Builder change) throws FsException {
        return writer.files().fs().setAttributes(change.setInode(file.handle()).build());
    }

    private Attributes seen() throws FsException {
        return other.files().stat(path).attributes();
    }

    private static SetAttributes.Builder change() {
        return SetAttributes.newBuilder();
    }
}
