package io.varve.hadoop.submit;

import io.varve.client.model.UserNames;
import io.varve.hadoop.fs.ClusterAccess;
import io.varve.hadoop.job.JobJvm;
import io.varve.protocol.config.Config;
import io.varve.protocol.identity.Gss;
import io.varve.protocol.rpc.KerberosPass;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonConfigurationKeysPublic;

/** Makes Hadoop's user in a driver the one whom the cluster sees. */
final class DriverLogin {
    private DriverLogin() {}

    static void run() throws IOException {
        Configuration site = new Configuration(false);
        site.addResource("core-site.xml");
        String user = JobJvm.localUser(System.getenv("HADOOP_USER_NAME"));
        try {
            Config cluster = ClusterAccess.cluster(site);
            if (KerberosPass.isNeeded(cluster)) {
                Gss.followEnvironment();
                if (site.getTrimmed(CommonConfigurationKeysPublic.HADOOP_SECURITY_AUTHENTICATION, "")
                        .equalsIgnoreCase("kerberos")) {
                    // The program may log in from a keytab, which needs Hadoop's own login.
                    return;
                }
                user = UserNames.user(KerberosPass.self(cluster).getUid());
            }
        } catch (IOException e) {
            // Some programs need no cluster. The others meet this error again, and report it.
        }
        JobJvm.logIn(user);
    }
}
