package io.varve.meta.upkeep;

import com.google.common.primitives.Longs;
import io.varve.protocol.config.Units;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;

/** Says in plain words what is wrong with the chunk servers and their copies, and what is being done. */
final class HealthReport {
    private HealthReport() {}

    static void write(LeaderContext context, ServerRegistry registry, Repairs repairs, ClusterStatus.Builder status) {
        for (ServerDescriptor server : registry.all().stream()
                .sorted(Comparator.comparing(each -> each.info.getName()))
                .toList()) {
            long copies = context.state().chunks.chunksOn(server.id).getLongCardinality();
            if (server.isLeaving() && !server.isUp() && copies == 0) {
                // It is retired. The registry keeps it for the grace period, so that a restart does not undo that.
                continue;
            }
            status.addChunkServers(ChunkServerStatus.newBuilder()
                    .setServer(server.info)
                    .setUp(server.isUp())
                    .setDraining(server.isLeaving())
                    .setCapacityBytes(server.report.getCapacityBytes())
                    .setFreeBytes(server.freeBytes)
                    .setStoredBytes(server.storedBytes)
                    .setCopies(copies)
                    .setMaintenanceMillis(server.maintenanceLeft().toMillis())
                    .setMetrics(server.report.getMetrics()));
            status.addAllProblems(problems(context, server, copies));
        }
        status.setChunks(context.state().chunks.count())
                .setChunksAtRisk(repairs.atRisk() + repairs.crowded())
                .setChunksUnavailable(repairs.unavailable());
        Collection<Long> lost = repairs.lostBytesByChunk();
        if (!lost.isEmpty()) {
            status.addProblems(
                    ("Chunks with no sound copy of some bytes: %d. Every copy is damaged in the same %s, and the rest is"
                                    + " kept. 'varve fsck' names the files; restore, overwrite or delete them.")
                            .formatted(
                                    lost.size(),
                                    Units.describe(lost.stream()
                                            .mapToLong(Long::longValue)
                                            .sum())));
        }
        if (repairs.unavailable() > lost.size()) {
            status.addProblems("Chunks with no sound copy on a server that is up: %d. %s'varve fsck' names the files."
                    .formatted(
                            repairs.unavailable() - lost.size(),
                            registry.all().stream().allMatch(ServerDescriptor::isUp)
                                    ? ""
                                    : "Start the servers that are down; "));
        }
        if (repairs.atRisk() > 0) {
            status.addProblems(
                    "Chunks with too few copies: %d. %s"
                            .formatted(
                                    repairs.atRisk(),
                                    repairs.moves.running() > 0
                                            ? "They are being copied, those with the fewest first."
                                            : "They will be copied when a server with room can take them and any grace period is over."));
        }
        if (repairs.crowded() > 0) {
            status.addProblems(
                    ("Parts of coded chunks that share a host with another: %d. They will be moved when the cluster has"
                                    + " %d hosts with room.")
                            .formatted(repairs.crowded(), context.state().chunks.widestStripe()));
        }
        if (registry.isHeld()) {
            status.setDeletingOnHold(true)
                    .addProblems(
                            "The metadata is older than the data on the chunk servers, so nothing is being deleted."
                                    + " Only 'varve fsck --verify' finds the files that have been deleted or overwritten since."
                                    + " Restore a newer backup, or accept this one with 'varve admin resume-reclaiming'.");
        }
    }

    private static List<String> problems(LeaderContext context, ServerDescriptor server, long copies) {
        String name = "Chunk server " + server.info.getName() + " (" + server.info.getAddress() + ")";
        if (server.isLeaving()) {
            String why = server.draining ? " is being drained" : " came back with empty disks";
            return copies == 0
                    ? List.of()
                    : List.of(name + why + "; copies still to be made elsewhere: " + copies + ".");
        }
        if (!server.isUp()) {
            Duration down = Duration.ofNanos(context.now() - server.downSinceNanos);
            String plan = server.overdue
                    ? "its chunks are copied again where there is room. Start it, or retire it with 'varve admin decommission'."
                    : "its chunks will be copied again unless it is back within "
                            + Longs.max(
                                    1,
                                    context.settings().repairGrace().minus(down).toSeconds(),
                                    server.maintenanceLeft().toSeconds())
                            + " s.";
            return List.of(name + " has been down for " + down.toSeconds() + " s; " + plan);
        }
        List<String> problems = new ArrayList<>();
        server.report.getFailedDisksList().forEach(sentence -> problems.add(name + " has lost a disk: " + sentence));
        if (!server.hasRoomFor(0)) {
            problems.add(name + " is full; delete files or add a disk.");
        }
        return problems;
    }
}
