package io.varve.protocol.identity;

import com.google.common.hash.Hashing;
import java.nio.charset.StandardCharsets;
import java.security.cert.X509Certificate;
import org.ietf.jgss.ChannelBinding;
import org.ietf.jgss.GSSException;
import org.ietf.jgss.GSSManager;
import org.ietf.jgss.Oid;

/** What both ends of Kerberos need of the JDK's GSS-API. */
public final class Gss {
    static final Oid KERBEROS = oid("1.2.840.113554.1.2.2");
    static final Oid PRINCIPAL_NAME = oid("1.2.840.113554.1.2.2.1");
    static final Oid SPNEGO = oid("1.3.6.1.5.5.2");

    private Gss() {}

    /** Ties a ticket to one request between these two keys, so that whoever is shown it cannot use it elsewhere. */
    public static ChannelBinding binding(X509Certificate server, X509Certificate guest, String onBehalfOf) {
        return new ChannelBinding(Hashing.sha256()
                .newHasher()
                .putBytes(server.getPublicKey().getEncoded())
                .putBytes(guest.getPublicKey().getEncoded())
                .putString(onBehalfOf, StandardCharsets.UTF_8)
                .hash()
                .asBytes());
    }

    /** Must come before any other use of Kerberos. The JDK does not read the variable that kinit does. */
    public static void followEnvironment() {
        String files = System.getenv("KRB5_CONFIG");
        if (files != null && !files.isEmpty()) {
            System.getProperties().putIfAbsent("java.security.krb5.conf", files.replaceFirst(":.*", ""));
        }
    }

    static GSSManager manager() {
        followEnvironment();
        return GSSManager.getInstance();
    }

    static String reason(Exception failure) {
        return failure instanceof GSSException gss && gss.getMinorString() != null
                ? gss.getMinorString()
                : String.valueOf(failure.getMessage());
    }

    private static Oid oid(String digits) {
        try {
            return new Oid(digits);
        } catch (GSSException e) {
            throw new IllegalArgumentException(digits, e);
        }
    }
}
