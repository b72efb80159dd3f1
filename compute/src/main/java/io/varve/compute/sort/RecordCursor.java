package io.varve.compute.sort;

import com.google.common.base.Preconditions;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;

/**
 * Iterates over a segment's records. Only the first part of the current key is held in memory, so a record may be of
 * any size.
 */
public final class RecordCursor implements CursorHeap.Cursor<RecordCursor> {
    private static final int MAX_HEAD_BYTES = Segment.BLOCK_BYTES;

    private final Segment segment;
    private final BlockInput in;
    private final int rank;
    private byte[] head = new byte[64];
    private int headBytes;
    private long prefix;
    private long keyBytes;
    private long valueBytes;
    private long unreadBytes;

    /** Where keys are equal, the cursor with the lower rank comes first. */
    RecordCursor(Segment segment, int rank) throws IOException {
        this.segment = segment;
        this.rank = rank;
        in = new BlockInput(segment, 0);
    }

    public long keyBytes() {
        return keyBytes;
    }

    public long valueBytes() {
        return valueBytes;
    }

    /** Writes the key and then the value. Call it once for each record. */
    public void copyTo(OutputStream out) throws IOException {
        out.write(head, 0, headBytes);
        in.copyTo(out, unreadBytes);
        unreadBytes = 0;
    }

    /** Writes only the value, in place of {@link #copyTo}. */
    public void copyValueTo(OutputStream out) throws IOException {
        if (unreadBytes > valueBytes) {
            in.copyTo(OutputStream.nullOutputStream(), unreadBytes - valueBytes);
        }
        in.copyTo(out, valueBytes);
        unreadBytes = 0;
    }

    @Override
    public boolean advance() throws IOException {
        Preconditions.checkState(unreadBytes == 0, "The record was not copied");
        if (in.atEnd()) {
            return false;
        }
        keyBytes = in.readVarint();
        valueBytes = in.readVarint();
        headBytes = (int) Math.min(keyBytes, MAX_HEAD_BYTES);
        if (headBytes > head.length) {
            head = new byte[Math.min(2 * headBytes, MAX_HEAD_BYTES)];
        }
        in.readFully(head, headBytes);
        unreadBytes = keyBytes - headBytes + valueBytes;
        prefix = SortBuffer.leadingBytes(head, 0, headBytes, Long.BYTES);
        return true;
    }

    @Override
    public boolean isBefore(RecordCursor other) throws IOException {
        if (prefix != other.prefix) {
            return Long.compareUnsigned(prefix, other.prefix) < 0;
        }
        int order = Arrays.compareUnsigned(head, 0, headBytes, other.head, 0, other.headBytes);
        long tailBytes = Math.min(keyBytes, other.keyBytes) - headBytes;
        if (order == 0 && tailBytes > 0) {
            order = tail().compare(other.tail(), tailBytes);
        }
        if (order == 0) {
            order = Long.compare(keyBytes, other.keyBytes);
        }
        return order == 0 ? rank < other.rank : order < 0;
    }

    private BlockInput tail() throws IOException {
        return new BlockInput(segment, in.position());
    }
}
