package io.varve.hadoop.job;

import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.util.ConfigUtil;
import org.apache.hadoop.security.UserGroupInformation;

/** What the JVM of a job's driver and those of its tasks have in common. */
public final class JobJvm {
    private static final String LOG = "org.slf4j.simpleLogger.";
    /** Shows the job's own messages and its progress, and hides Hadoop's internal logging. */
    private static final Map<String, String> LOGGING = Map.ofEntries(
            Map.entry("defaultLogLevel", "info"),
            Map.entry("showThreadName", "false"),
            Map.entry("showShortLogName", "true"),
            Map.entry("log.varve", "warn"),
            Map.entry("log.org.apache.hadoop", "warn"),
            Map.entry("log.org.apache.hadoop.examples", "info"),
            Map.entry("log.org.apache.hadoop.mapred.Task", "error"),
            Map.entry("log.org.apache.hadoop.mapreduce.Job", "info"),
            Map.entry("log.org.apache.hadoop.mapreduce.JobResourceUploader", "error"),
            Map.entry("log.org.apache.hadoop.mapreduce.lib.output.FileOutputCommitter", "error"),
            Map.entry("log.org.apache.hadoop.util.NativeCodeLoader", "error"));

    private JobJvm() {}

    /** Must come before any class that logs is loaded. */
    public static void setUpLogging() {
        LOGGING.forEach((key, value) -> System.getProperties().putIfAbsent(LOG + key, value));
    }

    public static void addDefaults(Config config) throws IOException {
        System.setProperty("varve.replication", config.get(Setting.REPLICATION).toString());
        // Load Hadoop's defaults first, or they would be added later and override ours.
        ConfigUtil.loadResources();
        Configuration.addDefaultResource("varve-default.xml");
        Configuration.addDefaultResource("varve-job.xml");
    }

    /** Hadoop's own login fails for a uid that has no passwd entry. */
    public static void logIn(String user) {
        UserGroupInformation.setConfiguration(new Configuration(false));
        UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(user));
    }
}
