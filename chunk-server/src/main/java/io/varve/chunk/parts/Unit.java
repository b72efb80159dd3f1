package io.varve.chunk.parts;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdException;
import com.google.common.collect.Range;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * What a packed part holds between two entries of its table: some live ranges of the chunk, and their bytes back to back.
 * It is stored as varints, which are the number of ranges and then each one's gap and length, followed by the bytes; all
 * of that either as it is or as one zstd frame.
 */
record Unit(List<Range<Long>> ranges, ByteBuf bytes) {
    /** @param stored if it is less than the size, the unit is compressed */
    record Entry(long start, int stored, int size) {}

    /** The first gap counts from the first range's own start, which the table has. */
    void writeTo(ByteBuf out) throws IOException {
        out.ensureWritable((1 + 2 * ranges.size()) * CodedOutputStream.computeUInt32SizeNoTag(-1));
        CodedOutputStream header = CodedOutputStream.newInstance(out.nioBuffer(out.writerIndex(), out.writableBytes()));
        header.writeUInt32NoTag(ranges.size());
        long at = ranges.get(0).lowerEndpoint();
        for (Range<Long> range : ranges) {
            header.writeUInt32NoTag(Math.toIntExact(range.lowerEndpoint() - at));
            header.writeUInt32NoTag(Math.toIntExact(range.upperEndpoint() - range.lowerEndpoint()));
            at = range.upperEndpoint();
        }
        out.writerIndex(out.writerIndex() + header.getTotalBytesWritten());
        out.writeBytes(bytes, bytes.readerIndex(), bytes.readableBytes());
    }

    /** The result's bytes lie in the stored ones or in the scratch buffer. */
    static Unit read(Entry entry, ByteBuf stored, ByteBuf scratch) throws FsException {
        try {
            ByteBuf body = stored;
            if (entry.stored() < entry.size()) {
                body = scratch.clear().ensureWritable(entry.size());
                body.writerIndex(Zstd.decompress(scratch.nioBuffer(0, entry.size()), stored.nioBuffer()));
            }
            CodedInputStream header = CodedInputStream.newInstance(body.nioBuffer());
            List<Range<Long>> ranges = new ArrayList<>();
            long at = entry.start();
            int length = 0;
            for (int count = header.readUInt32(); count > 0; count--) {
                long start = at + header.readUInt32();
                int size = header.readUInt32();
                at = start + size;
                length += size;
                ranges.add(Range.closedOpen(start, at));
            }
            if (header.getTotalBytesRead() + length != body.readableBytes()) {
                throw new IOException("its ranges do not add up to its size");
            }
            return new Unit(ranges, body.slice(body.readerIndex() + header.getTotalBytesRead(), length));
        } catch (IOException | ZstdException e) {
            throw FsException.of(Code.EIO, "A packed part cannot be unpacked: %s.", e.getMessage());
        }
    }
}
