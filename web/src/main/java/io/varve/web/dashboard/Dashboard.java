package io.varve.web.dashboard;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.protobuf.ByteString;
import io.varve.client.api.Home;
import io.varve.client.model.Access;
import io.varve.client.model.ClusterPath;
import io.varve.client.model.UserNames;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.daemon.http.RequestTarget;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Code;
import io.varve.web.cluster.Cluster;
import io.varve.web.cluster.ClusterWatch;
import io.varve.web.files.UserFiles;
import io.varve.web.login.Logins;
import io.varve.web.login.Secrets;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The calls that the dashboard's page makes. */
public final class Dashboard {
    private static final String TICKETS = "/download/";
    private static final Duration TICKET_LIFE = Duration.ofMinutes(1);
    private static final int MAX_TICKETS = 1000;

    private final Cluster cluster;
    private final ClusterWatch watch;
    private final Logins logins;
    private final Duration trashKeep;
    /**
     * Single-use download links. A browser cannot add our Authorization header when it saves a file, so the URL itself
     * must grant access.
     */
    private final Cache<String, Ticket> tickets = CacheBuilder.newBuilder()
            .expireAfterWrite(TICKET_LIFE)
            .maximumSize(MAX_TICKETS)
            .build();

    public record Ticket(ByteString secret, ClusterPath path) {}

    record Me(String name, String home, long trashSeconds) {}

    public Dashboard(Cluster cluster, ClusterWatch watch, Logins logins, Duration trashKeep) {
        this.cluster = cluster;
        this.watch = watch;
        this.logins = logins;
        this.trashKeep = trashKeep;
    }

    /** Null unless the request's URL is that of a ticket, which this uses up. */
    public @Nullable Ticket redeem(Exchange exchange) {
        String path = exchange.target().path();
        return exchange.method().equals("GET") && path.startsWith(TICKETS)
                ? tickets.asMap().remove(Secrets.hash(Secrets.decode(path.substring(TICKETS.length()))))
                : null;
    }

    public void openLink(Exchange exchange, ByteString link) throws IOException {
        ByteString secret = logins.open(link);
        if (secret == null) {
            throw new HttpException(
                    401, "That link has been used, or is more than %d minutes old.", Logins.LINK_LIFE.toMinutes());
        }
        exchange.sendJson(200, Map.of("token", Secrets.encode(secret)));
    }

    public void serve(Exchange exchange, Caller user, ByteString secret) throws IOException {
        RequestTarget target = exchange.target();
        switch (exchange.method() + " " + target.path()) {
            case "GET /api/me" -> {
                String name = UserNames.user(user.getUid());
                exchange.sendJson(
                        200,
                        new Me(name, RequestTarget.encode(Home.USERS.child(name).toBytes()), trashKeep.toSeconds()));
            }
            case "POST /api/logout" -> {
                logins.end(secret);
                exchange.sendJson(200, Map.of());
            }
            case "GET /api/overview" ->
                exchange.sendJson(200, Overview.of(watch, target.number("after", 0, Long.MAX_VALUE, 0)));
            case "GET /api/jobs" -> exchange.sendJson(200, JobViews.list(cluster.jobs(user)));
            case "GET /api/job" -> exchange.sendJson(200, JobViews.details(cluster.jobs(user), target.text("id")));
            case "POST /api/kill" -> {
                cluster.jobs(user).kill(target.text("id"));
                exchange.sendJson(200, Map.of());
            }
            case "GET /api/list" -> browser(exchange, user).list();
            case "GET /api/content" -> browser(exchange, user).content();
            case "GET /api/copies" -> browser(exchange, user).copies();
            case "PUT /api/upload" -> browser(exchange, user).upload();
            case "POST /api/mkdir" -> browser(exchange, user).makeDirectory();
            case "POST /api/rename" -> browser(exchange, user).rename();
            case "POST /api/trash" -> browser(exchange, user).trash(trashKeep);
            case "POST /api/delete" -> browser(exchange, user).delete();
            case "POST /api/permissions" -> browser(exchange, user).permissions();
            case "POST /api/ticket" -> issueTicket(browser(exchange, user), secret);
            default -> throw new HttpException(404, "There is nothing at that address.");
        }
    }

    public static void refuse(Exchange exchange, IOException failure) {
        Code code = FsException.from(failure).code();
        int status = failure instanceof HttpException refusal
                ? refusal.status()
                : switch (code) {
                    case ENOENT, ESTALE -> 404;
                    case EACCES, EPERM, EROFS -> 403;
                    case EEXIST -> 409;
                    case UNREACHABLE, NOT_LEADER, TOO_FEW_SERVERS -> 503;
                    case EIO -> 500;
                    default -> 400;
                };
        exchange.sendJson(status, Map.of("error", String.valueOf(failure.getMessage())));
    }

    private void issueTicket(FileBrowser browser, ByteString secret) throws IOException {
        // Check access now, while the page can still show an error.
        browser.user().files().open(browser.path(), Access.READ).close();
        ByteString ticket = Secrets.fresh();
        tickets.put(Secrets.hash(ticket), new Ticket(secret, browser.path()));
        browser.exchange().sendJson(200, Map.of("url", TICKETS + Secrets.encode(ticket)));
    }

    private FileBrowser browser(Exchange exchange, Caller user) throws IOException {
        return new FileBrowser(
                exchange, cluster.files(user), UserFiles.path(exchange.target().required("path")));
    }
}
