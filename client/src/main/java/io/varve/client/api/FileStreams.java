package io.varve.client.api;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** Java's streams over an open file. Closing the stream closes the file. */
public final class FileStreams {
    private static final int BUFFER_BYTES = 256 << 10;

    private FileStreams() {}

    /** Buffered. */
    public static InputStream reading(VarveFile file, long offset) {
        return new BufferedInputStream(new Reading(file, offset), BUFFER_BYTES);
    }

    /** Buffered; the bytes are durable when close returns. */
    public static OutputStream writing(VarveFile file, long offset) {
        return new BufferedOutputStream(new Writing(file, offset), BUFFER_BYTES);
    }

    private static final class Reading extends InputStream {
        private final VarveFile file;
        private long position;

        Reading(VarveFile file, long position) {
            this.file = file;
            this.position = position;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            int count = file.read(position, ByteBuffer.wrap(bytes, offset, length), VarveFile.STREAM_LAG);
            position += count;
            return count == 0 && length > 0 ? -1 : count;
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }

    private static final class Writing extends OutputStream {
        private final VarveFile file;
        private long position;

        Writing(VarveFile file, long position) {
            this.file = file;
            this.position = position;
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            file.write(position, ByteBuffer.wrap(bytes, offset, length));
            position += length;
        }

        @Override
        public void close() throws IOException {
            file.close();
        }
    }
}
