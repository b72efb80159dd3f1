package io.varve.web.login;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import java.net.InetSocketAddress;
import java.net.URI;
import java.security.SecureRandom;
import java.util.Base64;

/**
 * Random secrets, and how they are spelt. The spelling is that of a Hadoop delegation token (an identifier, a password, a
 * kind and a service, each after its length), so that one string serves curl and Hadoop's client alike.
 */
public final class Secrets {
    private static final int BYTES = 32;
    private static final ByteString LENGTHS = ByteString.copyFrom(new byte[] {0, BYTES});
    private static final SecureRandom RANDOM = new SecureRandom();

    private Secrets() {}

    public static ByteString fresh() {
        byte[] secret = new byte[BYTES];
        RANDOM.nextBytes(secret);
        return ByteString.copyFrom(secret);
    }

    /** Without the parts that only Hadoop needs. */
    public static String spell(ByteString secret) {
        return base64(LENGTHS.concat(secret));
    }

    /** Hadoop picks the token whose kind fits the scheme and whose service is the server's IP address and port. */
    public static String spellForHadoop(ByteString secret, URI server) {
        InetSocketAddress address = new InetSocketAddress(server.getHost(), server.getPort());
        String host =
                address.isUnresolved() ? server.getHost() : address.getAddress().getHostAddress();
        String kind = (server.getScheme().equals("https") ? "SWEBHDFS" : "WEBHDFS") + " delegation";
        return base64(LENGTHS.concat(secret).concat(counted(kind)).concat(counted(host + ":" + server.getPort())));
    }

    /** Empty if the text spells none. */
    public static ByteString read(String text) {
        try {
            ByteString token = ByteString.copyFrom(Base64.getUrlDecoder().decode(text.strip()));
            return token.startsWith(LENGTHS) && token.size() >= LENGTHS.size() + BYTES
                    ? token.substring(LENGTHS.size(), LENGTHS.size() + BYTES)
                    : ByteString.EMPTY;
        } catch (IllegalArgumentException e) {
            return ByteString.EMPTY;
        }
    }

    /** What is kept in place of a secret, so that neither the disk nor the time of a look-up gives one away. */
    public static String hash(ByteString secret) {
        return Hashing.sha256().hashBytes(secret.toByteArray()).toString();
    }

    /** Hadoop's lengths take a second byte from 128 on. */
    private static ByteString counted(String text) {
        ByteString bytes = ByteString.copyFromUtf8(text);
        byte length = (byte) bytes.size();
        return ByteString.copyFrom(length >= 0 ? new byte[] {length} : new byte[] {(byte) 0x8f, length})
                .concat(bytes);
    }

    private static String base64(ByteString bytes) {
        return Base64.getUrlEncoder().withoutPadding().encodeToString(bytes.toByteArray());
    }
}
