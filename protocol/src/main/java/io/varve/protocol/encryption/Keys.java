package io.varve.protocol.encryption;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import io.varve.protocol.wire.EncryptionKey;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.UUID;
import java.util.random.RandomGenerator;

/** The hierarchy of keys: from the cluster's key one for each purpose, and from that one for each file or record. */
public final class Keys {
    /** The id that stands for no key. */
    public static final long PLAIN = 0;

    private Keys() {}

    /** The labels are part of the stored formats. */
    public enum Purpose {
        CHUNKS("chunks"),
        LOG("log"),
        CHECKPOINTS("checkpoints"),
        AUDIT("audit");

        private final String label;

        Purpose(String label) {
            this.label = label;
        }
    }

    public static EncryptionKey generate(UUID cluster, int number, RandomGenerator secureRandom) {
        ByteString secret = ByteString.copyFrom(randomBytes(AesGcm.KEY_BYTES, secureRandom));
        return EncryptionKey.newBuilder()
                .setId(idOf(cluster, number, secret))
                .setNumber(number)
                .setSecret(secret)
                .build();
    }

    /** Whether a cluster's key is as it was generated. Since its id is a fingerprint, a wrong key never decrypts. */
    public static boolean isGenuine(EncryptionKey key, UUID cluster) {
        return key.getSecret().size() == AesGcm.KEY_BYTES
                && key.getId() == idOf(cluster, key.getNumber(), key.getSecret());
    }

    /** The result keeps the id and number of the cluster's key. */
    public static EncryptionKey derive(EncryptionKey clusterKey, Purpose purpose) {
        return clusterKey.toBuilder()
                .setSecret(hmac(clusterKey.getSecret(), purpose.label.getBytes(StandardCharsets.UTF_8)))
                .build();
    }

    /** The cipher of the one file or record that the context names. */
    public static AesGcm cipher(EncryptionKey purposeKey, byte[] context) {
        return new AesGcm(hmac(purposeKey.getSecret(), context));
    }

    public static byte[] randomBytes(int count, RandomGenerator secureRandom) {
        byte[] bytes = new byte[count];
        secureRandom.nextBytes(bytes);
        return bytes;
    }

    public static String spell(long id) {
        return HexFormat.of().toHexDigits(id);
    }

    private static long idOf(UUID cluster, int number, ByteString secret) {
        byte[] label = ("id " + cluster + " " + number).getBytes(StandardCharsets.UTF_8);
        return hmac(secret, label).asReadOnlyByteBuffer().getLong() | 1;
    }

    private static ByteString hmac(ByteString key, byte[] message) {
        return ByteString.copyFrom(
                Hashing.hmacSha256(key.toByteArray()).hashBytes(message).asBytes());
    }
}
