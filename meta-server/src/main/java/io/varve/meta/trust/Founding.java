package io.varve.meta.trust;

import com.google.common.net.HostAndPort;
import com.google.protobuf.ByteString;
import io.varve.meta.stored.Trust;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.wire.Identity;
import io.varve.protocol.wire.Invitation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.util.List;

/** What a meta server does about identities while there is no leader to ask. */
public final class Founding {
    /** Long enough to elect a leader, which then renews it in the usual way. */
    private static final Duration STOPGAP_LIFE = Duration.ofHours(1);

    private Founding() {}

    /** A new cluster's CA, its first host and its first invitations. */
    public static Trust trust(Config config, List<Invitation> invitations) throws IOException {
        Trust.Builder trust =
                Trust.newBuilder().setAuthority(authorityOnDisk(config)).addAllInvitations(invitations);
        if (Files.exists(config.credential())) {
            trust.addIdentities(identityOf(Credential.read(config.credential()).certificate())
                    .setAddress(
                            HostAndPort.fromString(config.get(Setting.LISTEN)).getHost()));
        }
        return trust.build();
    }

    /** Without this, meta servers that have all been off until their certificates expired could elect no leader. */
    public static void renewIfExpired(TlsIdentity own, ByteString authority) throws IOException {
        if (!authority.isEmpty() && Certificates.expiry(own.certificate()).isBefore(Instant.now())) {
            own.renew(CertificateAuthority.parse(authority).renew(own.certificate(), STOPGAP_LIFE));
        }
    }

    /** Empty if the CA's key does not lie beside its certificate. */
    static ByteString authorityOnDisk(Config config) throws FsException {
        Path file = config.caCertificate().resolveSibling(CertificateAuthority.KEY_FILE);
        try {
            return Files.exists(file) ? ByteString.copyFrom(Files.readAllBytes(file)) : ByteString.EMPTY;
        } catch (IOException e) {
            throw FsException.from(e);
        }
    }

    static Identity.Builder identityOf(X509Certificate certificate) {
        String subject = Subjects.of(certificate);
        return Identity.newBuilder()
                .setId(Certificates.identity(certificate))
                .setName(subject.replaceFirst("^node:", ""))
                .setSubject(subject)
                .setExpiresMillis(Certificates.expiry(certificate).toEpochMilli());
    }
}
