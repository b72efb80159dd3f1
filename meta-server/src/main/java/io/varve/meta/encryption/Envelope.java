package io.varve.meta.encryption;

import com.google.protobuf.ByteString;
import io.varve.protocol.encryption.AesGcm;
import io.varve.protocol.encryption.Keys;
import io.varve.protocol.wire.EncryptionKey;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * One encrypted record: the key's id, 24 random bytes, the ciphertext and its tag. The record's own key is derived from the
 * random bytes and encrypts nothing else, so no count has to survive a crash or a change of leader.
 */
public final class Envelope {
    static final int SALT_BYTES = 24;
    private static final int HEAD_BYTES = Long.BYTES + SALT_BYTES;

    private Envelope() {}

    public static byte[] encrypt(EncryptionKey key, Keys.Purpose purpose, byte[] plain, RandomGenerator secureRandom) {
        byte[] salt = Keys.randomBytes(SALT_BYTES, secureRandom);
        byte[] envelope = new byte[HEAD_BYTES + plain.length + AesGcm.TAG_BYTES];
        ByteBuffer.wrap(envelope).putLong(key.getId()).put(salt);
        Keys.cipher(Keys.derive(key, purpose), salt)
                .encrypt(AesGcm.nonce(0), plain, 0, plain.length, envelope, HEAD_BYTES);
        return envelope;
    }

    /** {@link Keys#PLAIN} if it is too short to be an envelope. */
    public static long keyOf(ByteString envelope) {
        return envelope.size() < HEAD_BYTES + AesGcm.TAG_BYTES
                ? Keys.PLAIN
                : envelope.asReadOnlyByteBuffer().getLong();
    }

    /** Null if it is damaged. The key is the one that {@link #keyOf} names. */
    public static byte @Nullable [] decrypt(EncryptionKey key, Keys.Purpose purpose, byte[] envelope) {
        byte[] plain = new byte[envelope.length - HEAD_BYTES - AesGcm.TAG_BYTES];
        return Keys.cipher(Keys.derive(key, purpose), Arrays.copyOfRange(envelope, Long.BYTES, HEAD_BYTES))
                        .decrypt(AesGcm.nonce(0), envelope, HEAD_BYTES, envelope.length - HEAD_BYTES, plain, 0)
                ? plain
                : null;
    }
}
