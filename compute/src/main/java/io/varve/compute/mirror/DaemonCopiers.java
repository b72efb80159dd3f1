package io.varve.compute.mirror;

import io.varve.client.api.VarveFs;
import io.varve.client.mirror.Copiers;
import io.varve.client.mirror.MirrorDirectory;
import io.varve.client.mirror.MirrorMeter;
import io.varve.compute.wire.ComputeRequest;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.identity.HostRole;
import io.varve.protocol.rpc.Connection;
import io.varve.protocol.rpc.Service;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.ClusterAccess;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.MetaRequest;
import io.varve.protocol.wire.MirrorProgress;
import io.varve.protocol.wire.MirrorShare;
import io.varve.protocol.wire.MirrorShareReply;
import io.varve.protocol.wire.ServiceDaemon;
import java.time.Duration;
import java.util.List;

/** Has the source's compute daemons copy the shares of a large round. */
public final class DaemonCopiers implements Copiers {
    /** A smaller round is over before the daemons have connected and warmed up. */
    private static final long LEAST_BYTES = 256 << 20;

    private static final Duration CALL_LIMIT = Duration.ofSeconds(20);

    private final Transport transport;
    private final MirrorDirectory source;
    private final MirrorShare share;

    /** @param access the default instance if the target is in the same cluster */
    public DaemonCopiers(Transport transport, MirrorDirectory source, MirrorDirectory target, ClusterAccess access) {
        this.transport = transport;
        this.source = source;
        share = MirrorShare.newBuilder()
                .setDirectory(source.handle().getInode())
                .setPath(source.path().toBytes())
                .setTargetCluster(target.cluster())
                .setTargetPath(target.path().toBytes())
                .setAccess(access)
                .build();
    }

    /** The addresses of the cluster's compute daemons that are up. */
    public static List<String> daemons(VarveFs fs) throws FsException {
        return MirrorDirectory.ask(fs, MetaRequest.newBuilder().setStatus(Empty.getDefaultInstance()))
                .getStatus()
                .getDaemonsList()
                .stream()
                .filter(each -> each.getUp() && each.getDaemon().getRole() == ServiceDaemon.Role.COMPUTE)
                .map(each -> each.getDaemon().getAddress())
                .toList();
    }

    @Override
    public List<String> available(long bytes) throws FsException {
        return bytes < LEAST_BYTES ? List.of() : daemons(source.fs());
    }

    @Override
    public void copy(String copier, long round, int index, long bandwidth, MirrorMeter meter) throws FsException {
        ComputeRequest request = ComputeRequest.newBuilder()
                .setCaller(source.caller())
                .setMirrorShare(
                        share.toBuilder().setRound(round).setIndex(index).setBandwidth(bandwidth))
                .build();
        try (Connection daemon = Waits.await(transport.to(HostRole.COMPUTE).connect(copier, Service.NONE))) {
            MirrorShareReply last = MirrorShareReply.getDefaultInstance();
            while (!last.getDone()) {
                MirrorProgress before = last.getProgress();
                last = Waits.await(daemon.call(request, MirrorShareReply.parser(), CALL_LIMIT));
                meter.add(
                        last.getProgress().getChanges() - before.getChanges(),
                        last.getProgress().getBytes() - before.getBytes());
            }
        }
    }
}
