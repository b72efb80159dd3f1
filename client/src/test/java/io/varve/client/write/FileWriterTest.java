package io.varve.client.write;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.codahale.metrics.MetricRegistry;
import io.varve.client.session.MetaSession;
import io.varve.client.session.OuterCache;
import io.varve.client.session.Suspects;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Attributes;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import io.varve.protocol.wire.MetaReply;
import java.nio.ByteBuffer;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The ways in which a batch can fail to be saved without any server refusing it. */
@Timeout(60)
class FileWriterTest {
    private static final FileWriter.Author AUTHOR =
            new FileWriter.Author(Caller.getDefaultInstance(), Handle.getDefaultInstance(), null);

    private final MetaSession session = new MetaSession(null, Duration.ofSeconds(1), false, OuterCache.NONE);
    private Runnable storing = () -> {};
    private final WriteBack shared = new WriteBack(session, null, new Suspects(), "host", new MetricRegistry()) {
        @Override
        void store(Batch batch, ChunkStream stream, Committer committer) {
            storing.run();
        }
    };
    private final FileWriter writer = new FileWriter(7, shared, () -> {});

    @BeforeEach
    void create() {
        writer.created(
                AUTHOR,
                session.id(),
                MetaReply.newBuilder()
                        .addInodes(Attributes.getDefaultInstance())
                        .build());
    }

    @AfterEach
    void stop() {
        shared.close();
    }

    @Test
    void anErrorWhileSavingFailsTheClose() {
        storing = () -> {
            throw new NoClassDefFoundError("the jar was replaced");
        };

        assertThatThrownBy(this::writeAndClose).hasMessageContaining("the jar was replaced");
    }

    @Test
    void aBatchThatNothingCommittedIsLostThoughNothingWasThrown() {
        assertThatThrownBy(this::writeAndClose).hasMessage("A write was lost.");
    }

    @Test
    void aBatchThatNoThreadTakesFailsTheCloseInsteadOfHangingIt() {
        shared.threads.shutdown();

        assertThatThrownBy(this::writeAndClose).hasMessageContaining("RejectedExecutionException");
    }

    @Test
    void aLossThatNoFileHasReportedIsLeftForTheClientToReport() throws FsException {
        writer.write(AUTHOR, 0, ByteBuffer.allocate(10));
        writer.drain();

        assertThatThrownBy(writer::requireNoUnreportedLoss).hasMessage("A write was lost.");
        assertThatCode(writer::requireNoUnreportedLoss).doesNotThrowAnyException();
    }

    @Test
    void aFencedWritersLossDoesNotFailOneWhoOpenedTheFileAfterTheRecovery() {
        FileWriter.Author heir = new FileWriter.Author(
                AUTHOR.caller(), Handle.newBuilder().setGeneration(1).build(), writer.loss());

        assertThatThrownBy(this::writeAndClose).hasMessage("A write was lost.");
        assertThatCode(() -> writer.requireNoLoss(heir)).doesNotThrowAnyException();
    }

    private void writeAndClose() throws FsException {
        writer.write(AUTHOR, 0, ByteBuffer.allocate(10));
        writer.drainAndRelease(false);
        writer.requireNoLoss(AUTHOR);
    }
}
