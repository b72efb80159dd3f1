package io.varve.daemon.http;

import io.netty.handler.ssl.ClientAuth;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.TlsIdentity;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An HTTP server's TLS context. Its certificate files are reloaded every minute, so a renewal needs no restart. */
public final class ServerTls {
    private static final Logger LOG = LoggerFactory.getLogger(ServerTls.class);
    private static final Duration KEPT = Duration.ofMinutes(1);

    private final Config config;
    private @Nullable SslContext context;
    private long loadedNanos;

    /** Loads a configured certificate at once, so that a bad one stops the daemon from starting. */
    public ServerTls(Config config) throws FsException {
        this.config = config;
        if (!config.get(Setting.HTTP_CERTIFICATE).isEmpty()
                || !config.get(Setting.HTTP_KEY).isEmpty()) {
            context = load();
            loadedNanos = System.nanoTime();
        }
    }

    synchronized SslContext context() throws FsException {
        if (context == null) {
            context = load();
            loadedNanos = System.nanoTime();
        } else if (System.nanoTime() - loadedNanos > KEPT.toNanos()) {
            loadedNanos = System.nanoTime();
            try {
                context = load();
            } catch (FsException e) {
                LOG.warn("Going on with the certificate from before: {}", e.getMessage());
            }
        }
        return context;
    }

    private SslContext load() throws FsException {
        TlsIdentity node = TlsIdentity.load(config);
        String certificate = config.get(Setting.HTTP_CERTIFICATE);
        String key = config.get(Setting.HTTP_KEY);
        if (certificate.isEmpty() != key.isEmpty()) {
            throw FsException.of(
                    Code.EINVAL, "%s must set both http-certificate and http-key, or neither.", config.file());
        }
        try {
            SslContextBuilder builder = certificate.isEmpty()
                    ? SslContextBuilder.forServer(node.keys())
                    : SslContextBuilder.forServer(
                            config.resolve(certificate).toFile(),
                            config.resolve(key).toFile());
            return builder.protocols("TLSv1.3", "TLSv1.2")
                    .trustManager(node.trustMembers())
                    .clientAuth(ClientAuth.OPTIONAL)
                    .build();
        } catch (SSLException | IllegalArgumentException e) {
            throw FsException.of(Code.EINVAL, "Cannot use the certificate for HTTPS: %s.", e.getMessage());
        }
    }
}
