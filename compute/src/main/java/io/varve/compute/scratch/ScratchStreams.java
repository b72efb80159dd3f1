package io.varve.compute.scratch;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** A scratch file as streams. Closing one leaves the file open. */
public final class ScratchStreams {
    private ScratchStreams() {}

    public static OutputStream appendingTo(ScratchFile file) {
        return new OutputStream() {
            @Override
            public void write(int value) throws IOException {
                write(new byte[] {(byte) value}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                file.append(bytes, offset, length);
            }
        };
    }

    public static InputStream reading(ScratchFile file) throws IOException {
        long size = file.size();
        return new InputStream() {
            private long position;

            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                int count = (int) Math.min(length, size - position);
                file.read(position, ByteBuffer.wrap(bytes, offset, count));
                position += count;
                return count == 0 && length > 0 ? -1 : count;
            }
        };
    }
}
