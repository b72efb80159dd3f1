package io.varve.hadoop.submit;

import io.varve.hadoop.fs.VarveFileSystem;
import io.varve.hadoop.job.JobJvm;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;
import org.jspecify.annotations.Nullable;

/** Makes Varve the cluster of the jobs that this JVM submits. */
public final class VarveClientProvider extends ClientProtocolProvider {
    private static volatile boolean replacesYarn;

    /** A driver that Varve starts gets Varve's scheduler even if it asks for YARN. */
    static void replaceYarn() {
        replacesYarn = true;
    }

    @Override
    public @Nullable ClientProtocol create(Configuration conf) throws IOException {
        String framework = conf.get("mapreduce.framework.name", "");
        if (!framework.equals("varve") && !(framework.equals("yarn") && (replacesYarn || standsForHdfs(conf)))) {
            return null;
        }
        // A site's files may name the archive from which YARN's tasks took Hadoop. Varve's tasks have their own.
        conf.set(MRJobConfig.MAPREDUCE_APPLICATION_FRAMEWORK_PATH, "");
        if (!replacesYarn) {
            // Some other script has started this JVM, with the class path that 'hadoop classpath' prints.
            JobJvm.addDefaultsBelowSiteFiles();
        }
        return new VarveClientProtocol(conf);
    }

    @Override
    public @Nullable ClientProtocol create(InetSocketAddress address, Configuration conf) throws IOException {
        return create(conf);
    }

    @Override
    public void close(ClientProtocol client) {
        // Nothing to close: the connection is shared by the whole JVM.
    }

    /** Then the settings are the old cluster's, on whose YARN the job's paths would still mean HDFS. */
    private static boolean standsForHdfs(Configuration conf) throws IOException {
        return "hdfs".equalsIgnoreCase(FileSystem.getDefaultUri(conf).getScheme())
                && VarveFileSystem.isConfiguredCluster(FileSystem.get(conf));
    }
}
