package io.varve.protocol.identity;

import com.google.common.net.InetAddresses;
import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.io.StringWriter;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.SecureRandom;
import java.security.cert.X509Certificate;
import java.security.spec.X509EncodedKeySpec;
import java.time.Duration;
import java.time.Instant;
import java.util.Date;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x500.X500NameBuilder;
import org.bouncycastle.asn1.x500.style.BCStyle;
import org.bouncycastle.asn1.x509.BasicConstraints;
import org.bouncycastle.asn1.x509.ExtendedKeyUsage;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.asn1.x509.GeneralName;
import org.bouncycastle.asn1.x509.GeneralNames;
import org.bouncycastle.asn1.x509.KeyPurposeId;
import org.bouncycastle.cert.X509v3CertificateBuilder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.openssl.jcajce.JcaPEMWriter;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;

/** The cluster's own CA. */
public final class CertificateAuthority {
    public static final String KEY_FILE = "ca.p12";
    public static final Duration LIFETIME = Duration.ofDays(20 * 365);

    private static final String NAME = "Varve ";
    private static final SecureRandom RANDOM = new SecureRandom();

    private final Credential own;

    /**
     * What a certificate says.
     *
     * @param hosts the names and addresses under which browsers and curl may know a node; none for a user
     */
    public record Terms(long identity, String subject, List<String> hosts, Duration life) {
        public static Terms ofNode(long identity, String name, String address, Duration life) {
            return new Terms(
                    identity,
                    Subjects.ofNode(name),
                    Stream.of(address, name, "localhost", "127.0.0.1")
                            .distinct()
                            .toList(),
                    life);
        }

        public static Terms ofUser(long identity, Caller user, Duration life) {
            return new Terms(identity, Subjects.ofUser(user), List.of(), life);
        }
    }

    private CertificateAuthority(Credential own) {
        this.own = own;
    }

    /** Writes {@code ca.pem}, which anyone may read, and {@code ca.p12} into the folder. */
    public static CertificateAuthority create(Path folder, UUID cluster) throws IOException {
        Files.createDirectories(folder);
        Credential own = selfSigned(NAME + cluster, true);
        own.create(folder.resolve(KEY_FILE));
        publish(own.certificate(), folder.resolve("ca.pem"));
        return new CertificateAuthority(own);
    }

    public static CertificateAuthority open(Path folder) throws IOException {
        return parse(ByteString.copyFrom(Files.readAllBytes(folder.resolve(KEY_FILE))));
    }

    /** From the content of {@code ca.p12}. */
    public static CertificateAuthority parse(ByteString stored) throws FsException {
        try {
            return new CertificateAuthority(Credential.parse(stored.toByteArray()));
        } catch (IOException e) {
            throw FsException.of(Code.EIO, "Cannot read the CA's key: %s.", e.getMessage());
        }
    }

    /** Writes a certificate as PEM, for anyone to read. */
    public static void publish(X509Certificate certificate, Path file) throws IOException {
        StringWriter pem = new StringWriter();
        try (JcaPEMWriter writer = new JcaPEMWriter(pem)) {
            writer.writeObject(certificate);
        }
        DurableFiles.replaceReadable(file, pem.toString());
    }

    /** The id of the cluster whose CA has issued the certificate. */
    public static String clusterOf(X509Certificate certificate) {
        return certificate.getIssuerX500Principal().getName().replaceFirst("^CN=" + NAME, "");
    }

    static Credential guest() throws FsException {
        return selfSigned(Subjects.GUEST, false);
    }

    public X509Certificate certificate() {
        return own.certificate();
    }

    /** A credential that lasts as long as the CA, for a cluster on one machine. */
    public void issueNode(String nodeName, Path credential) throws IOException {
        issue(Terms.ofNode(RANDOM.nextLong(), nodeName, "127.0.0.1", LIFETIME), credential);
    }

