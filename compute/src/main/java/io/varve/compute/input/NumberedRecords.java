package io.varve.compute.input;

import com.google.protobuf.ByteString;
import io.varve.compute.wire.Split;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** Prefixes each record with its byte offset in the file and a separator, as NLineInputFormat does. */
public final class NumberedRecords extends OutputStream {
    private final OutputStream out;
    private final ByteString separator;
    private final RecordScanner scanner;
    private long position;
    private boolean inRecord;

    /** The split must start at the beginning of a record. */
    public NumberedRecords(OutputStream out, Split split, ByteString separator) {
        this.out = out;
        this.separator = separator;
        position = split.getOffset();
        scanner = position == 0
                ? RecordScanner.atFileStart(split.getSeparators())
                : RecordScanner.inState(split.getSeparators(), RecordScanner.RECORD_START);
    }

    @Override
    public void write(int value) throws IOException {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        for (int at = offset, to = offset + length; at < to; ) {
            if (!inRecord) {
                out.write(Long.toString(position).getBytes(StandardCharsets.US_ASCII));
                separator.writeTo(out);
            }
            int recordEnd = scanner.passRecord(bytes, at, to);
            inRecord = recordEnd < 0;
            int count = (inRecord ? to : recordEnd) - at;
            out.write(bytes, at, count);
            position += count;
            at += count;
        }
    }
}
