package io.varve.client.core;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.client.async.Waiter;
import io.varve.client.model.Access;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.meta.Modes;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Layout;
import io.varve.protocol.wire.LocatedExtent;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;
import io.varve.protocol.wire.Server;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** When every copy is damaged somewhere in a range, the range is read in small pieces. */
@Timeout(60)
class ReadAroundDamageTest {
    private static final int SIZE = 1000;

    private final FakeCluster cluster = new FakeCluster();
    private final AsyncClient client = cluster.newClient(inode -> {});

    /** Each version of the file is one chunk, whose id and every byte are the version's number. */
    private volatile int version = 1;

    @AfterEach
    void disconnect() {
        client.session().close().join();
    }

    @Test
    void piecesOfTwoVersionsAreNeverJoined() throws FsException {
        cluster.amendReply = this::describeFile;
        cluster.reads = this::read;
        Waiter waiter = client.newBlockingWaiter();
        AsyncFile file = Waits.await(client.as(Caller::getDefaultInstance).open(waiter, FakeCluster.FILE, Access.READ));
        ByteBuffer target = ByteBuffer.allocate(SIZE);

        assertThat(Waits.await(file.read(waiter, 0, target))).isEqualTo(SIZE);

        assertThat(target.array()).containsOnly(2);
    }

    private void describeFile(MetaRequest request, MetaReply.Builder reply) {
        reply.getInodesBuilder(0).setMode(Modes.REGULAR).setSize(SIZE).setVersion(version);
        if (request.hasLocate()) {
            reply.setLayout(Layout.newBuilder()
                    .setEnd(SIZE)
                    .addServers(Server.newBuilder().setId(1).setAddress("chunk"))
                    .addExtents(LocatedExtent.newBuilder()
                            .setToken(ChunkToken.newBuilder().setChunk(version).setEnd(SIZE))
                            .addCopies(0)
                            .setDamagedCopies(1)));
        }
    }

    /** The file is overwritten, and its old bytes reclaimed, once their first piece has been read. */
    private Reply<ReadReply> read(Read read) throws FsException {
        long chunk = read.getToken().getChunk();
        if (chunk < version) {
            throw FsException.of(Code.RANGE_GONE, "Reclaimed.");
        }
        if (chunk == 1 && read.getLength() == SIZE) {
            throw FsException.of(Code.CHUNK_DAMAGED, "Damaged.");
        }
        version = 2;
        byte[] bytes = new byte[read.getLength()];
        Arrays.fill(bytes, (byte) chunk);
        ByteBuf payload = Unpooled.wrappedBuffer(bytes);
        Piece.Builder piece = Piece.newBuilder()
                .setOffset(read.getOffset())
                .setLength(bytes.length)
                .addAllChecksums(Checksums.of(payload, 0, bytes.length));
        return new Reply<>(ReadReply.newBuilder().addPieces(piece).build(), payload);
    }
}
