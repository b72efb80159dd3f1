package io.varve.chunk.server;

import com.google.common.collect.Iterables;
import com.google.common.primitives.Longs;
import io.varve.chunk.server.TestCluster.Node;
import io.varve.chunk.store.Frames;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.ChunkRequest;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.FetchCopy;
import io.varve.protocol.wire.Order;
import io.varve.protocol.wire.Part;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.SharedCopy;
import io.varve.protocol.wire.Source;
import io.varve.protocol.wire.Stripe;
import io.varve.protocol.wire.VerifyCopy;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.util.List;

/** A chunk that real servers have converted, with the test in the leader's place. Part i is on node i. */
record TestStripe(List<Node> nodes, List<Part> parts, int parity, boolean incompressible) {
    static TestStripe convert(TestCluster cluster, List<Node> nodes, int parity, ConvertChunk.Builder order)
            throws FsException {
        nodes.forEach(node -> order.addTargets(TestCluster.writeToken(cluster.newChunk(), node)));
        CopyList written = Waits.await(nodes.get(0)
                .registration()
                .connection()
                .call(
                        Order.newBuilder()
                                .setConvert(order.setParityParts(parity))
                                .build(),
                        CopyList.parser(),
                        TestCluster.LIMIT));
        for (int i = 0; i < written.getPartsCount(); i++) {
            Part part = written.getParts(i);
            nodes.get(i).seal(part.getChunk(), part.getLength());
            verify(nodes.get(i), part);
        }
        return new TestStripe(nodes, written.getPartsList(), parity, written.getIncompressible());
    }

    static void verify(Node node, Part part) throws FsException {
        Waits.await(node.begin(Order.newBuilder()
                .setVerify(VerifyCopy.newBuilder()
                        .setChunk(part.getChunk())
                        .setLength(part.getLength())
                        .setChecksum(part.getChecksum()))));
    }

    List<Part> data() {
        return parts.subList(0, parts.size() - parity);
    }

    long storedBytes() {
        return parts.stream().mapToLong(Part::getLength).sum();
    }

    Stripe stripe() {
        Stripe.Builder stripe = Stripe.newBuilder().setDataParts(data().size());
        for (int i = 0; i < parts.size(); i++) {
            stripe.addPartsBuilder()
                    .setChunk(parts.get(i).getChunk())
                    .setLength(parts.get(i).getLength())
                    .addHoldersBuilder()
                    .setServer(nodes.get(i).server);
        }
        return TestCluster.SIGNER.signed(stripe);
    }

    /** For bytes of the converted chunk. */
    static ChunkToken token(Part part, long from, long to) {
        return part.getPacked()
                ? TestCluster.SIGNER.packedToken(part.getChunk(), from, to, TestCluster.soon())
                : TestCluster.SIGNER.token(
                        part.getChunk(), from - part.getStart(), to - part.getStart(), TestCluster.soon());
    }

    List<Source> sources() {
        return data().stream()
                .map(part -> Source.newBuilder()
                        .setToken(token(part, part.getStart(), part.getEnd()).toBuilder()
                                .setStripe(stripe()))
                        .setChunkOffset(part.getStart())
                        .build())
                .toList();
    }

    /** From the parts' own holders, or with a helper, which reconstructs. */
    byte[] read(long from, long to, Node helper) throws FsException {
        ByteBuffer bytes = ByteBuffer.allocate((int) (to - from));
        while (bytes.hasRemaining()) {
            long at = from + bytes.position();
            Part part = Iterables.find(data(), each -> each.getStart() <= at && at < each.getEnd());
            ChunkToken token = token(part, at, Longs.min(to, part.getEnd(), at + Checksums.MAX_FRAME_BYTES));
            int length = (int) (token.getEnd() - token.getStart());
            Read.Builder read = Read.newBuilder()
                    .setToken(
                            helper == null
                                    ? token
                                    : token.toBuilder().setStripe(stripe()).build())
                    .setOffset(token.getStart())
                    .setLength(length);
            Node server = helper == null ? nodes.get(parts.indexOf(part)) : helper;
            bytes.put(Frames.verified(server.read(read), token.getStart(), length));
        }
        return bytes.array();
    }

    void drop(int part) throws FsException {
        nodes.get(part).drop(parts.get(part).getChunk());
    }

    FetchCopy.Builder rebuilding(int index) {
        Part part = parts.get(index);
        FetchCopy.Builder fetch = FetchCopy.newBuilder().setChecksum(part.getChecksum());
        fetch.getSourceBuilder()
                .setToken(TestCluster.SIGNER.token(part.getChunk(), 0, part.getLength(), TestCluster.soon()).toBuilder()
                        .setStripe(stripe()));
        return fetch;
    }

    void rebuild(int index) throws FsException {
        Waits.await(nodes.get(index).begin(Order.newBuilder().setFetch(rebuilding(index))));
    }

    /** Flips a bit of the byte that a part has at this offset, which lies in its first frame. */
    void rot(int index, int offset) throws IOException {
        Part part = parts.get(index);
        SharedCopy frames = Waits.await(nodes.get(index)
                .connection()
                .call(
                        ChunkRequest.newBuilder()
                                .setShare(TestCluster.SIGNER.token(part.getChunk(), 0, 1, TestCluster.soon()))
                                .build(),
                        SharedCopy.parser(),
                        TestCluster.LIMIT));
        long position = frames.getPositions(0) + (long) Integer.BYTES * Checksums.blocks(frames.getLengths(0)) + offset;
        try (RandomAccessFile file = new RandomAccessFile(frames.getPath(), "rw")) {
            file.seek(position);
            int old = file.read();
            file.seek(position);
            file.write(old ^ 1);
        }
    }
}
