package io.varve.protocol.identity;

import com.google.common.base.Splitter;
import io.varve.protocol.wire.Caller;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Encodes an identity in a certificate's subject: {@code node:NAME}, or {@code user:UID:GID} and any further groups.
 */
public final class Subjects {
    /** The subject of a host that is joining, and has only a self-signed certificate. */
    static final String GUEST = "guest";

    private static final int NOBODY = 65534;

    private Subjects() {}

    /** The common name. */
    public static String of(X509Certificate certificate) {
        return certificate.getSubjectX500Principal().getName().replaceFirst("^CN=", "");
    }

    public static boolean isGuest(Peer peer) {
        X509Certificate certificate = peer.certificate();
        return certificate != null && of(certificate).equals(GUEST);
    }

    public static String ofNode(String name) {
        return "node:" + name;
    }

    public static String ofUser(Caller user) {
        return "user:" + Integer.toUnsignedString(user.getUid()) + ":" + Integer.toUnsignedString(user.getGid())
                + user.getGroupsList().stream()
                        .map(group -> ":" + Integer.toUnsignedString(group))
                        .collect(Collectors.joining());
    }

    public static Peer identify(X509Certificate certificate) throws CertificateException {
        String subject = certificate.getSubjectX500Principal().getName();
        if (subject.startsWith("CN=node:")) {
            return new Peer(true, Caller.getDefaultInstance(), certificate);
        }
        if (of(certificate).equals(GUEST)) {
            return new Peer(
                    false, Caller.newBuilder().setUid(NOBODY).setGid(NOBODY).build(), certificate);
        }
        if (!subject.matches("CN=user(:[0-9]{1,10}){2,}+")) {
            throw new CertificateException("The certificate " + subject + " names neither a node nor a user.");
        }
        List<Integer> ids = Splitter.on(':')
                .splitToStream(subject)
                .skip(1)
                .map(Integer::parseUnsignedInt)
                .toList();
        return new Peer(
                false,
                Caller.newBuilder()
                        .setUid(ids.get(0))
                        .setGid(ids.get(1))
                        .addAllGroups(ids.subList(2, ids.size()))
                        .build(),
                certificate);
    }
}