    public void issueUser(Caller user, Path credential) throws IOException {
        issue(Terms.ofUser(RANDOM.nextLong(), user, LIFETIME), credential);
    }

    /** Makes a key, and writes it with its certificate. */
    public void issue(Terms terms, Path credential) throws IOException {
        KeyPair pair = Certificates.newKeyPair();
        new Credential(pair.getPrivate(), sign(terms, pair.getPublic())).create(credential);
    }

    /** Issues a certificate for a public key whose private key stays with its holder. */
    public X509Certificate certify(Terms terms, ByteString publicKey) throws FsException {
        try {
            return sign(
                    terms,
                    KeyFactory.getInstance("EC").generatePublic(new X509EncodedKeySpec(publicKey.toByteArray())));
        } catch (GeneralSecurityException e) {
            throw FsException.of(Code.MALFORMED, "That is not an elliptic-curve public key.");
        }
    }

    /** A new certificate for the same identity, subject, hosts and key, valid from now. */
    public X509Certificate renew(X509Certificate old, Duration life) throws FsException {
        return sign(
                new Terms(Certificates.identity(old), Subjects.of(old), Certificates.hosts(old), life),
                old.getPublicKey());
    }

    private X509Certificate sign(Terms terms, PublicKey subjectKey) throws FsException {
        X500Name issuer =
                X500Name.getInstance(certificate().getSubjectX500Principal().getEncoded());
        return sign(issuer, own.key(), terms, subjectKey, false);
    }

    private static Credential selfSigned(String subject, boolean authority) throws FsException {
        KeyPair pair = Certificates.newKeyPair();
        Terms terms = new Terms(RANDOM.nextLong(), subject, List.of(), LIFETIME);
        return new Credential(
                pair.getPrivate(), sign(commonName(subject), pair.getPrivate(), terms, pair.getPublic(), authority));
    }

    private static X509Certificate sign(
            X500Name issuer, PrivateKey issuerKey, Terms terms, PublicKey subjectKey, boolean authority)
            throws FsException {
        Instant now = Instant.now();
        BigInteger serial = new BigInteger(Long.toUnsignedString(terms.identity()))
                .shiftLeft(Certificates.RANDOM_SERIAL_BITS)
                .or(new BigInteger(Certificates.RANDOM_SERIAL_BITS, RANDOM));
        try {
            X509v3CertificateBuilder builder = new JcaX509v3CertificateBuilder(
                            issuer,
                            serial,
                            Date.from(now.minus(Certificates.CLOCK_SLACK)),
                            Date.from(now.plus(terms.life())),
                            commonName(terms.subject()),
                            subjectKey)
                    .addExtension(Extension.basicConstraints, true, new BasicConstraints(authority));
            if (!terms.hosts().isEmpty()) {
                builder.addExtension(Extension.subjectAlternativeName, false, generalNames(terms.hosts()))
                        .addExtension(Extension.extendedKeyUsage, false, new ExtendedKeyUsage(new KeyPurposeId[] {
                            KeyPurposeId.id_kp_serverAuth, KeyPurposeId.id_kp_clientAuth
                        }));
            }
            return new JcaX509CertificateConverter()
                    .getCertificate(builder.build(new JcaContentSignerBuilder("SHA256withECDSA").build(issuerKey)));
        } catch (IOException | GeneralSecurityException | OperatorCreationException e) {
            throw FsException.of(Code.EIO, "Cannot issue a certificate: %s.", e.getMessage());
        }
    }

    private static GeneralNames generalNames(List<String> hosts) {
        return new GeneralNames(hosts.stream()
                .map(host -> new GeneralName(
                        InetAddresses.isInetAddress(host) ? GeneralName.iPAddress : GeneralName.dNSName, host))
                .toArray(GeneralName[]::new));
    }

    private static X500Name commonName(String value) {
        return new X500NameBuilder().addRDN(BCStyle.CN, value).build();
    }
}
