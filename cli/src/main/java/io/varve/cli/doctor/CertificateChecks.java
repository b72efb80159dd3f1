package io.varve.cli.doctor;

import io.varve.cli.common.Messages;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.TrustedAuthorities;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.security.GeneralSecurityException;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;

/** The cluster's CA, this machine's credential, and certificates that an admin has put in place for HTTPS. */
record CertificateChecks(Config config) implements Findings.Check {
    private static final String JOIN_AGAIN =
            "get a token with 'varve admin invite' on a node, and run 'varve join' with it here.";
    private static final Duration NOTICE = Duration.ofDays(30);

    @Override
    public void run(Findings findings) throws IOException {
        X509Certificate authority;
        try {
            authority = TrustedAuthorities.of(config).newest();
        } catch (IOException e) {
            findings.fault(
                    "The CA's certificate cannot be read: " + Messages.of(e),
                    "copy ca.pem from another machine of the cluster to %s.".formatted(config.caCertificate()));
            return;
        }
        checkDates(findings, "The CA's certificate", authority, NOTICE, "run 'varve admin rotate-keys'.");
        checkCredential(findings);
        for (String name : config.sectionNames()) {
            String file = config.section(name).get(Setting.HTTP_CERTIFICATE);
            if (!file.isEmpty() && Files.isReadable(config.resolve(file))) {
                checkDates(
                        findings,
                        "The HTTPS certificate of " + name,
                        Certificates.read(config.resolve(file)),
                        NOTICE,
                        "put a new one in %s; no restart is needed.".formatted(config.resolve(file)));
            }
        }
    }

    private void checkCredential(Findings findings) throws IOException {
        Path file = config.credential();
        if (Files.notExists(file)) {
            findings.fault("The credential %s is missing.".formatted(file), JOIN_AGAIN);
            return;
        } else if (!Files.isReadable(file)) {
            findings.ok("The credential is closed to you, as it should be; run this as root to check it.");
            return;
        }
        if (Files.getPosixFilePermissions(file).contains(PosixFilePermission.OTHERS_READ)) {
            findings.fault(
                    "Anyone on this machine may read the credential %s.".formatted(file),
                    "run 'chmod 600' on it; if it may have been copied, 'varve admin revoke' it and join again.");
        }
        X509Certificate own;
        try {
            own = Credential.read(file).certificate();
            own.verify(TrustedAuthorities.of(config).issuerOf(own).getPublicKey());
        } catch (IOException | GeneralSecurityException e) {
            findings.fault("The credential %s is damaged, or is from another cluster.".formatted(file), JOIN_AGAIN);
            return;
        }
        // A certificate is renewed after a third of its life, so with only a quarter left, renewal must be failing.
        Duration overdue = Certificates.life(own).dividedBy(4);
        checkDates(
                findings,
                "The credential " + file,
                own,
                overdue,
                "while it lasts, any contact with the leader renews it if the file can be written; after that, "
                        + JOIN_AGAIN);
    }

    private static void checkDates(
            Findings findings, String what, X509Certificate certificate, Duration notice, String remedy) {
        Instant now = Instant.now();
        Instant expiry = Certificates.expiry(certificate);
        if (now.isBefore(certificate.getNotBefore().toInstant())) {
            findings.fault(
                    "%s is not valid until %s."
                            .formatted(what, certificate.getNotBefore().toInstant()),
                    "set this machine's clock.");
        } else if (now.isAfter(expiry)) {
            findings.fault("%s expired at %s.".formatted(what, expiry), remedy);
        } else if (now.plus(notice).isAfter(expiry)) {
            findings.warn("%s expires at %s.".formatted(what, expiry), remedy);
        } else {
            findings.ok("%s is good until %s.".formatted(what, LocalDate.ofInstant(expiry, ZoneOffset.UTC)));
        }
    }
}
