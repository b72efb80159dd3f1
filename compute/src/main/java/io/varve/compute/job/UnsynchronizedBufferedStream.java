package io.varve.compute.job;

import java.io.IOException;
import java.io.OutputStream;

/**
 * An unsynchronised BufferedOutputStream, for one thread that writes a few bytes at a time. The JDK's takes a lock for
 * each write.
 */
public final class UnsynchronizedBufferedStream extends OutputStream {
    private static final int BUFFER_BYTES = 64 << 10;

    private final OutputStream out;
    private final byte[] buffer = new byte[BUFFER_BYTES];
    private int filled;

    public UnsynchronizedBufferedStream(OutputStream out) {
        this.out = out;
    }

    @Override
    public void write(int value) throws IOException {
        if (filled == buffer.length) {
            flush();
        }
        buffer[filled++] = (byte) value;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        if (length > buffer.length - filled) {
            flush();
        }
        if (length >= buffer.length) {
            out.write(bytes, offset, length);
        } else {
            System.arraycopy(bytes, offset, buffer, filled, length);
            filled += length;
        }
    }

    /** Writes out the buffer, but does not flush the underlying stream. */
    @Override
    public void flush() throws IOException {
        if (filled > 0) {
            out.write(buffer, 0, filled);
            filled = 0;
        }
    }

    @Override
    public void close() throws IOException {
        flush();
        out.close();
    }
}
