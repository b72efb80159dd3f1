package io.varve.daemon.metrics;

import com.google.common.base.Suppliers;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.daemon.http.HttpServer;
import io.varve.daemon.http.ServerTls;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Revocations;
import io.varve.protocol.identity.Subjects;
import io.varve.protocol.identity.TrustedAuthorities;
import java.io.Closeable;
import java.io.IOException;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * A daemon's {@code /health} and {@code /metrics}. An unauthenticated caller learns only whether the daemon is healthy.
 */
public final class MetricsEndpoint {
    private static final int MAX_CONNECTIONS = 32;
    private static final int MAX_REQUESTS = 16;

    private final Daemon daemon;
    private final Revocations revocations;
    private final TrustedAuthorities authorities;
    private final Supplier<PrometheusExporter> exposition;

    public MetricsEndpoint(Config config, Daemon daemon) throws FsException {
        revocations = Revocations.of(config.get(Setting.CLUSTER_ID));
        authorities = TrustedAuthorities.of(config);
        this.daemon = daemon;
        exposition = Suppliers.memoize(() -> new PrometheusExporter(daemon));
    }

    /** Serves them at the daemon's {@code http} address, if it has one, until the result is closed. */
    public static Closeable start(Config config, Daemon daemon) throws FsException {
        String address = config.get(Setting.HTTP);
        if (address.isEmpty()) {
            return () -> {};
        }
        MetricsEndpoint monitor = new MetricsEndpoint(config, daemon);
        HttpServer server = HttpServer.start(
                HttpServer.resolve(address), new ServerTls(config), MAX_CONNECTIONS, MAX_REQUESTS, exchange -> {
                    if (!monitor.serve(exchange, monitor.isMember(exchange), List::of)) {
                        throw new HttpException(404, "There is only /health and /metrics here.");
                    }
                });
        return server::close;
    }

    /**
     * Whether the client has a valid certificate of this cluster. It is checked for each request, since it may expire,
     * be revoked or lose its CA while the connection is open.
     */
    public boolean isMember(Exchange exchange) {
        X509Certificate certificate = exchange.clientCertificate();
        try {
            if (certificate == null) {
                return false;
            }
            certificate.checkValidity();
            return !revocations.contains(
                    authorities.vet(Subjects.identify(certificate)).identity());
        } catch (CertificateException e) {
            return false;
        }
    }

    /** False if the request is for something else. */
    public boolean serve(Exchange exchange, boolean member, Supplier<List<MetricSnapshot>> more) throws IOException {
        String path = exchange.isRead() ? exchange.target().path() : "";
        if (path.equals("/health")) {
            Optional<String> trouble = daemon.trouble();
            exchange.sendText(
                    trouble.isEmpty() ? 200 : 503,
                    trouble.map(why -> member ? why : "unwell").orElse("ok"));
        } else if (!path.equals("/metrics")) {
            return false;
        } else if (member) {
            exchange.send(
                    200,
                    PrometheusTextFormatWriter.CONTENT_TYPE,
                    exposition.get().text(more.get()));
        } else {
            throw new HttpException(403, "Metrics are for members: use https, and show a credential of this cluster.");
        }
        return true;
    }
}
