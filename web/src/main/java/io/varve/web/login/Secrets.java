package io.varve.web.login;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import java.net.InetSocketAddress;
import java.net.URI;
import java.security.SecureRandom;
import java.util.Base64;

/**
 * Generates and encodes secrets. The encoding is that of a Hadoop delegation token (identifier, password, kind and
 * service, each with a length prefix), so that the same string works for curl and for Hadoop's client.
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

    /** Encodes a secret without the kind and service, which only Hadoop needs. */
    public static String encode(ByteString secret) {
        return base64(LENGTHS.concat(secret));
    }

    /** Hadoop picks the token whose kind fits the scheme and whose service is the server's IP address and port. */
    public static String encodeForHadoop(ByteString secret, URI server) {
        InetSocketAddress address = new InetSocketAddress(server.getHost(), server.getPort());
        String host =
                address.isUnresolved() ? server.getHost() : address.getAddress().getHostAddress();
        String kind = (server.getScheme().equals("https") ? "SWEBHDFS" : "WEBHDFS") + " delegation";
        return base64(LENGTHS.concat(secret).concat(counted(kind)).concat(counted(host + ":" + server.getPort())));
    }

    /** Decodes a secret. Returns empty if the text is not one. */
    public static ByteString decode(String text) {
        try {
            ByteString token = ByteString.copyFrom(Base64.getUrlDecoder().decode(text.strip()));
            return token.startsWith(LENGTHS) && token.size() >= LENGTHS.size() + BYTES
                    ? token.substring(LENGTHS.size(), LENGTHS.size() + BYTES)
                    : ByteString.EMPTY;
        } catch (IllegalArgumentException e) {
            return ByteString.EMPTY;
        }
    }

    /** Only hashes are stored and compared, so that neither the disk nor a lookup's timing reveals a secret. */
    public static String hash(ByteString secret) {
        return Hashing.sha256().hashBytes(secret.toByteArray()).toString();
    }

    /** Adds a length prefix in Hadoop's VInt format, which takes a second byte from 128 up. */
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
