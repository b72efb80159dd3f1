package io.varve.protocol.identity;

import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.Principal;
import java.security.PrivateKey;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.time.Instant;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.X509ExtendedKeyManager;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Gives each TLS handshake the newest credential, even if another process renewed the file. */
final class CurrentKeys extends X509ExtendedKeyManager {
    private final @Nullable Path file;
    private final @Nullable TrustedAuthorities authorities;
    private @Nullable FileTime modified;
    private Credential current;
    /** Kept because a handshake asks for the key and the chain separately, and a renewal may come between the two. */
    private Credential previous;

    CurrentKeys(Path file, TrustedAuthorities authorities) throws IOException {
        this.file = file;
        this.authorities = authorities;
        modified = Files.getLastModifiedTime(file);
        current = Credential.read(file);
        previous = current;
    }

    CurrentKeys(Credential held) {
        authorities = null;
        file = null;
        current = held;
        previous = held;
    }

    synchronized Credential current() {
        try {
            FileTime now = file == null ? null : Files.getLastModifiedTime(file);
            if (file != null && now != null && !now.equals(modified)) {
                hold(Credential.read(file));
                modified = now;
            }
        } catch (IOException e) {
            LoggerFactory.getLogger(CurrentKeys.class).warn("Keeping the old credential; {}: {}", file, e.toString());
        }
        return current;
    }

    synchronized void hold(Credential next) {
        previous = current;
        current = next;
    }

    /** Switches to a renewed certificate. It is used from now on even if it cannot be saved. */
    void renew(X509Certificate certificate) throws IOException {
        Credential old = current();
        if (!Certificates.isValid(certificate, Instant.now())) {
            throw new IOException("The new certificate is not valid now, so this clock or the leader's is wrong.");
        }
        // Another process of the host may have got one from a newer CA meanwhile.
        if (certificate.getPublicKey().equals(old.certificate().getPublicKey())
                && Certificates.generation(certificate) >= Certificates.generation(old.certificate())) {
            Credential renewed = new Credential(old.key(), certificate);
            hold(renewed);
            if (file != null) {
                renewed.replace(file);
            }
        }
    }

    /** Includes the CA's certificate, for a joining host that knows only its fingerprint. */
    @Override
    public X509Certificate[] getCertificateChain(String alias) {
        X509Certificate own = named(alias).certificate();
        try {
            return authorities == null
                    ? new X509Certificate[] {own}
                    : new X509Certificate[] {own, authorities.issuerOf(own)};
        } catch (CertificateException fromAnotherAuthority) {
            return new X509Certificate[] {own};
        }
    }

    @Override
    public PrivateKey getPrivateKey(String alias) {
        return named(alias).key();
    }

    @Override
    public String chooseClientAlias(String[] types, Principal[] issuers, Socket socket) {
        return alias(current());
    }

    @Override
    public String chooseServerAlias(String type, Principal[] issuers, Socket socket) {
        return alias(current());
    }

    @Override
    public String chooseEngineClientAlias(String[] types, Principal[] issuers, SSLEngine engine) {
        return alias(current());
    }

    @Override
    public String chooseEngineServerAlias(String type, Principal[] issuers, SSLEngine engine) {
        return alias(current());
    }

    @Override
    public String[] getClientAliases(String type, Principal[] issuers) {
        return new String[] {alias(current())};
    }

    @Override
    public String[] getServerAliases(String type, Principal[] issuers) {
        return new String[] {alias(current())};
    }

    private synchronized Credential named(String alias) {
        return alias(previous).equals(alias) ? previous : current;
    }

    private static String alias(Credential credential) {
        return credential.certificate().getSerialNumber().toString(16);
    }
}
