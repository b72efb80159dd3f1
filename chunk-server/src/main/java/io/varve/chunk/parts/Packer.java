package io.varve.chunk.parts;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdCompressCtx;
import com.google.common.collect.Range;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes one packed part, unit by unit. */
public final class Packer implements AutoCloseable {
    /** A smaller unit compresses worse, and a larger one makes a small read slower. */
    public static final int COMPRESSED_UNIT_BYTES = 64 << 10;

    private static final int PLAIN_UNIT_BYTES = 32 << 10;
    /** It wins back some of what cutting into units loses, and costs a reader nothing. */
    private static final int LEVEL = 6;

    private static final int LEAST_GAIN_DIVISOR = 32;

    private final @Nullable ZstdCompressCtx zstd;
    private final List<Unit.Entry> entries = new ArrayList<>();
    private final ByteBuf body = Transport.BUFFERS.directBuffer();

    public Packer(boolean compress) {
        zstd = compress ? new ZstdCompressCtx().setLevel(LEVEL).setChecksum(true) : null;
    }

    public static boolean pays(long bytes, long compressedBytes) {
        return compressedBytes < bytes - bytes / LEAST_GAIN_DIVISOR;
    }

    public int unitBytes() {
        return zstd == null ? PLAIN_UNIT_BYTES : COMPRESSED_UNIT_BYTES;
    }

    /** Appends a unit to the output, and makes sure that it unpacks to these ranges and bytes. */
    public void add(List<Range<Long>> ranges, ByteBuf bytes, ByteBuf out) throws IOException {
        Unit unit = new Unit(ranges, bytes);
        unit.writeTo(body.clear());
        int size = body.readableBytes();
        int position = out.writerIndex();
        int stored = size;
        if (zstd != null) {
            int bound = (int) Zstd.compressBound(size);
            stored = zstd.compress(out.ensureWritable(bound).nioBuffer(position, bound), body.nioBuffer());
        }
        if (pays(size, stored)) {
            out.writerIndex(position + stored);
        } else {
            stored = size;
            out.writeBytes(body);
        }
        Unit.Entry entry = new Unit.Entry(ranges.get(0).lowerEndpoint(), stored, size);
        Unit unpacked = Unit.read(entry, out.slice(position, stored), body);
        if (!unpacked.ranges().equals(ranges) || !unpacked.bytes().nioBuffer().equals(bytes.nioBuffer())) {
            throw FsException.of(Code.EIO, "A unit does not unpack to the bytes that were packed.");
        }
        entries.add(entry);
    }

    public void finish(ByteBuf out) {
        UnitTable.write(entries, out);
    }

    @Override
    public void close() {
        body.release();
        if (zstd != null) {
            zstd.close();
        }
    }
}
