package io.varve.meta.leader;

import com.codahale.metrics.MetricRegistry;
import io.varve.meta.audit.AuditLog;
import io.varve.meta.encryption.Keyring;
import io.varve.meta.upkeep.Surveyor;
import io.varve.protocol.config.Config;
import io.varve.protocol.daemon.Environment;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.CertificateAuthority;
import io.varve.protocol.wire.EncryptionKey;
import io.varve.protocol.wire.Leadership;
import io.varve.protocol.wire.MemberEncryption;
import java.nio.channels.FileChannel;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What the leader needs of the server that it runs in. */
public interface HostServer extends Surveyor {
    Environment environment();

    UUID cluster();

    Config config();

    MetricRegistry metrics();

    AuditLog audit();

    /** The disk has room only for changes that delete. */
    boolean isLowOnSpace();

    /** Asks the meta server at this address about itself. */
    CompletableFuture<Leadership> probe(String address);

    /** Has the meta server at this address store the keys. */
    CompletableFuture<?> sendKeys(String address, List<EncryptionKey> keys);

    /** The certificate that the meta server at this address shows. Empty in the simulation. */
    CompletableFuture<Optional<X509Certificate>> identify(String address);

    /** Null in the simulation, which has no certificates. */
    @Nullable
    CertificateAuthority newAuthority(long generation) throws FsException;

    /** Returns true once this server has no connection left to a peer that it does not trust. */
    boolean cutUntrusted() throws FsException;

    Keyring keys();

    MemberEncryption encryption();

    /** So much must be logged before the log's open file can be dropped. */
    int logFileBytes();

    boolean isCheckpointDue();

    /** Those of this member's latest checkpoints, by their index in the log. */
    Map<Long, Long> digests();

    /** A sentence, if the members' states differ and none can be told to be wrong. */
    Optional<String> disagreement();

    /** Takes a checkpoint and opens it, for the caller to close. */
    CompletableFuture<FileChannel> openFreshCheckpoint();
}
