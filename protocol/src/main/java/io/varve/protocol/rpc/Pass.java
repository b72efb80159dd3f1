package io.varve.protocol.rpc;

import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Certificates;
import io.varve.protocol.identity.Credential;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.identity.TrustedAuthorities;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.security.cert.X509Certificate;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** A user's short-lived certificate, held only in memory, and replaced when it is due or its CA is. */
final class Pass {
    private final Config config;
    private final Source source;

    private @Nullable TlsIdentity held;
    private volatile boolean doubted;

    interface Source {
        Credential fetch() throws IOException;
    }

    Pass(Config config, Source source) {
        this.config = config;
        this.source = source;
    }

    /** Has the next use ask for another. */
    void doubt() {
        doubted = true;
    }

    /** Blocks while it asks. */
    synchronized TlsIdentity fresh() throws IOException {
        if (held == null) {
            held = TlsIdentity.holding(config, source.fetch());
            doubted = false;
            return held;
        }
        X509Certificate old = held.certificate();
        TrustedAuthorities authorities = TrustedAuthorities.of(config);
        if (doubted
                || Certificates.isDue(old, Instant.now())
                || Certificates.generation(old) < Certificates.generation(authorities.newest())) {
            doubted = false;
            try {
                held.hold(source.fetch());
            } catch (FsException e) {
                if (e.code() == Code.EINTR
                        || Certificates.expiry(old).isBefore(Instant.now())
                        || Certificates.generation(old) < authorities.oldestGeneration()) {
                    throw e;
                }
                LoggerFactory.getLogger(Pass.class).debug("The old pass stays in use: {}", e.getMessage());
            }
        }
        return held;
    }
}
