package io.varve.protocol.identity;

import com.google.common.base.CharMatcher;
import com.google.common.hash.Hashing;
import com.google.common.io.BaseEncoding;
import com.google.protobuf.ByteString;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.security.SecureRandom;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.Locale;

/**
 * Authenticates both sides of a join: the CA's fingerprint identifies the cluster, and the secret admits the new host.
 */
public record JoinToken(boolean forUser, ByteString fingerprint, ByteString secret) {
    public static final Duration DEFAULT_LIFE = Duration.ofMinutes(30);

    private static final int PART_BYTES = 15;
    private static final int LETTERS = 48;
    private static final BaseEncoding SPELLING = BaseEncoding.base32().lowerCase();

    public static JoinToken random(boolean forUser, X509Certificate authority) {
        byte[] secret = new byte[PART_BYTES];
        new SecureRandom().nextBytes(secret);
        return new JoinToken(forUser, fingerprint(authority), ByteString.copyFrom(secret));
    }

    public static boolean looksLikeOne(String typed) {
        return tidy(typed).matches("(host|user)-[a-z2-7]{" + LETTERS + "}");
    }

    public static JoinToken parse(String typed) throws FsException {
        String text = tidy(typed);
        if (!looksLikeOne(text)) {
            throw FsException.of(
                    Code.EINVAL,
                    "That is not a join token, which is 'host-' or 'user-' and %d letters and digits; copy it again.",
                    LETTERS);
        }
        ByteString bytes = ByteString.copyFrom(SPELLING.decode(text.substring(text.length() - LETTERS)));
        return new JoinToken(text.startsWith("user-"), bytes.substring(0, PART_BYTES), bytes.substring(PART_BYTES));
    }

    /** What the cluster keeps in place of a secret. */
    public static ByteString digest(ByteString secret) {
        return ByteString.copyFrom(
                Hashing.sha256().hashBytes(secret.toByteArray()).asBytes());
    }

    public boolean isFor(X509Certificate authority) {
        return fingerprint.equals(fingerprint(authority));
    }

    @Override
    public String toString() {
        return (forUser ? "user-" : "host-")
                + SPELLING.encode(fingerprint.concat(secret).toByteArray());
    }

    private static String tidy(String typed) {
        return CharMatcher.whitespace().removeFrom(typed).toLowerCase(Locale.ROOT);
    }

    private static ByteString fingerprint(X509Certificate authority) {
        return digest(Certificates.bytes(authority)).substring(0, PART_BYTES);
    }
}
