package io.varve.meta.trust;

import com.google.common.net.HostAndPort;
import com.google.protobuf.ByteString;
import io.varve.meta.state.TrustTable;
import io.varve.meta.stored.Trust;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.identity.CertificateAuthority.Terms;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.HostRole;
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
    public static Trust trust(Config config, List<Invitation> invitations, TrustTable table) throws IOException {
        Trust.Builder trust =
                Trust.newBuilder().setAuthority(authorityOnDisk(config)).addAllInvitations(invitations);
        if (Files.exists(config.credential())) {
            trust.addIdentities(identityOf(Credential.read(config.credential()).certificate(), table)
                    .setAddress(
                            HostAndPort.fromString(config.get(Setting.LISTEN)).getHost()));
        }
        return trust.build();
    }

    /**
     * Issues this server a new certificate if its own is not valid now. Otherwise, meta servers that were all off
     * until their certificates expired could elect no leader. It also replaces one that was issued while the clock was
     * wrong.
     */
    public static void renewIfInvalid(TlsIdentity own, TrustTable trust) throws IOException {
        X509Certificate certificate = own.certificate();
        if (!Certificates.isValid(certificate, Instant.now())
                && !trust.authority().isEmpty()
                && !trust.revoked().contains(Certificates.identity(certificate))) {
            own.renew(CertificateAuthority.parse(trust.authority())
                    .sign(
                            Terms.of(
                                    certificate,
                                    Certificates.isEverRenewed(certificate)
                                            ? STOPGAP_LIFE
                                            : CertificateAuthority.LIFETIME),
                            certificate.getPublicKey()));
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

    static Identity.Builder identityOf(X509Certificate certificate, TrustTable table) {
        String subject = Subjects.of(certificate);
        Identity.Builder identity = Identity.newBuilder();
        if (table.hasRoles()) {
            identity.setKeyDigest(Certificates.keyDigest(certificate));
            Certificates.roles(certificate).ifPresent(roles -> identity.setRoles(HostRole.mask(roles)));
        }
        return identity.setId(Certificates.identity(certificate))
                .setName(Subjects.hostName(subject).orElse(subject))
                .setSubject(subject)
                .setAddress(Certificates.hosts(certificate).stream().findFirst().orElse(""))
                .setExpiresMillis(Certificates.expiry(certificate).toEpochMilli());
    }
}
