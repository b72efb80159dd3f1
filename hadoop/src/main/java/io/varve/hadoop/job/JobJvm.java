package io.varve.hadoop.job;

import io.varve.client.model.UserNames;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.identity.LocalUsers;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.util.ConfigUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.jspecify.annotations.Nullable;

/** What the JVM of a job's driver and those of its tasks have in common. */
public final class JobJvm {
    /** A variable in varve-job.xml. */
    private static final String REPLICATION = "varve.replication";

    private JobJvm() {}

    public static void addDefaults() {
        // Load Hadoop's defaults first, or they would be added later and override ours.
        ConfigUtil.loadResources();
        Configuration.addDefaultResource("varve-default.xml");
        Configuration.addDefaultResource("varve-job.xml");
        try {
            shipFilesAsIn(Config.find(null));
        } catch (IOException e) {
            // A program may name its cluster in fs.varve.conf, or need none. It is told at first use if it has none.
            System.setProperty(REPLICATION, "3");
        }
    }

    /** Gives the files that a job ships the cluster's replication, where Hadoop would ask for ten copies. */
    public static void shipFilesAsIn(Config cluster) throws IOException {
        System.setProperty(REPLICATION, cluster.get(Setting.REPLICATION).toString());
    }

    /** As {@link #addDefaults}, but the site files in a configuration folder override them. */
    public static void addDefaultsBelowSiteFiles() {
        addDefaults();
        // Hadoop has listed these already, and takes each name only once.
        List.of("./core-site.xml", "./mapred-site.xml").forEach(Configuration::addDefaultResource);
        // Not left to the file system's class, which a program that starts with FileContext has not loaded.
        Configuration.addDefaultResource("./varve-home.xml");
    }

    /** Only root can claim another name. */
    public static String localUser(@Nullable String claimed) {
        int uid = LocalUsers.self().getUid();
        return uid == 0 && claimed != null && !claimed.isEmpty() ? claimed : UserNames.user(uid);
    }

    /** Hadoop's own login fails for a uid that has no passwd entry. */
    public static void logIn(String user) throws IOException {
        UserGroupInformation.setConfiguration(new Configuration(false));
        UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(user));
        EnvironmentTokens.giveTo(UserGroupInformation.getLoginUser());
    }
}
