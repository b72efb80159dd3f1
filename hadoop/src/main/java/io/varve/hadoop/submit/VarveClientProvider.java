package io.varve.hadoop.submit;

import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;
import org.jspecify.annotations.Nullable;

/** Makes Varve the cluster of the jobs that a driver started by {@link JarMain} submits. */
public final class VarveClientProvider extends ClientProtocolProvider {
    @Override
    public @Nullable ClientProtocol create(Configuration conf) {
        Submitter submitter = Submitter.current();
        // A driver that asks for YARN gets Varve's scheduler. One that asks for "local" gets Hadoop's local runner.
        String framework = conf.get("mapreduce.framework.name", "");
        return submitter != null && (framework.equals("varve") || framework.equals("yarn"))
                ? new VarveClientProtocol(submitter, conf)
                : null;
    }

    @Override
    public @Nullable ClientProtocol create(InetSocketAddress address, Configuration conf) {
        return create(conf);
    }

    @Override
    public void close(ClientProtocol client) {
        // Nothing to close: the connection is shared by the whole JVM.
    }
}
