package io.varve.web.login;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import io.varve.daemon.http.Exchange;
import io.varve.protocol.config.Config;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.KerberosAcceptor;
import io.varve.protocol.meta.LeaderLine;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.KerberosLogin;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.TrustRequest;
import io.varve.web.wire.Login;
import java.io.IOException;
import java.time.Duration;
import java.util.Base64;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Kerberos over HTTP (RFC 4559). Each request brings its own proof, so the daemon stores no login for it. */
public final class Spnego {
    public static final String SCHEME = "Negotiate";
    /** Room for a ticket that lists many groups. */
    public static final int MAX_HEADER_BYTES = 64 << 10;

    private static final Duration PATIENCE = Duration.ofSeconds(10);
    /** Until then the redirect that answers the request can be followed. */
    private static final Duration LOGIN_LIFE = Duration.ofHours(1);

    private final boolean on;
    private final KerberosAcceptor acceptor;
    private final LeaderLine leader;
    private final Logins logins;
    private final Semaphore turn = new Semaphore(1, true);

    public Spnego(Config config, Transport transport, Logins logins) throws FsException {
        this.logins = logins;
        on = config.usesKerberos();
        acceptor = new KerberosAcceptor(config, "HTTP");
        leader = new LeaderLine(transport, config, PATIENCE);
    }

    public boolean isOn() {
        return on;
    }

    /** Null if the request has no ticket. Otherwise the response will prove this server in turn. */
    public @Nullable Login accept(Exchange exchange, String onBehalfOf) throws IOException {
        String header = exchange.header("Authorization");
        if (!on || !Ascii.toLowerCase(header).startsWith("negotiate ")) {
            return null;
        }
        ByteString token;
        try {
            token = ByteString.copyFrom(
                    Base64.getDecoder().decode(header.substring(SCHEME.length()).strip()));
        } catch (IllegalArgumentException e) {
            throw FsException.of(Code.EACCES, "The Negotiate token is not in Base64.");
        }
        KerberosAcceptor.Accepted accepted = acceptor.accept(token, null, onBehalfOf);
        if (!accepted.answer().isEmpty()) {
            exchange.with(
                    "WWW-Authenticate",
                    SCHEME + " "
                            + Base64.getEncoder()
                                    .encodeToString(accepted.answer().toByteArray()));
        }
        return logins.unstored(accepted.login().getUser(), identityOf(accepted.login()), LOGIN_LIFE);
    }

    /** The line takes one call at a time. With no leader, each would otherwise wait out all that came before it. */
    private long identityOf(KerberosLogin login) throws FsException {
        try {
            if (!turn.tryAcquire(PATIENCE.toMillis(), TimeUnit.MILLISECONDS)) {
                throw FsException.of(Code.UNREACHABLE, "The leading meta server does not answer; try again.");
            }
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
        try {
            MetaRequest.Builder request =
                    MetaRequest.newBuilder().setTrust(TrustRequest.newBuilder().setKerberos(login));
            return leader.call(request, PATIENCE.dividedBy(2))
                    .getTrust()
                    .getIdentities(0)
                    .getId();
        } finally {
            turn.release();
        }
    }
}
