package io.varve.web.webhdfs;

import com.google.protobuf.ByteString;
import io.varve.client.model.UserNames;
import io.varve.daemon.http.Exchange;
import io.varve.daemon.http.HttpException;
import io.varve.web.login.Logins;
import io.varve.web.login.Secrets;
import io.varve.web.wire.Login;
import java.io.IOException;
import java.util.Map;

/**
 * The WebHDFS operations on delegation tokens.
 *
 * @param secret that of the caller's login, with which a new token ends; empty if the daemon keeps no login for them
 */
public record TokenOperations(Exchange exchange, Logins logins, Login caller, ByteString secret) {
    private static final int MAX_RENEWER_CHARACTERS = 256;

    void get() throws IOException {
        requireNotDelegated("fetch");
        String renewer = exchange.target().text("renewer");
        if (renewer.length() > MAX_RENEWER_CHARACTERS) {
            throw new HttpException(400, "A renewer's name has at most %d characters.", MAX_RENEWER_CHARACTERS);
        }
        String token = Secrets.encodeForHadoop(logins.delegate(caller, secret, renewer), exchange.server());
        exchange.sendJson(200, Map.of("Token", Map.of("urlString", token)));
    }

    void renew() throws IOException {
        requireNotDelegated("renew");
        exchange.sendJson(200, Map.of("long", logins.renew(managedToken())));
    }

    void cancel() throws IOException {
        logins.end(managedToken());
        exchange.sendNothing(200);
    }

    /** Otherwise whoever took a token from a job could keep it alive. */
    private void requireNotDelegated(String verb) throws HttpException {
        if (caller.hasDelegation()) {
            throw new HttpException(403, "A delegation token cannot %s one; use your own login.", verb);
        }
    }

    /** The token that the request names, if the caller is its owner or its renewer. */
    private ByteString managedToken() throws HttpException {
        ByteString token = Secrets.decode(exchange.target().required("token").toStringUtf8());
        Login login = logins.find(token);
        if (login == null) {
            throw new HttpException(403, "That token has ended, or is not from this server.");
        } else if (login.getUser().getUid() != caller.getUser().getUid()
                && !isRenewer(login.getDelegation().getRenewer())) {
            throw new HttpException(403, "Only a token's owner and its renewer may renew or cancel it.");
        }
        return token;
    }

    /** YARN names its renewer by a Kerberos principal, such as yarn/host@REALM. */
    private boolean isRenewer(String renewer) {
        return renewer.replaceFirst("[/@].*", "")
                .equals(UserNames.user(caller.getUser().getUid()));
    }
}
