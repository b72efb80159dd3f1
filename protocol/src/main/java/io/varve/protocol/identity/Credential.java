package io.varve.protocol.identity;

import io.varve.protocol.daemon.DurableFiles;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import java.util.Collections;
import javax.crypto.spec.PBEParameterSpec;

/**
 * A private key and its certificate. On disk it is a PKCS#12 file, protected by its file mode and not by a password.
 */
public record Credential(PrivateKey key, X509Certificate certificate) {
    private static final String ALIAS = "varve";
    private static final char[] NO_PASSWORD = new char[0];

    public static Credential read(Path file) throws IOException {
        return parse(Files.readAllBytes(file));
    }

    static Credential parse(byte[] stored) throws IOException {
        try {
            KeyStore store = open(stored);
            for (String alias : Collections.list(store.aliases())) {
                if (store.getKey(alias, NO_PASSWORD) instanceof PrivateKey key) {
                    return new Credential(key, (X509Certificate) store.getCertificate(alias));
                }
            }
            throw new IOException("it holds no key");
        } catch (GeneralSecurityException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    /** Sets JVM-wide properties, so it is only for Varve's own commands, not for a client inside a user's program. */
    public void create(Path file) throws IOException {
        DurableFiles.replace(file, toBytes());
    }

    byte[] toBytes() throws IOException {
        // Key stretching protects nothing with an empty password, and would slow every process that loads a credential.
        System.setProperty("keystore.pkcs12.certProtectionAlgorithm", "NONE");
        System.setProperty("keystore.pkcs12.macAlgorithm", "NONE");
        try {
            KeyStore store = KeyStore.getInstance("PKCS12");
            store.load(null, null);
            return storeIn(store);
        } catch (GeneralSecurityException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    /** Overwrites the credential in an existing file, which keeps its owner and its format. */
    public void replace(Path file) throws IOException {
        try {
            DurableFiles.rewrite(file, storeIn(open(Files.readAllBytes(file))));
        } catch (GeneralSecurityException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    @Override
    public String toString() {
        return Subjects.of(certificate);
    }

    private byte[] storeIn(KeyStore store) throws IOException, GeneralSecurityException {
        store.setEntry(
                ALIAS,
                new KeyStore.PrivateKeyEntry(key, new Certificate[] {certificate}),
                new KeyStore.PasswordProtection(
                        NO_PASSWORD, "PBEWithHmacSHA256AndAES_256", new PBEParameterSpec(new byte[20], 1)));
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        store.store(bytes, NO_PASSWORD);
        return bytes.toByteArray();
    }

    private static KeyStore open(byte[] stored) throws IOException, GeneralSecurityException {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(new ByteArrayInputStream(stored), NO_PASSWORD);
        return store;
    }
}
