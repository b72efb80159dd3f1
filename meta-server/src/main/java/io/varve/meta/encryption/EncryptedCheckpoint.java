package io.varve.meta.encryption;

import com.google.common.hash.Hashing;
import io.varve.protocol.encryption.AesGcm;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.EncryptionKey;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/**
 * The encryption around a checkpoint or backup: a magic number, the key's id, 24 random bytes, a CRC32C of those, and then
 * segments of 64 KiB with a tag each. The last is shorter, if need be empty, so that a file cannot be cut unnoticed. The file's
 * own key is derived from the random bytes, and a segment's nonce is its number.
 */
public final class EncryptedCheckpoint {
    /** "VARVEENC" */
    private static final long MAGIC = 0x56415256_45454E43L;

    private static final int SALT_AT = 2 * Long.BYTES;
    private static final int CHECKSUM_AT = SALT_AT + Envelope.SALT_BYTES;
    private static final int HEADER_BYTES = CHECKSUM_AT + Integer.BYTES;
    private static final int SEGMENT_BYTES = 64 << 10;

    private EncryptedCheckpoint() {}

    /** {@link Keys#PLAIN} unless it has a sound header. So damage to the id is never taken for a missing key. */
    public static long keyOf(Path file) throws IOException {
        try (InputStream in = Files.newInputStream(file)) {
            ByteBuffer header = ByteBuffer.wrap(in.readNBytes(HEADER_BYTES));
            return header.limit() == HEADER_BYTES
                            && header.getLong(0) == MAGIC
                            && header.getInt(CHECKSUM_AT) == checksum(header)
                    ? header.getLong(Long.BYTES)
                    : Keys.PLAIN;
        }
    }

    /** Closing the result writes the last segment, and leaves the given stream open. */
    public static OutputStream encrypting(OutputStream out, EncryptionKey key, RandomGenerator secureRandom)
            throws IOException {
        ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES)
                .putLong(MAGIC)
                .putLong(key.getId())
                .put(Keys.randomBytes(Envelope.SALT_BYTES, secureRandom));
        out.write(header.putInt(checksum(header)).array());
        return new Output(out, cipher(key, header.array()));
    }

    /** For a file that is under this key. No byte is handed out before its segment has been verified. */
    public static InputStream decrypting(InputStream in, EncryptionKey key, Supplier<FsException> damaged)
            throws IOException {
        return new Input(in, cipher(key, in.readNBytes(HEADER_BYTES)), damaged);
    }

    private static AesGcm cipher(EncryptionKey key, byte[] header) {
        return Keys.cipher(
                Keys.derive(key, Keys.Purpose.CHECKPOINTS), Arrays.copyOfRange(header, SALT_AT, CHECKSUM_AT));
    }

    private static int checksum(ByteBuffer header) {
        return Hashing.crc32c().hashBytes(header.slice(0, CHECKSUM_AT)).asInt();
    }

    private static final class Output extends OutputStream {
        private final OutputStream out;
        private final AesGcm cipher;
        private final ByteBuffer plain = ByteBuffer.allocate(SEGMENT_BYTES);
        private final byte[] stored = new byte[SEGMENT_BYTES + AesGcm.TAG_BYTES];
        private long segments;
        private boolean closed;

        Output(OutputStream out, AesGcm cipher) {
            this.out = out;
            this.cipher = cipher;
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            for (int done = 0; done < length; ) {
                int step = Math.min(length - done, plain.remaining());
                plain.put(bytes, offset + done, step);
                done += step;
                if (!plain.hasRemaining()) {
                    endSegment();
                }
            }
        }

        @Override
        public void close() throws IOException {
            if (!closed) {
                closed = true;
                endSegment();
            }
        }

        private void endSegment() throws IOException {
            int length = plain.position();
            plain.clear();
            cipher.encrypt(AesGcm.nonce(segments++), plain.array(), 0, length, stored, 0);
            out.write(stored, 0, length + AesGcm.TAG_BYTES);
        }
    }

    private static final class Input extends InputStream {
        private final InputStream in;
        private final AesGcm cipher;
        private final Supplier<FsException> damaged;
        private final ByteBuffer plain = ByteBuffer.allocate(SEGMENT_BYTES).position(SEGMENT_BYTES);
        private final byte[] stored = new byte[SEGMENT_BYTES + AesGcm.TAG_BYTES];
        private long segments;

        Input(InputStream in, AesGcm cipher, Supplier<FsException> damaged) {
            this.in = in;
            this.cipher = cipher;
            this.damaged = damaged;
        }

        @Override
        public int read() throws IOException {
            return fill() ? Byte.toUnsignedInt(plain.get()) : -1;
        }

        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
            if (!fill()) {
                return -1;
            }
            int step = Math.min(length, plain.remaining());
            plain.get(bytes, offset, step);
            return step;
        }

        @Override
        public void close() throws IOException {
            in.close();
        }

        private boolean fill() throws IOException {
            if (plain.position() == SEGMENT_BYTES) {
                int length = in.readNBytes(stored, 0, stored.length);
                if (!cipher.decrypt(AesGcm.nonce(segments++), stored, 0, length, plain.array(), 0)) {
                    throw damaged.get();
                }
                plain.clear().limit(length - AesGcm.TAG_BYTES);
            }
            return plain.hasRemaining();
        }
    }
}
