package io.varve.compute.mirror;

import com.google.protobuf.ByteString;
import io.varve.client.api.VarveClient;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.model.ClusterPath;
import io.varve.protocol.config.Config;
import io.varve.protocol.config.Setting;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Caller;
import io.varve.protocol.wire.Handle;
import java.nio.file.Path;

/**
 * What a compute daemon lends to mirrors.
 *
 * @param scratch a folder that only the daemon can enter, and that it empties when it starts
 */
public record MirrorHost(Config config, VarveClient client, Transport transport, Path scratch) {
    String cluster() throws FsException {
        return config.get(Setting.CLUSTER_ID).toString();
    }

    MirrorDirectory source(Caller owner, long directory, ByteString path) throws FsException {
        return new MirrorDirectory(
                client,
                owner,
                cluster(),
                ClusterPath.of(path),
                Handle.newBuilder().setInode(directory).build());
    }
}
