package io.varve.protocol.rpc;

import com.google.protobuf.ByteString;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Holdings;
import io.varve.protocol.wire.KeyStatus;
import io.varve.protocol.wire.MetaReply;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.TrustRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a machine's files of keys in step with the leader: its certificate is renewed when it is due or its roles have
 * changed, and a rotation of the CA is followed stage by stage.
 */
public final class CredentialRenewal {
    private static final Logger LOG = LoggerFactory.getLogger(CredentialRenewal.class);
    private static final Duration CALL_LIMIT = Duration.ofSeconds(10);

    private final Config config;
    private final TrustedAuthorities authorities;
    private final @Nullable String copy;
    private final Supplier<@Nullable TlsIdentity> loaded;
    /** Null below feature level 2. */
    private volatile @Nullable KeyStatus announced;

    private volatile long reportedRevision;
    private volatile boolean followsRoles;
    private volatile long reportedNanos = System.nanoTime();

    CredentialRenewal(Config config, Supplier<@Nullable TlsIdentity> loaded) throws FsException {
        this.config = config;
        this.loaded = loaded;
        authorities = TrustedAuthorities.of(config);
        copy = config.written(Setting.CREDENTIAL_COPY);
    }

    /** For daemons. A command does not spend a call on asking whether its host's roles have changed. */
    public void followRoles() {
        followsRoles = true;
    }

    /** Returns whether the leader waits for a report from this machine. It does not block. */
    public boolean learn(KeyStatus keys) {
        authorities.learn(keys);
        announced = keys;
        if (isKeptCopy() && System.nanoTime() - reportedNanos > Limits.COPY_IN_USE.toNanos() / 6) {
            reportedRevision = 0;
        }
        return loaded.get() != null && (isRotating() || isKeptCopy()) && keys.getRevision() != reportedRevision;
    }

    public boolean isRotating() {
        KeyStatus keys = announced;
        return keys != null && keys.getStage() != KeyStatus.Stage.SETTLED;
    }

    /** Waits for the leader's answer. A failure is only logged, since the old certificate is still good. */
    public void catchUp(Connection leader) throws FsException {
        TlsIdentity identity = loaded.get();
        KeyStatus keys = announced;
        try {
            if (identity == null) {
                return;
            }
            if (keys != null && owesReport(identity, keys)) {
                boolean renewed = report(leader, identity);
                // A second report says that the new certificate is on the disk. A copy is safe only once its keeper has
                // stored
                // it, which its next use shows.
                if (!renewed || copy != null || !report(leader, identity)) {
                    reportedNanos = System.nanoTime();
                    reportedRevision = keys.getRevision();
                }
            } else if (Certificates.isDue(identity.certificate(), Instant.now())) {
                ask(leader, identity, TrustRequest.newBuilder().setRenew(Certificates.bytes(identity.certificate())));
            }
        } catch (IOException e) {
            if (FsException.from(e).code() == Code.EINTR) {
                throw FsException.interrupted();
            }
            LOG.warn("Cannot renew {}: {}", config.credential(), e.toString());
        }
    }

    private boolean isKeptCopy() {
        return copy != null && !copy.isEmpty();
    }

    private boolean owesReport(TlsIdentity identity, KeyStatus keys) throws IOException {
        if (keys.getRevision() == reportedRevision) {
            return false;
        }
        X509Certificate own = identity.certificate();
        boolean lacksRoles =
                !Certificates.hosts(own).isEmpty() && Certificates.roles(own).isEmpty();
        if (!followsRoles && !isKeptCopy() && !isRotating() && !lacksRoles && authorities.isSaved()) {
            return false;
        }
        // Whoever may only read the keys leaves them to their owner.
        if (!Files.isWritable(config.credential().resolveSibling(""))) {
            reportedRevision = keys.getRevision();
            return false;
        }
        return true;
    }

    /** Tells the leader what the files hold, since those are what outlasts a restart. Returns whether it renewed them. */
    private boolean report(Connection leader, TlsIdentity identity) throws IOException {
        authorities.save();
        List<X509Certificate> trusted = Certificates.readAll(config.caCertificate());
        X509Certificate own = Credential.read(config.credential()).certificate();
        Holdings.Builder holdings = Holdings.newBuilder()
                .setNewestAuthority(Certificates.bytes(trusted.get(trusted.size() - 1)))
                .setOldestGeneration(Certificates.generation(trusted.get(0)))
                .setRoles(HostRole.mask(HostRole.configured(config)));
        return ask(
                leader,
                identity,
                TrustRequest.newBuilder()
                        .setRenew(Certificates.bytes(own))
                        .setHoldings(copy == null ? holdings : holdings.setCopy(copy)));
    }

    private boolean ask(Connection leader, TlsIdentity identity, TrustRequest.Builder request) throws IOException {
        MetaRequest call = MetaRequest.newBuilder().setTrust(request).build();
        ByteString answer = Waits.await(leader.call(call, MetaReply.parser(), CALL_LIMIT))
                .getTrust()
                .getCertificate();
        if (answer.isEmpty()) {
            return false;
        }
        X509Certificate renewed = Certificates.parse(answer);
        identity.renew(renewed);
        LOG.info("Renewed {} until {}", config.credential(), Certificates.expiry(renewed));
        return true;
    }
}
