package io.varve.chunk.convert;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.google.common.math.LongMath;
import com.google.common.primitives.Longs;
import io.netty.buffer.ByteBuf;
import io.varve.chunk.parts.Packer;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Where a chunk's live bytes are cut into parts. Parity is as long as the longest part, so the parts should be equal as
 * they will be stored.
 *
 * @param positions where each part begins, and the last ends
 */
record Cuts(List<Long> positions, boolean compress) {
    private static final int MAX_SAMPLES = 256;
    private static final int SAMPLE_LEVEL = 1;

    /** At whole blocks. There must be a block, or the beginning of one, for each part. */
    static Cuts even(long bytes, int parts) {
        long blocks = LongMath.divide(bytes, Checksums.BLOCK_BYTES, RoundingMode.UP);
        return new Cuts(
                IntStream.rangeClosed(0, parts)
                        .mapToObj(part -> Math.min(bytes, blocks * part / parts * Checksums.BLOCK_BYTES))
                        .toList(),
                false);
    }

    /** Compresses samples from all over the chunk, to see whether that pays and how large each stretch will be. */
    static Cuts bySamples(LiveReader reader, int parts) throws FsException {
        long bytes = reader.live.bytes();
        long stretch = Math.max(Packer.COMPRESSED_UNIT_BYTES, LongMath.divide(bytes, MAX_SAMPLES, RoundingMode.UP));
        double[] sizes = compressedSizes(reader, stretch);
        double total = Arrays.stream(sizes).sum();
        if (!Packer.pays(bytes, (long) total)) {
            return even(bytes, parts);
        }
        List<Long> positions = new ArrayList<>(List.of(0L));
        double before = 0;
        int at = 0;
        for (int part = 1; part < parts; part++) {
            double share = total * part / parts;
            for (; before + sizes[at] < share; at++) {
                before += sizes[at];
            }
            long position =
                    at * stretch + (long) ((share - before) / sizes[at] * Math.min(stretch, bytes - at * stretch));
            positions.add(Longs.constrainToRange(position, positions.get(part - 1) + 1, bytes - (parts - part)));
        }
        positions.add(bytes);
        return new Cuts(positions, true);
    }

    private static double[] compressedSizes(LiveReader reader, long stretch) throws FsException {
        long bytes = reader.live.bytes();
        double[] sizes = new double[(int) LongMath.divide(bytes, stretch, RoundingMode.UP)];
        int bound = (int) Zstd.compressBound(Packer.COMPRESSED_UNIT_BYTES);
        ByteBuf sample = Transport.BUFFERS.directBuffer(Packer.COMPRESSED_UNIT_BYTES);
        ByteBuf compressed = Transport.BUFFERS.directBuffer(bound);
        try (ZstdCompressCtx zstd = new ZstdCompressCtx().setLevel(SAMPLE_LEVEL)) {
            for (int i = 0; i < sizes.length; i++) {
                long length = Math.min(stretch, bytes - i * stretch);
                int sampled = (int) Math.min(length, Packer.COMPRESSED_UNIT_BYTES);
                reader.read(i * stretch, sampled, sample.clear());
                int size = Math.min(sampled, zstd.compress(compressed.nioBuffer(0, bound), sample.nioBuffer()));
                sizes[i] = (double) size / sampled * length;
            }
            return sizes;
        } finally {
            sample.release();
            compressed.release();
        }
    }
}
