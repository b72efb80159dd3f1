package io.varve.compute.codec;

import io.airlift.compress.Compressor;
import io.airlift.compress.Decompressor;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/**
 * Hadoop's block format for LZ4 and Snappy. A block is its uncompressed length, then compressed pieces that are each
 * preceded by their length. There is no checksum or end marker, so a file truncated exactly between two blocks looks
 * complete.
 */
final class HadoopBlocks {
    /** Hadoop's reader has a 256 KiB buffer, which must also hold a piece that compression made larger. */
    private static final int WRITTEN_BYTES = 128 << 10;

    private static final int MAX_PIECE_BYTES = 16 << 20;

    private HadoopBlocks() {}

    static final class Reader extends InputStream {
        private final DataInputStream in;
        private final Decompressor decompressor;
        private byte[] packed = new byte[0];
        private byte[] plain = new byte[0];
        private int at;
        private int end;
        private int leftInBlock;

        /** The stream must support marks. */
        Reader(InputStream in, Decompressor decompressor) {
            this.in = new DataInputStream(in);
            this.decompressor = decompressor;
        }

        @Override
        public int read() throws IOException {
            return fill() ? Byte.toUnsignedInt(plain[at++]) : -1;
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            if (!fill()) {
                return -1;
            }
            int count = Math.min(length, end - at);
            System.arraycopy(plain, at, bytes, offset, count);
            at += count;
            return count;
        }

        private boolean fill() throws IOException {
            while (at == end) {
                if (leftInBlock != 0) {
                    readPiece();
                    continue;
                }
                in.mark(1);
                if (in.read() < 0) {
                    return false;
                }
                in.reset();
                leftInBlock = in.readInt();
            }
            return true;
        }

        private void readPiece() throws IOException {
            int length = in.readInt();
            if (leftInBlock < 0 || length <= 0 || length > MAX_PIECE_BYTES) {
                throw new IOException("It is neither in frames nor in Hadoop's blocks");
            }
            int room = Math.min(leftInBlock, MAX_PIECE_BYTES);
            packed = packed.length < length ? new byte[length] : packed;
            plain = plain.length < room ? new byte[room] : plain;
            in.readFully(packed, 0, length);
            at = 0;
            end = decompressor.decompress(packed, 0, length, plain, 0, room);
            leftInBlock -= end;
        }
    }

    static final class Writer extends OutputStream {
        private final DataOutputStream out;
        private final Compressor compressor;
        private final byte[] plain = new byte[WRITTEN_BYTES];
        private final byte[] packed;
        private int filled;

        Writer(OutputStream out, Compressor compressor) {
            this.out = new DataOutputStream(out);
            this.compressor = compressor;
            packed = new byte[compressor.maxCompressedLength(WRITTEN_BYTES)];
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            for (int done = 0; done < length; ) {
                if (filled == plain.length) {
                    endBlock();
                }
                int count = Math.min(length - done, plain.length - filled);
                System.arraycopy(bytes, offset + done, plain, filled, count);
                filled += count;
                done += count;
            }
        }

        @Override
        public void close() throws IOException {
            if (filled > 0 || out.size() == 0) {
                endBlock();
            }
            out.close();
        }

        private void endBlock() throws IOException {
            out.writeInt(filled);
            if (filled > 0) {
                int length = compressor.compress(plain, 0, filled, packed, 0, packed.length);
                out.writeInt(length);
                out.write(packed, 0, length);
            }
            filled = 0;
        }
    }
}
