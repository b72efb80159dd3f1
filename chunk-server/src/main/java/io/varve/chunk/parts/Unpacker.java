package io.varve.chunk.parts;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Read;
import io.varve.protocol.wire.ReadReply;

/** Reads one range of a converted chunk from a packed part. Of the units that it unpacks, only that range is given out. */
final class Unpacker {
    private final StoredBytes part;
    private final UnitTable table;
    private final Read read;
    private final long end;
    private final RangeSet<Long> found = TreeRangeSet.create();

    Unpacker(StoredBytes part, UnitTable table, Read read) {
        this.part = part;
        this.table = table;
        this.read = read;
        end = read.getOffset() + read.getLength();
    }

    /** The caller releases the payload. */
    Reply<ReadReply> toBuffer() throws FsException {
        ByteBuf payload = Transport.BUFFERS.directBuffer(read.getLength());
        ByteBuf scratch = Transport.BUFFERS.directBuffer(0);
        try {
            int last = read.getLength() == 0 ? -1 : table.unitAt(end - 1);
            for (int unit = Math.max(0, table.unitAt(read.getOffset())); unit <= last; ) {
                unit = unpackRun(unit, last, payload, scratch);
            }
            if (payload.readableBytes() < read.getLength() && !read.getSkipGone()) {
                throw FsException.of(
                        Code.RANGE_GONE,
                        "Some of the bytes %d to %d were dead when part %016x was packed.",
                        read.getOffset(),
                        end,
                        read.getToken().getChunk());
            }
            ReadReply.Builder header = ReadReply.newBuilder();
            int index = 0;
            for (Range<Long> range : found.asRanges()) {
                int length = (int) (range.upperEndpoint() - range.lowerEndpoint());
                header.addPieces(PartReads.piece(range.lowerEndpoint(), payload, index, length));
                index += length;
            }
            return new Reply<>(header.build(), payload.retain());
        } finally {
            payload.release();
            scratch.release();
        }
    }

    /** Takes as many units as one read gives, and returns the next. */
    private int unpackRun(int first, int last, ByteBuf payload, ByteBuf scratch) throws FsException {
        long position = table.position(first);
        int next = first + 1;
        while (next <= last && table.position(next + 1) - position <= Checksums.MAX_FRAME_BYTES) {
            next++;
        }
        ByteBuf stored = part.read(position, (int) (table.position(next) - position));
        try {
            for (int unit = first; unit < next; unit++) {
                Unit.Entry entry = table.entry(unit);
                take(Unit.read(entry, stored.readSlice(entry.stored()), scratch), payload);
            }
        } finally {
            stored.release();
        }
        return next;
    }

    private void take(Unit unit, ByteBuf payload) {
        int index = 0;
        for (Range<Long> range : unit.ranges()) {
            long from = Math.max(read.getOffset(), range.lowerEndpoint());
            long to = Math.min(end, range.upperEndpoint());
            if (from < to) {
                payload.writeBytes(unit.bytes(), index + (int) (from - range.lowerEndpoint()), (int) (to - from));
                found.add(Range.closedOpen(from, to));
            }
            index += (int) (range.upperEndpoint() - range.lowerEndpoint());
        }
    }
}
