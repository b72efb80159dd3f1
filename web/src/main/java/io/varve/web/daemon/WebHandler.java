package io.varve.web.daemon;

import com.codahale.metrics.Meter;
import com.codahale.metrics.Timer;
import com.google.common.base.Ascii;
import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.Multiset;
import com.google.protobuf.ByteString;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.daemon.http.HttpServer;
import io.varve.daemon.metrics.MetricsEndpoint;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.daemon.Daemon;
import io.varve.protocol.error.FsException;
import io.varve.protocol.meta.Limits;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.web.cluster.Cluster;
import io.varve.web.cluster.ClusterMetrics;
import io.varve.web.cluster.ClusterWatch;
import io.varve.web.dashboard.Dashboard;
import io.varve.web.dashboard.StaticFiles;
import io.varve.web.files.Download;
import io.varve.web.login.Logins;
import io.varve.web.login.Secrets;
import io.varve.web.webhdfs.RemoteException;
import io.varve.web.webhdfs.TokenOperations;
import io.varve.web.webhdfs.WebHdfs;
import io.varve.web.wire.Login;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Set;

/**
 * Authenticates each request and routes it. No cookies are used: the dashboard's script sends its token in a header, so
 * neither another site nor another port of this host can make a request with it.
 */
final class WebHandler implements HttpServer.Handler {
    static final int MAX_CONNECTIONS = 1024;
    static final int MAX_REQUESTS = 256;
    private static final int MAX_REQUESTS_PER_USER = 128;
    private static final String BEARER = "bearer ";

    private final Cluster cluster;
    private final ClusterWatch watch;
    private final Logins logins;
    private final Dashboard dashboard;
    private final MetricsEndpoint monitor;
    private final boolean needsTls;
    private final Timer requests;
    private final Meter refused;
    private final Multiset<Integer> underWay = ConcurrentHashMultiset.create();

    WebHandler(Config config, Daemon daemon, Cluster cluster, ClusterWatch watch, Logins logins, boolean needsTls)
            throws FsException {
        this.cluster = cluster;
        this.watch = watch;
        this.logins = logins;
        this.needsTls = needsTls;
        dashboard = new Dashboard(cluster, watch, logins, config.get(Setting.TRASH_KEEP));
        monitor = new MetricsEndpoint(config, daemon);
        requests = daemon.metrics().timer("web.requests");
        refused = daemon.metrics().meter("web.refused_logins");
    }

    @Override
    public void handle(Exchange exchange) {
        boolean webHdfs = exchange.target().path().startsWith(WebHdfs.PREFIX);
        try {
            admit(exchange, webHdfs);
        } catch (IOException | UncheckedIOException thrown) {
            IOException failure = thrown instanceof IOException checked ? checked : FsException.from(thrown);
            if (failure instanceof HttpException refusal && refusal.status() == 401) {
                refused.mark();
                exchange.with("WWW-Authenticate", "Bearer realm=\"Varve\"");
            }
            if (webHdfs) {
                RemoteException.send(exchange, failure);
            } else {
                Dashboard.refuse(exchange, failure);
            }
        }
    }

    private void admit(Exchange exchange, boolean webHdfs) throws IOException {
        if (needsTls && !exchange.isSecure()) {
            // Tokens are ignored over plain HTTP, so that no client comes to rely on sending one unencrypted.
            if (!monitor.serve(exchange, false, List::of)) {
                throw new HttpException(403, "This server speaks only TLS: use https:// or swebhdfs://.");
            }
            return;
        } else if (StaticFiles.serve(exchange)) {
            return;
        } else if (Set.of("cross-site", "same-site").contains(exchange.header("Sec-Fetch-Site"))) {
            throw new HttpException(403, "Requests from other sites are refused.");
        }
        Dashboard.Ticket ticket = dashboard.redeem(exchange);
        ByteString secret = ticket != null ? ticket.secret() : secretOf(exchange, webHdfs);
        if (exchange.method().equals("POST") && exchange.target().path().equals("/api/login")) {
            dashboard.openLink(exchange, secret);
            return;
        }
        Login login = logins.find(secret);
        boolean member = login != null || monitor.isMember(exchange);
        if (monitor.serve(
                exchange, member, () -> ClusterMetrics.of(watch.latest().current()))) {
            return;
        } else if (login == null && webHdfs && exchange.target().has("delegation")) {
            refused.mark();
            RemoteException.sendInvalidToken(exchange);
            return;
        } else if (login == null) {
            throw new HttpException(
                    401,
                    "%s; 'varve web login' gives a browser a link, and 'varve web token' gives a program a token.",
                    secret.isEmpty() ? "This needs a login" : "That login has ended");
        }
        exchange.goOnWhile(() -> logins.find(secret) != null);
        Caller user = login.getUser();
        try (Timer.Context ignored = requests.time()) {
            if (underWay.add(user.getUid(), 1) >= MAX_REQUESTS_PER_USER) {
                throw new HttpException(
                        429, "You have %d requests under way, which is the limit.", MAX_REQUESTS_PER_USER);
            } else if (ticket != null) {
                Download.send(exchange, cluster.files(user), ticket.path(), 0, Long.MAX_VALUE);
            } else if (webHdfs) {
                WebHdfs.serve(
                        exchange,
                        cluster.files(user),
                        new TokenOperations(exchange, logins, login, secret),
                        chunkServers());
            } else {
                dashboard.serve(exchange, user, secret);
            }
        } finally {
            underWay.remove(user.getUid());
        }
    }

    /**
     * The number of chunk servers that are not being decommissioned. Until the leader has reported, it is the maximum
     * replication.
     */
    private int chunkServers() {
        ClusterStatus status = watch.latest().status();
        return status == null
                ? Limits.REPLICATION
                : (int) status.getChunkServersList().stream()
                        .filter(server -> !server.getDraining())
                        .count();
    }

    private static ByteString secretOf(Exchange exchange, boolean webHdfs) {
        String header = exchange.header("Authorization");
        return Secrets.decode(
                Ascii.toLowerCase(header).startsWith(BEARER)
                        ? header.substring(BEARER.length())
                        : webHdfs ? exchange.target().text("delegation") : "");
    }
}
