package io.varve.protocol.identity;

import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.DurableFiles;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.KeyStatus;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The CAs that this process trusts: those in the host's file, and what the leader has announced since. There are two
 * during a rotation. Trust only moves to later generations, so no stale leader or restored backup brings an old CA back.
 */
public final class TrustedAuthorities {
    private static final Map<Source, TrustedAuthorities> BY_SOURCE = new ConcurrentHashMap<>();

    private final Path file;
    private final Set<BooleanSupplier> watchers = new CopyOnWriteArraySet<>();
    private final NavigableMap<Long, X509Certificate> byGeneration = new TreeMap<>();
    private @Nullable FileTime modified;
    private List<X509Certificate> saved = List.of();
    private ByteString announced = ByteString.EMPTY;
    private long announcedOldest;
    private boolean withoutFile;
    private volatile long oldestGeneration;
    private volatile Vetting vetting = peer -> peer;

    private record Source(UUID cluster, Path file) {}

    /** Refuses a peer whose certificate is valid, or gives it other roles. It must not block. */
    public interface Vetting {
        Peer vet(Peer peer) throws CertificateException;
    }

    private TrustedAuthorities(Source source) {
        file = source.file();
    }

    /** The file is not read before it is needed. */
    public static TrustedAuthorities of(Config config) throws FsException {
        return BY_SOURCE.computeIfAbsent(
                new Source(config.get(Setting.CLUSTER_ID), config.caCertificate()), TrustedAuthorities::new);
    }

    /** Oldest first, and never empty. Another process may have changed the file. */
    public synchronized List<X509Certificate> all() throws IOException {
        try {
            if (!withoutFile) {
                reload();
            }
        } catch (IOException e) {
            if (saved.isEmpty()) {
                throw e;
            }
            LoggerFactory.getLogger(TrustedAuthorities.class)
                    .warn("Keeping the CAs from before; {}: {}", file, e.toString());
        }
        return List.copyOf(byGeneration.values());
    }

    public X509Certificate newest() throws IOException {
        List<X509Certificate> all = all();
        return all.get(all.size() - 1);
    }

    public long oldestGeneration() {
        return oldestGeneration;
    }

    /** The CA that the certificate names as its issuer. Its signature is not checked. */
    public X509Certificate issuerOf(X509Certificate certificate) throws CertificateException {
        try {
            return all().stream()
                    .filter(authority ->
                            authority.getSubjectX500Principal().equals(certificate.getIssuerX500Principal()))
                    .findFirst()
                    .orElseThrow(
                            () -> new CertificateException("The certificate is not from this cluster's present CA."));
        } catch (IOException e) {
            throw new CertificateException(e);
        }
    }

    public void requireIssued(X509Certificate certificate) throws CertificateException {
        TlsIdentity.requireIssued(certificate, issuerOf(certificate));
    }

    /** For a peer whose handshake has succeeded, however long ago. */
    public Peer vet(Peer peer) throws CertificateException {
        X509Certificate certificate = peer.certificate();
        if (certificate == null || Subjects.isGuest(peer)) {
            return peer;
        }
        if (oldestGeneration > 0 && Certificates.generation(certificate) < oldestGeneration) {
            throw new CertificateException("The certificate is from a CA that has been replaced.");
        }
        return vetting.vet(peer);
    }

    /** A meta server knows more about its peers than their certificates say. */
    public void vetWith(Vetting next) {
        vetting = next;
        cutUntrusted();
    }

    /** Takes effect in this process at once; {@link #save} passes it to the host's others. */
    public void learn(KeyStatus keys) {
        if (!keys.getNewestAuthority().isEmpty() || keys.getOldestGeneration() > 0) {
            if (add(keys)) {
                cutUntrusted();
            }
        }
    }

    /** For a machine that has not joined, and has these, oldest first, from a server that Kerberos has proved. */
    public void adopt(List<X509Certificate> proved) {
        synchronized (this) {
            withoutFile = true;
            proved.forEach(authority -> byGeneration.put(Certificates.generation(authority), authority));
            dropBefore(Certificates.generation(proved.get(0)));
        }
        cutUntrusted();
    }

    public synchronized boolean isSaved() throws IOException {
        return all().equals(saved);
    }

    public synchronized void save() throws IOException {
        if (!isSaved()) {
            DurableFiles.rewrite(file, Certificates.pem(all()).getBytes(StandardCharsets.US_ASCII));
        }
    }

    /** For a machine that has joined again, whose token has named the CA. */
    public void replaceWith(X509Certificate authority) throws IOException {
        DurableFiles.rewrite(file, Certificates.pem(List.of(authority)).getBytes(StandardCharsets.US_ASCII));
    }

    /** The watcher starts to close the connections that are no longer trusted, and says whether it had none. */
    public void watch(BooleanSupplier watcher) {
        watchers.add(watcher);
    }

    public void stopWatching(BooleanSupplier watcher) {
        watchers.remove(watcher);
    }

    /** Returns true once no such connection is left in this process. */
    public boolean cutUntrusted() {
        boolean none = true;
        for (BooleanSupplier watcher : watchers) {
            none &= watcher.getAsBoolean();
        }
        return none;
    }

    /** Returns whether that was news. */
    private synchronized boolean add(KeyStatus keys) {
        if (keys.getNewestAuthority().equals(announced) && keys.getOldestGeneration() <= announcedOldest) {
            return false;
        }
        try {
            if (!keys.getNewestAuthority().isEmpty()) {
                X509Certificate newest = Certificates.parse(keys.getNewestAuthority());
                byGeneration.putIfAbsent(Certificates.generation(newest), newest);
            }
        } catch (FsException e) {
            throw new IllegalStateException("The leader has announced a CA that cannot be read.", e);
        }
        announced = keys.getNewestAuthority();
        announcedOldest = keys.getOldestGeneration();
        dropBefore(keys.getOldestGeneration());
        return true;
    }

    private void reload() throws IOException {
        FileTime now = Files.getLastModifiedTime(file);
        if (!now.equals(modified)) {
            saved = Certificates.readAll(file);
            modified = now;
            saved.forEach(authority -> byGeneration.put(Certificates.generation(authority), authority));
            dropBefore(Certificates.generation(saved.get(0)));
        }
    }

    /** The last is kept, so that there is one to name in messages and chains. */
    private void dropBefore(long generation) {
        oldestGeneration = Math.max(oldestGeneration, generation);
        while (byGeneration.size() > 1 && byGeneration.firstKey() < oldestGeneration) {
            byGeneration.pollFirstEntry();
        }
    }
}
