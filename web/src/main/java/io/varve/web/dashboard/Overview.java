package io.varve.web.dashboard;

import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Server;
import io.varve.web.cluster.ClusterWatch;
import io.varve.web.cluster.Sample;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The cluster's health and servers as JSON for the dashboard. */
record Overview(
        long now,
        long reportedMillis,
        @Nullable String outage,
        @Nullable Health health,
        List<Sample> samples) {
    record Health(
            String id,
            boolean writable,
            List<String> problems,
            long totalBytes,
            long availableBytes,
            long inodes,
            int clients,
            long chunks,
            long atRisk,
            long unavailable,
            long repairTotal,
            List<MetaServer> metaServers,
            List<ChunkServer> chunkServers,
            List<Daemon> daemons) {}

    record Daemon(String name, String address, String host, boolean up) {}

    record MetaServer(String address, boolean up, boolean leader) {}

    record ChunkServer(
            String name,
            String address,
            String host,
            String rack,
            boolean up,
            boolean draining,
            long capacityBytes,
            long freeBytes,
            long storedBytes,
            long copies) {}

    static Overview of(ClusterWatch watch, long samplesAfterMillis) throws FsException {
        ClusterWatch.Report report = watch.fresh();
        ClusterStatus status = report.status();
        return new Overview(
                System.currentTimeMillis(),
                report.millis(),
                report.outage(),
                status == null ? null : health(status, report.repairTotal()),
                watch.samplesAfter(samplesAfterMillis));
    }

    private static Health health(ClusterStatus status, long repairTotal) {
        return new Health(
                status.getClusterId(),
                status.getWritable(),
                status.getProblemsList(),
                status.getSpace().getTotalBytes(),
                status.getSpace().getAvailableBytes(),
                status.getSpace().getInodes(),
                status.getClients(),
                status.getChunks(),
                status.getChunksAtRisk(),
                status.getChunksUnavailable(),
                repairTotal,
                status.getMetaServersList().stream()
                        .map(member -> new MetaServer(member.getAddress(), member.getUp(), member.getLeader()))
                        .toList(),
                status.getChunkServersList().stream().map(Overview::chunkServer).toList(),
                status.getDaemonsList().stream()
                        .map(each -> new Daemon(
                                each.getDaemon().getName(),
                                each.getDaemon().getAddress(),
                                each.getDaemon().getHost(),
                                each.getUp()))
                        .toList());
    }

    private static ChunkServer chunkServer(ChunkServerStatus status) {
        Server server = status.getServer();
        return new ChunkServer(
                server.getName(),
                server.getAddress(),
                server.getHost(),
                server.getRack(),
                status.getUp(),
                status.getDraining(),
                status.getCapacityBytes(),
                status.getFreeBytes(),
                status.getStoredBytes(),
                status.getCopies());
    }
}
