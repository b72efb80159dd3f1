package io.varve.hadoop.fs;

import io.varve.protocol.config.Config;
import io.varve.protocol.identity.KerberosInitiator;
import io.varve.protocol.rpc.KerberosPass;
import java.io.IOException;
import java.util.Objects;
import org.apache.hadoop.security.UserGroupInformation;

/** Gives Varve's client the Kerberos login of a Hadoop user, who may have a keytab or be a proxy's user. */
final class KerberosLogins {
    private KerberosLogins() {}

    /** The configuration with which that user connects. A name that comes with neither a ticket nor a proxy is ignored. */
    static Config of(Config config, UserGroupInformation user) throws IOException {
        if (!KerberosPass.isNeeded(config)) {
            return config;
        }
        UserGroupInformation holder = Objects.requireNonNullElse(user.getRealUser(), user);
        String onBehalfOf = user.getRealUser() == null ? "" : user.getShortUserName();
        if (!holder.hasKerberosCredentials()) {
            return onBehalfOf.isEmpty() ? config : KerberosPass.with(config, "", KerberosInitiator.CACHE, onBehalfOf);
        }
        KerberosInitiator.Tickets tickets = action -> {
            holder.checkTGTAndReloginFromKeytab();
            return holder.doAs(action);
        };
        return KerberosPass.with(config, holder.getUserName(), tickets, onBehalfOf);
    }
}
