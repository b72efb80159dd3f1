package io.varve.client.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.varve.client.async.SerialExecutor;
import io.varve.client.async.Waiter;
import io.varve.client.model.Access;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.MetaRequest;
import java.nio.ByteBuffer;
import java.nio.ReadOnlyBufferException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class ReadingTest {
    private final FakeCluster cluster = new FakeCluster();
    private final AsyncClient client = cluster.newClient(inode -> {});
    private final Waiter blocking = client.newBlockingWaiter();
    private final AsyncFile file = client.as(Caller::getDefaultInstance)
            .open(blocking, FakeCluster.FILE, Access.READ)
            .join();

    /** A file of holes, whose layouts each cover a hundred bytes. */
    @BeforeEach
    void describeFile() {
        cluster.amendReply = (request, reply) -> {
            reply.getInodesBuilder(0).setSize(1000);
            if (request.hasLocate()) {
                reply.getLayoutBuilder().setEnd(request.getLocate().getOffset() + 100);
            }
        };
    }

    @AfterEach
    void disconnect() {
        cluster.delivery = Runnable::run;
        client.session().close().join();
    }

    @Test
    void layoutsThatWereAskedForSideBySideAreAllKept() throws FsException {
        List<Long> offsets = List.of(0L, 200L, 400L, 600L);
        BlockingQueue<Runnable> replies = new LinkedBlockingQueue<>();
        cluster.delivery = replies::add;
        Waiter neverBlocks = new SerialExecutor(Environment.SYSTEM);
        CompletableFuture<Void> reads = CompletableFuture.allOf(offsets.stream()
                .map(offset -> file.read(neverBlocks, offset, ByteBuffer.allocate(10)))
                .toArray(CompletableFuture<?>[]::new));
        while (!reads.isDone()) {
            Optional.ofNullable(replies.poll()).ifPresent(Runnable::run);
        }
        cluster.delivery = Runnable::run;

        for (long offset : offsets) {
            assertThat(Waits.await(file.read(blocking, offset, ByteBuffer.allocate(10))))
                    .isEqualTo(10);
        }

        assertThat(cluster.requests).filteredOn(MetaRequest::hasLocate).hasSameSizeAs(offsets);
    }

    @Test
    void aMistakeOfTheCallerIsNotRetriedAndKeepsItsTrace() {
        assertThatThrownBy(() -> Waits.await(
                        file.read(blocking, 0, ByteBuffer.allocate(10).asReadOnlyBuffer())))
                .hasCauseInstanceOf(ReadOnlyBufferException.class);
        assertThat(cluster.requests).filteredOn(MetaRequest::hasLocate).hasSize(1);
    }
}
