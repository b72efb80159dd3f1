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
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.TrustReply;
import io.varve.protocol.wire.Vouch;
import java.io.IOException;
import java.nio.file.Files;
import java.security.KeyPair;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * What a transport shows to other machines: the configured credential or, for a user who may not read that, a pass that
 * a daemon of this machine obtains for them, or that Kerberos earns. None is loaded before it is needed.
 */
public final class OwnCredential {
    private static final Duration CALL_LIMIT = Duration.ofSeconds(10);

    private final Config config;
    private final Function<String, CompletableFuture<Connection>> dialLocally;
    private final CredentialRenewal renewal;
    private final boolean byKerberos;
    private final Pass pass;
    private volatile @Nullable TlsIdentity stored;
    private @Nullable TlsHandshake handshake;

    OwnCredential(
            Config config, @Nullable TlsIdentity given, Function<String, CompletableFuture<Connection>> dialLocally)
            throws FsException {
        this.config = config;
        this.dialLocally = dialLocally;
        stored = given;
        byKerberos = given == null && KerberosPass.isNeeded(config);
        pass = byKerberos ? KerberosPass.of(config).pass() : new Pass(config, this::askForPass);
        renewal = new CredentialRenewal(config, () -> stored);
    }

    /** The name of the socket on which the daemon with that section, or a mount with none, gives out passes. */
    public static String passSocket(String section) {
        return "passes " + section;
    }

    public synchronized TlsIdentity fromFile() throws FsException {
        TlsIdentity loaded = stored;
        if (loaded == null) {
            loaded = TlsIdentity.load(config);
            stored = loaded;
        }
        return loaded;
    }

    /** Those of this host's present certificate. */
    public Set<HostRole> roles() throws FsException {
        TlsIdentity loaded = stored;
        return Certificates.roles((loaded != null ? loaded : fromFile()).certificate())
                .orElse(HostRole.ALL);
    }

    public CredentialRenewal renewal() {
        return renewal;
    }

    boolean isByKerberos() {
        return byKerberos;
    }

    /**
     * Returns whether a refused handshake is worth another try. No rotation waits for a user of Kerberos, who may
     * therefore know only a CA that has been replaced.
     */
    boolean reconsider(Throwable failure) {
        boolean again = byKerberos && FsException.from(failure).code() == Code.EACCES;
        if (again) {
            pass.doubt();
        }
        return again;
    }

    /** Blocks while it loads or asks. */
    synchronized TlsHandshake forDialling() throws IOException {
        boolean byPass = stored == null && config.get(Setting.LOCAL_SOCKETS) && !Files.isReadable(config.credential());
        TlsIdentity identity = byKerberos || byPass ? pass.fresh() : fromFile();
        Instant expiry = Certificates.expiry(identity.certificate());
        if (expiry.isBefore(Instant.now())) {
            throw FsException.of(
                    Code.EACCES,
                    "The certificate in %s expired at %s; run 'varve join' with a new token.",
                    config.credential(),
                    expiry);
        }
        if (handshake == null) {
            handshake = TlsHandshake.forClient(identity);
        }
        return handshake;
    }

    private Credential askForPass() throws FsException {
        List<String> sections = new ArrayList<>(config.sectionNames());
        sections.add("");
        KeyPair pair = Certificates.newKeyPair();
        Vouch request = Vouch.newBuilder()
                .setPublicKey(ByteString.copyFrom(pair.getPublic().getEncoded()))
                .build();
        for (String section : sections) {
            try (Connection daemon =
                    Waits.await(dialLocally.apply(passSocket(section)).exceptionally(absent -> null))) {
                if (daemon != null) {
                    TrustReply reply = Waits.await(daemon.call(request, TrustReply.parser(), CALL_LIMIT));
                    return new Credential(pair.getPrivate(), Certificates.parse(reply.getCertificate()));
                }
            }
        }
        // Not a refusal: the daemons may be restarting.
        throw FsException.of(
                Code.UNREACHABLE,
                "You cannot read the credential %s, and no Varve daemon or mount on this machine vouches for you.",
                config.credential());
    }
}
