package io.varve.protocol.identity;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import com.sun.security.jgss.ExtendedGSSContext;
import com.sun.security.jgss.InquireType;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.KerberosLogin;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedActionException;
import java.security.PrivilegedExceptionAction;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Set;
import javax.security.auth.Subject;
import javax.security.auth.kerberos.KerberosPrincipal;
import javax.security.auth.kerberos.KeyTab;
import org.ietf.jgss.ChannelBinding;
import org.ietf.jgss.GSSContext;
import org.ietf.jgss.GSSCredential;
import org.ietf.jgss.GSSException;
import org.ietf.jgss.GSSManager;
import org.ietf.jgss.Oid;
import org.jspecify.annotations.Nullable;

/** Checks tickets with a server's keytab. That is read again when it changes, and the KDC is never asked. */
public final class KerberosAcceptor {
    private static final DateTimeFormatter KERBEROS_TIME = DateTimeFormatter.ofPattern("uuuuMMddHHmmssX");

    private final Path file;
    private final String service;
    /** With its at sign. */
    private final String realm;

    private final KerberosUsers users;

    /** The answer is the token that proves this server to the client. */
    public record Accepted(KerberosLogin login, ByteString answer) {}

    /** Takes tickets for any principal in the keytab whose first component is the service. */
    public KerberosAcceptor(Config config, String service) throws FsException {
        this.service = service;
        realm = config.get(Setting.KERBEROS_PRINCIPAL).replaceFirst("[^@]*", "");
        file = config.resolve(config.get(Setting.KERBEROS_KEYTAB));
        users = new KerberosUsers(config);
    }

    /** The first component of a principal. */
    public static String serviceOf(String principal) {
        return principal.replaceFirst("(?s)[/@].*", "");
    }

    /**
     * It blocks while it looks users up.
     *
     * @param token of Kerberos or, without a binding, of SPNEGO with Kerberos as the first choice
     * @param onBehalfOf empty unless the ticket's holder wants to act as another user
     * @throws FsException with EACCES if the ticket proves nothing, and with EPERM if the rules do not allow the login
     */
    public Accepted accept(ByteString token, @Nullable ChannelBinding binding, String onBehalfOf) throws FsException {
        if (!Files.isReadable(file)) {
            throw FsException.of(Code.EACCES, "The server cannot read its keytab, %s.", file);
        }
        GSSManager manager = Gss.manager();
        KeyTab keys = KeyTab.getUnboundInstance(file.toFile());
        // A token wrapped in SPNEGO would depend on the JDK to hand the binding on to Kerberos.
        Oid[] mechanisms = binding == null ? new Oid[] {Gss.KERBEROS, Gss.SPNEGO} : new Oid[] {Gss.KERBEROS};
        PrivilegedExceptionAction<GSSCredential> credential = () -> manager.createCredential(
                null, GSSCredential.INDEFINITE_LIFETIME, mechanisms, GSSCredential.ACCEPT_ONLY);
        try {
            GSSContext context = manager.createContext(
                    Subject.doAs(new Subject(false, Set.of(), Set.of(), Set.of(keys)), credential));
            if (binding != null) {
                context.setChannelBinding(binding);
            }
            byte[] answer = context.acceptSecContext(token.toByteArray(), 0, token.size());
            if (!context.isEstablished()) {
                throw refused("it is not of Kerberos");
            }
            // The name in a ticket is not sealed, and for one that the keytab lacks the JDK tries another's key.
            String target = context.getTargName().toString();
            if (!serviceOf(target).equals(service) || keys.getKeys(new KerberosPrincipal(target)).length == 0) {
                throw refused("it is for " + target);
            }
            // The keytab ignores letter case and the JDK's replay cache does not, so only one spelling may pass.
            String host = target.substring(service.length(), target.lastIndexOf('@'));
            if (binding == null && !target.equals(service + Ascii.toLowerCase(host) + realm)) {
                throw refused("%s needs a host in lower case, and %s".formatted(target, realm));
            }
            String authenticated =
                    (String) ((ExtendedGSSContext) context).inquireSecContext(InquireType.KRB5_GET_AUTHTIME);
            return new Accepted(
                    users.login(context.getSrcName().toString(), onBehalfOf)
                            .setAuthenticatedMillis(OffsetDateTime.parse(authenticated, KERBEROS_TIME)
                                    .toInstant()
                                    .toEpochMilli())
                            .build(),
                    answer == null ? ByteString.EMPTY : ByteString.copyFrom(answer));
        } catch (PrivilegedActionException e) {
            throw refused(Gss.reason(e.getException()));
        } catch (GSSException | RuntimeException e) {
            throw refused(Gss.reason(e));
        }
    }

    private FsException refused(String reason) {
        return FsException.of(
                Code.EACCES,
                "The ticket is not valid for the service %s in the server's keytab (%s).",
                service,
                reason);
    }
}
