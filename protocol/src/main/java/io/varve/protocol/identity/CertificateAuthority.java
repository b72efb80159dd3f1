package io.varve.protocol.identity;

import com.google.common.net.InetAddresses;
import com.google.protobuf.ByteString;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Confinement;
import java.io.IOException;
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
import java.util.Set;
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
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.jspecify.annotations.Nullable;

/** The cluster's own CA. */
public final class CertificateAuthority {
    public static final String KEY_FILE = "ca.p12";
    public static final Duration LIFETIME = Duration.ofDays(20 * 365);

    private static final SecureRandom RANDOM = new SecureRandom();

    private final Credential own;

    /**
     * What a certificate says.
     *
     * @param hosts the names and addresses under which browsers and curl may know a node; none for a user
     * @param roles null for a user, and for a host below feature level 2
     */
    public record Terms(
            long identity,
            String subject,
            List<String> hosts,
            Duration life,
            @Nullable Set<HostRole> roles) {
        /** With every role. */
        public static Terms ofNode(long identity, String name, String address, Duration life) {
            return new Terms(
                    identity,
                    Subjects.ofNode(name),
                    Stream.of(address, name, "localhost", "127.0.0.1")
                            .distinct()
                            .toList(),
                    life,
                    HostRole.ALL);
        }

        public static Terms ofUser(long identity, Caller user, Duration life) {
            return new Terms(identity, Subjects.ofUser(user), List.of(), life, null);
        }

        /** What the certificate says, for another life. */
        public static Terms of(X509Certificate old, Duration life) {
            return new Terms(
                    Certificates.identity(old),
                    Subjects.of(old),
                    Certificates.hosts(old),
                    life,
                    Certificates.roles(old).orElse(null));
        }

        public Terms withRoles(@Nullable Set<HostRole> others) {
            return new Terms(identity, subject, hosts, life, others);
        }

        public Terms within(@Nullable Confinement confinement) {
            return confinement == null
                    ? this
                    : new Terms(identity, Subjects.confined(subject, confinement), hosts, life, roles);
        }
    }

    private CertificateAuthority(Credential own) {
        this.own = own;
    }

    /** Writes {@code ca.pem}, which anyone may read, and {@code ca.p12} into the folder. */
    public static CertificateAuthority create(Path folder, UUID cluster) throws IOException {
        Files.createDirectories(folder);
        Credential own = selfSigned(Certificates.AUTHORITY_PREFIX + cluster);
        own.create(folder.resolve(KEY_FILE));
        publish(own.certificate(), folder.resolve("ca.pem"));
        return new CertificateAuthority(own);
    }

    /** One to replace the cluster's CA. The generation is part of its name, so that a certificate says which has signed it. */
    public static CertificateAuthority successor(UUID cluster, long generation) throws FsException {
        return new CertificateAuthority(selfSigned(Certificates.AUTHORITY_PREFIX + cluster + " " + generation));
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
        DurableFiles.replaceReadable(file, Certificates.pem(List.of(certificate)));
    }

    public X509Certificate certificate() {
        return own.certificate();
    }

    /** As {@link #parse} reads it, with the private key. */
    public ByteString toBytes() throws IOException {
        return ByteString.copyFrom(own.toBytes());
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

    public X509Certificate sign(Terms terms, PublicKey subjectKey) throws FsException {
        X500Name issuer =
                X500Name.getInstance(certificate().getSubjectX500Principal().getEncoded());
        return sign(issuer, own.key(), terms, subjectKey, false);
    }

    private static Credential selfSigned(String subject) throws FsException {
        KeyPair pair = Certificates.newKeyPair();
        Terms terms = new Terms(RANDOM.nextLong(), subject, List.of(), LIFETIME, null);
        return new Credential(
                pair.getPrivate(), sign(commonName(subject), pair.getPrivate(), terms, pair.getPublic(), true));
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
                builder.addExtension(Extension.subjectAlternativeName, false, generalNames(terms))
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

    private static GeneralNames generalNames(Terms terms) {
        Stream<GeneralName> hosts = terms.hosts().stream()
                .map(host -> new GeneralName(
                        InetAddresses.isInetAddress(host) ? GeneralName.iPAddress : GeneralName.dNSName, host));
        Stream<GeneralName> roles = Stream.ofNullable(terms.roles())
                .map(all -> new GeneralName(
                        GeneralName.uniformResourceIdentifier, Certificates.ROLES_URI + HostRole.mask(all)));
        return new GeneralNames(Stream.concat(hosts, roles).toArray(GeneralName[]::new));
    }

    private static X500Name commonName(String value) {
        return new X500NameBuilder().addRDN(BCStyle.CN, value).build();
    }
}
