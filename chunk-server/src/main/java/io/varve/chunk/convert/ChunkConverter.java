package io.varve.chunk.convert;

import com.codahale.metrics.Meter;
import com.codahale.metrics.MetricRegistry;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.parts.ErasureCode;
import io.varve.chunk.upkeep.SourceReader;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Append;
import io.varve.protocol.wire.ChunkToken;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.ConvertChunk;
import io.varve.protocol.wire.CopyList;
import io.varve.protocol.wire.Part;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * Writes a chunk's new parts, a row at a time: the next frame of each part of data, and the parity of those. It appends
 * them as a client would, and changes nothing that exists.
 */
public final class ChunkConverter {
    private static final int MAX_PARTS = 32;
    private static final int FRAMES_UNDER_WAY = 24;
    /** Keeps the sync at sealing short, since the syncs of writers on the same disk would queue behind it. */
    private static final int ROWS_PER_SYNC = 8;

    private final Environment environment;
    private final Pipelines pipelines;
    private final Meter convertedBytes;

    @FunctionalInterface
    public interface Pipelines {
        /** Sends an append to the token's pipeline, after those that were sent before. It takes over the payload. */
        CompletableFuture<Void> append(ChunkToken token, Append append, ByteBuf payload);
    }

    public ChunkConverter(Environment environment, Pipelines pipelines, MetricRegistry metrics) {
        this.environment = environment;
        this.pipelines = pipelines;
        convertedBytes = metrics.meter("chunk.converted_bytes");
    }

    public CopyList convert(ConvertChunk order, SourceReader sources) throws IOException {
        LiveReader reader = new LiveReader(order, sources);
        int parity = order.getParityParts();
        int data = order.getTargetsCount() - parity;
        if (parity < 0
                || data < 1
                || data + parity > MAX_PARTS
                || reader.live.bytes() <= (data - 1L) * Checksums.BLOCK_BYTES) {
            throw FsException.of(Code.EINVAL, "Chunk %016x cannot be cut into those parts.", order.getChunk());
        }
        Cuts cuts = order.getCompress() ? Cuts.bySamples(reader, data) : Cuts.even(reader.live.bytes(), data);
        CopyList.Builder result = CopyList.newBuilder().setIncompressible(order.getCompress() && !cuts.compress());
        if (order.getOnlyToCompress() && !cuts.compress()) {
            return result.build();
        }
        List<DataPart> parts = new ArrayList<>();
        try {
            for (int i = 0; i < data; i++) {
                parts.add(new DataPart(
                        reader, cuts.positions().get(i), cuts.positions().get(i + 1), cuts.compress()));
            }
            List<Upload> uploads = order.getTargetsList().stream()
                    .map(token -> new Upload(token, order.getFromReserve()))
                    .toList();
            write(parts, parity == 0 ? null : new ErasureCode(data, parity), uploads);
            uploads.forEach(upload -> result.addParts(upload.describe()));
            for (int i = 0; i < data; i++) {
                parts.get(i).describe(result.getPartsBuilder(i));
            }
        } finally {
            parts.forEach(DataPart::close);
        }
        convertedBytes.mark(reader.live.bytes());
        return result.build();
    }

    private void write(List<DataPart> parts, @Nullable ErasureCode code, List<Upload> uploads) throws IOException {
        Deque<CompletableFuture<Void>> underWay = new ArrayDeque<>();
        for (int row = 0; parts.stream().anyMatch(DataPart::hasMore); row++) {
            NavigableMap<Integer, ByteBuf> frames = new TreeMap<>();
            try {
                for (int i = 0; i < uploads.size(); i++) {
                    ByteBuf frame = Transport.BUFFERS.directBuffer(Checksums.MAX_FRAME_BYTES);
                    frames.put(i, frame);
                    if (i < parts.size()) {
                        parts.get(i).next(frame);
                    }
                }
                if (code != null) {
                    addParity(code, frames, parts.size(), row);
                }
                boolean sync = (row + 1) % ROWS_PER_SYNC == 0;
                frames.forEach((i, frame) -> underWay.add(uploads.get(i).append(frame, sync)));
            } finally {
                frames.values().forEach(ByteBuf::release);
            }
            awaitAllBut(FRAMES_UNDER_WAY, underWay);
        }
        awaitAllBut(0, underWay);
    }

    /** It then decodes some of the data from that parity, other parts in each row, and compares it with what was read. */
    private static void addParity(ErasureCode code, NavigableMap<Integer, ByteBuf> frames, int data, int row)
            throws FsException {
        int length =
                frames.values().stream().mapToInt(ByteBuf::readableBytes).max().orElseThrow();
        frames.headMap(data)
                .values()
                .forEach(frame -> frame.setZero(frame.writerIndex(), length - frame.writerIndex()));
        code.compute(frames.headMap(data), frames.tailMap(data), length);
        NavigableMap<Integer, ByteBuf> rest = new TreeMap<>(frames);
        SortedMap<Integer, ByteBuf> decoded = new TreeMap<>();
        try {
            for (int i = 0; i < Math.min(data, frames.size() - data); i++) {
                rest.remove((row + i) % data);
                decoded.put((row + i) % data, Transport.BUFFERS.directBuffer(length));
            }
            while (rest.size() > data) {
                rest.pollLastEntry();
            }
            code.compute(rest, decoded, length);
            for (Map.Entry<Integer, ByteBuf> entry : decoded.entrySet()) {
                ByteBuf original = Objects.requireNonNull(frames.get(entry.getKey()));
                if (!entry.getValue().nioBuffer().equals(original.nioBuffer(0, length))) {
                    throw FsException.of(Code.EIO, "The parity does not decode to the bytes that were coded.");
                }
            }
        } finally {
            decoded.values().forEach(ByteBuf::release);
        }
    }

    private void awaitAllBut(int left, Deque<CompletableFuture<Void>> underWay) throws FsException {
        while (underWay.size() > left) {
            CompletableFuture<Void> oldest = underWay.remove();
            environment.yieldUntil(oldest::isDone);
            Waits.await(oldest);
        }
    }

    private final class Upload {
        private final ChunkToken token;
        private final boolean fromReserve;
        private final CRC32C checksum = new CRC32C();
        private long length;

        Upload(ChunkToken token, boolean fromReserve) {
            this.token = token;
            this.fromReserve = fromReserve;
        }

        CompletableFuture<Void> append(ByteBuf frame, boolean sync) {
            if (!frame.isReadable()) {
                return CompletableFuture.completedFuture(null);
            }
            Append append = Append.newBuilder()
                    .setToken(token.toByteString())
                    .setOffset(length)
                    .addAllChecksums(Checksums.of(frame, 0, frame.readableBytes()))
                    .setSync(sync)
                    .setFromReserve(fromReserve)
                    .build();
            checksum.update(frame.nioBuffer());
            length += frame.readableBytes();
            return pipelines.append(token, append, frame.retainedSlice());
        }

        Part.Builder describe() {
            return Part.newBuilder()
                    .setChunk(token.getChunk())
                    .setLength(length)
                    .setChecksum((int) checksum.getValue());
        }
    }
}
