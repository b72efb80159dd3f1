package io.varve.chunk.format;

import com.google.common.primitives.Longs;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.encryption.AesGcm;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Piece;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/**
 * Encrypts the blocks of one chunk, each with its writer's checksum. A stored block carries all that its decryption needs
 * but the key, so damage elsewhere in the file never costs it.
 *
 * <p>A block's nonce is 96 bits that are drawn at random for each write, XORed with its offset. The offsets keep the blocks of one
 * write apart. No counter is kept, so a crash, a failed write or a second copy cannot bring a nonce back.
 */
public final class BlockCipher {
    /** The random bits, the checksum and the tag. */
    static final int OVERHEAD_BYTES = AesGcm.NONCE_BYTES + Integer.BYTES + AesGcm.TAG_BYTES;

    private static final int BLOCK = Checksums.BLOCK_BYTES;

    private final ChunkKeys keys;
    private final long key;
    private final long chunk;
    private volatile @Nullable AesGcm derived;

    BlockCipher(ChunkKeys keys, long key, long chunk) {
        this.keys = keys;
        this.key = key;
        this.chunk = chunk;
    }

    /** Holds the buffers of one write or one read. */
    Pass begin() throws FsException {
        AesGcm cipher = derived;
        if (cipher == null) {
            cipher = Keys.cipher(keys.require(key), Longs.toByteArray(chunk));
            derived = cipher;
        }
        return new Pass(cipher);
    }

    final class Pass {
        private final AesGcm cipher;
        private final byte[] plain = new byte[BLOCK + Integer.BYTES];
        private final byte[] stored = new byte[BLOCK + OVERHEAD_BYTES];
        private final byte[] nonce = new byte[AesGcm.NONCE_BYTES];
        private byte @Nullable [] random;

        private Pass(AesGcm cipher) {
            this.cipher = cipher;
        }

        /** No two frames of a pass may overlap. */
        void encrypt(long offset, NewFrame frame, ByteBuf target) {
            if (random == null) {
                random = keys.newNonce();
            }
            System.arraycopy(random, 0, stored, 0, random.length);
            Iterator<ByteBuffer> parts = frame.data().iterator();
            ByteBuffer part = parts.next().duplicate();
            for (int done = 0; done < frame.length(); done += BLOCK) {
                int length = Math.min(BLOCK, frame.length() - done);
                for (int filled = 0; filled < length; ) {
                    part = part.hasRemaining() ? part : parts.next().duplicate();
                    int step = Math.min(length - filled, part.remaining());
                    part.get(plain, filled, step);
                    filled += step;
                }
                ByteBuffer.wrap(plain).putInt(length, frame.checksums().get(done / BLOCK));
                cipher.encrypt(nonceAt(offset + done), plain, 0, length + Integer.BYTES, stored, AesGcm.NONCE_BYTES);
                target.writeBytes(stored, 0, length + OVERHEAD_BYTES);
            }
        }

        /** A damaged block comes out as zeros with a checksum that fails, so readers treat it as a damaged plain one. */
        Piece decrypt(Frame.Blocks blocks, ByteBuf source, int index, ByteBuf target) {
            Piece.Builder piece = Piece.newBuilder().setOffset(blocks.offset()).setLength(blocks.length());
            for (int done = 0; done < blocks.length(); done += BLOCK) {
                int length = Math.min(BLOCK, blocks.length() - done);
                source.getBytes(index + done / BLOCK * stored.length, stored, 0, length + OVERHEAD_BYTES);
                int encrypted = length + OVERHEAD_BYTES - AesGcm.NONCE_BYTES;
                if (cipher.decrypt(nonceAt(blocks.offset() + done), stored, AesGcm.NONCE_BYTES, encrypted, plain, 0)) {
                    piece.addChecksums(ByteBuffer.wrap(plain).getInt(length));
                } else {
                    Arrays.fill(plain, (byte) 0);
                    piece.addChecksums(~Checksums.of(Unpooled.wrappedBuffer(plain), 0, length)
                            .get(0));
                }
                target.writeBytes(plain, 0, length);
            }
            return piece.build();
        }

        private byte[] nonceAt(long offset) {
            System.arraycopy(stored, 0, nonce, 0, nonce.length);
            ByteBuffer bits = ByteBuffer.wrap(nonce);
            bits.putLong(0, bits.getLong(0) ^ offset);
            return nonce;
        }
    }
}
