package io.varve.protocol.identity;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import javax.net.ssl.KeyManager;
import javax.net.ssl.TrustManager;

/** This process's credential, and whom it trusts. Both follow renewals and revocations. */
public final class TlsIdentity {
    private final CurrentKeys keys;
    private final Trusting.Rule member;

    private TlsIdentity(CurrentKeys keys, Trusting.Rule member) {
        this.keys = keys;
        this.member = member;
    }

    public static TlsIdentity load(Config config) throws FsException {
        Path credential = config.credential();
        Path caFile = config.caCertificate();
        try {
            return under(config, new CurrentKeys(credential, TrustedAuthorities.of(config)));
        } catch (AccessDeniedException e) {
            throw FsException.of(
                    Code.EACCES,
                    "Cannot load the credential %s: you may not read %s, and no local daemon gives you a pass. Ask for a token from 'varve admin invite --user'.",
                    credential,
                    e.getFile());
        } catch (IOException e) {
            throw FsException.of(
                    Code.EACCES, "Cannot load the credential %s and the CA %s: %s.", credential, caFile, e);
        }
    }

    /** Uses a credential that is held only in memory. */
    public static TlsIdentity holding(Config config, Credential held) throws IOException {
        return under(config, new CurrentKeys(held));
    }

    /** For a host that is joining, and knows only what its token says about the cluster. */
    public static TlsIdentity asGuest(JoinToken token) throws FsException {
        Credential own = GuestCredential.create();
        return new TlsIdentity(new CurrentKeys(own), chain -> {
            if (chain.length != 2 || !token.isFor(chain[1])) {
                throw new CertificateException("The certificate is not from the token's CA.");
            }
            requireIssued(chain[0], chain[1]);
        });
    }

    /** Accepts any server, so the caller must have it prove in another way that it holds the key that it has shown. */
    public static TlsIdentity asStranger(Credential guest) {
        return new TlsIdentity(new CurrentKeys(guest), chain -> {});
    }

    /** Requires that the CA has signed the certificate, and that it is valid now. The CA signs no other CA. */
    public static void requireIssued(X509Certificate certificate, X509Certificate authority)
            throws CertificateException {
        try {
            certificate.verify(authority.getPublicKey());
        } catch (GeneralSecurityException e) {
            throw new CertificateException("The certificate is not from this cluster's CA.");
        }
        certificate.checkValidity();
    }

    public KeyManager keys() {
        return keys;
    }

    public X509Certificate certificate() {
        return keys.current().certificate();
    }

    public void hold(Credential next) {
        keys.hold(next);
    }

    /** Takes a new certificate for the same key, and saves it. */
    public void renew(X509Certificate certificate) throws IOException {
        keys.renew(certificate);
    }

    /** Accepts any of the cluster's identities. */
    public TrustManager trustMembers() {
        return new Trusting(member);
    }

    /**
     * Also accepts joining hosts. A server that uses this must restrict {@linkplain Subjects#isGuest guests} itself.
     */
    public TrustManager trustMembersAndGuests() {
        return new Trusting(chain -> {
            if (!Subjects.of(chain[0]).equals(Subjects.GUEST)) {
                member.check(chain);
            }
        });
    }

    /** Accepts nodes only, so that a user's certificate can neither pose as a server nor speak Raft. */
    public TrustManager trustNodes() {
        return new Trusting(chain -> {
            member.check(chain);
            if (!Subjects.identify(chain[0]).node()) {
                throw new CertificateException("The certificate is a user's, where a node's is needed.");
            }
        });
    }

    private static TlsIdentity under(Config config, CurrentKeys keys) throws IOException {
        TrustedAuthorities authorities = TrustedAuthorities.of(config);
        // So that a file which cannot be read is reported now, and by its name.
        authorities.all();
        Revocations revocations = Revocations.of(config.get(Setting.CLUSTER_ID));
        revocations.keepIn(config.credential().resolveSibling(""));
        return new TlsIdentity(keys, chain -> {
            authorities.requireIssued(chain[0]);
            revocations.refuseIfRevoked(Certificates.identity(chain[0]));
        });
    }
}
