package io.varve.protocol.identity;

import com.google.common.base.Throwables;
import com.google.protobuf.ByteString;
import com.sun.security.auth.module.Krb5LoginModule;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.security.PrivilegedActionException;
import java.security.PrivilegedExceptionAction;
import java.util.Map;
import javax.security.auth.Subject;
import javax.security.auth.login.LoginException;
import org.ietf.jgss.ChannelBinding;
import org.ietf.jgss.GSSContext;
import org.ietf.jgss.GSSException;
import org.ietf.jgss.GSSManager;

/** The client's side of one mutual authentication. */
public final class KerberosInitiator {
    /** What kinit has left. It is read each time, so a running program takes up a new ticket. */
    public static final Tickets CACHE = KerberosInitiator::withCache;

    private final String service;
    private final GSSContext context;

    /** Runs an action as a subject that holds a ticket-granting ticket. */
    public interface Tickets {
        ByteString doAs(PrivilegedExceptionAction<ByteString> action) throws IOException, InterruptedException;
    }

    public KerberosInitiator(String service, ChannelBinding binding) throws FsException {
        this.service = service;
        GSSManager manager = Gss.manager();
        try {
            context = manager.createContext(
                    manager.createName(service, Gss.PRINCIPAL_NAME), Gss.KERBEROS, null, GSSContext.DEFAULT_LIFETIME);
            context.requestMutualAuth(true);
            context.setChannelBinding(binding);
        } catch (GSSException e) {
            throw noTicket(e);
        }
    }

    /** Asks the KDC for a ticket, and returns the token for the server. */
    public ByteString begin(Tickets tickets) throws IOException {
        try {
            return tickets.doAs(() -> {
                try {
                    return ByteString.copyFrom(context.initSecContext(new byte[0], 0, 0));
                } catch (GSSException e) {
                    throw noTicket(e);
                }
            });
        } catch (InterruptedException e) {
            throw FsException.interrupted();
        }
    }

    /** Fails unless the answer proves that the server has the service's key. */
    public void finish(ByteString answer) throws FsException {
        String reason = "it gave no proof";
        try {
            context.initSecContext(answer.toByteArray(), 0, answer.size());
            if (context.isEstablished() && context.getMutualAuthState()) {
                return;
            }
        } catch (GSSException | RuntimeException e) {
            reason = Gss.reason(e);
        }
        throw FsException.of(Code.EACCES, "The server is not %s (%s).", service, reason);
    }

    private FsException noTicket(GSSException failure) {
        String reason = Throwables.getRootCause(failure) instanceof IOException silence
                ? "the KDC does not answer: " + silence.getClass().getSimpleName()
                : Gss.reason(failure);
        return FsException.of(Code.EACCES, "Cannot get a Kerberos ticket for %s (%s).", service, reason);
    }

    private static ByteString withCache(PrivilegedExceptionAction<ByteString> action) throws FsException {
        Subject user = new Subject();
        Krb5LoginModule login = new Krb5LoginModule();
        login.initialize(user, null, Map.of(), Map.of("useTicketCache", "true", "doNotPrompt", "true"));
        try {
            login.login();
            login.commit();
            return Subject.doAs(user, action);
        } catch (LoginException e) {
            throw FsException.of(
                    Code.EACCES,
                    "You have no valid Kerberos ticket in %s; run kinit. Java reads only caches that are files, so set"
                            + " KRB5CCNAME=FILE:PATH if klist names another kind.",
                    System.getenv()
                            .getOrDefault(
                                    "KRB5CCNAME",
                                    "/tmp/krb5cc_"
                                            + Integer.toUnsignedString(
                                                    LocalUsers.self().getUid())));
        } catch (PrivilegedActionException e) {
            throw FsException.from(e.getException());
        }
    }
}
