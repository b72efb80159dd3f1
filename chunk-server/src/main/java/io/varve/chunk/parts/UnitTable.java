package io.varve.chunk.parts;

import com.google.common.primitives.Ints;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.util.Arrays;
import java.util.List;

/** The end of a packed part: three numbers for each unit, then the number of units and the format's version. */
final class UnitTable {
    private static final int VERSION = 1;
    private static final int ENTRY_BYTES = 3 * Integer.BYTES;
    private static final int TRAILER_BYTES = 2 * Integer.BYTES;

    private final int[] starts;
    private final int[] sizes;
    /** One more than there are units. */
    private final long[] positions;

    private UnitTable(ByteBuf entries, int count) {
        starts = new int[count];
        sizes = new int[count];
        positions = new long[count + 1];
        for (int unit = 0; unit < count; unit++) {
            starts[unit] = entries.readInt();
            positions[unit + 1] = positions[unit] + entries.readInt();
            sizes[unit] = entries.readInt();
        }
    }

    static void write(List<Unit.Entry> entries, ByteBuf out) {
        entries.forEach(entry -> out.writeInt(Math.toIntExact(entry.start()))
                .writeInt(entry.stored())
                .writeInt(entry.size()));
        out.writeInt(entries.size()).writeInt(VERSION);
    }

    /** The largest chunk's table is less than a frame. */
    static UnitTable read(StoredBytes part, long length) throws FsException {
        ByteBuf trailer = part.read(length - TRAILER_BYTES, TRAILER_BYTES);
        int count = trailer.readInt();
        int version = trailer.readInt();
        trailer.release();
        long bytes = (long) count * ENTRY_BYTES;
        if (version != VERSION || count <= 0 || bytes > Math.min(Checksums.MAX_FRAME_BYTES, length - TRAILER_BYTES)) {
            throw FsException.of(Code.EIO, "A packed part does not end in a table that this release can read.");
        }
        ByteBuf entries = part.read(length - TRAILER_BYTES - bytes, (int) bytes);
        try {
            return new UnitTable(entries, count);
        } finally {
            entries.release();
        }
    }

    /** The last unit that starts at or before this offset of the chunk, or -1. */
    int unitAt(long offset) {
        int found = Arrays.binarySearch(starts, Ints.saturatedCast(offset));
        return found >= 0 ? found : -found - 2;
    }

    Unit.Entry entry(int unit) {
        return new Unit.Entry(starts[unit], (int) (positions[unit + 1] - positions[unit]), sizes[unit]);
    }

    /** Where the unit begins in the part, and so where the one before it ends. */
    long position(int unit) {
        return positions[unit];
    }

    int memoryBytes() {
        return 128 + starts.length * 2 * Long.BYTES;
    }
}
