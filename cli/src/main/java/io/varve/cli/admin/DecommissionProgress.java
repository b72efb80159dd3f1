package io.varve.cli.admin;

import io.varve.client.api.ClusterAdmin;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Code;
import java.time.Duration;
import java.util.List;

/** Reports on a chunk server that is being decommissioned, until it holds nothing. */
final class DecommissionProgress {
    private static final Duration POLL = Duration.ofMillis(500);
    private static final Duration STALL_LIMIT = Duration.ofMinutes(10);

    private DecommissionProgress() {}

    static void follow(ClusterAdmin admin, String server) throws FsException {
        long shown = -1;
        for (long changedAt = System.nanoTime(); ; Waits.pause(POLL)) {
            ClusterStatus status = admin.status();
            long left = copiesLeft(status, server);
            if (left == 0) {
                System.out.println(server + " holds no copies and can be switched off.");
                return;
            }
            if (left != shown) {
                System.out.println(server + ": " + left + (left == 1 ? " copy" : " copies") + " left to move");
                shown = left;
                changedAt = System.nanoTime();
            } else if (System.nanoTime() - changedAt > STALL_LIMIT.toNanos()) {
                throw FsException.of(
                        Code.EBUSY,
                        "No copy has left %s for %d minutes, so keep it running; 'varve status' says why.",
                        server,
                        STALL_LIMIT.toMinutes());
            }
        }
    }

    /** Sums over all entries with that name, since a server whose disks were replaced is listed twice. */
    private static long copiesLeft(ClusterStatus status, String server) throws FsException {
        List<ChunkServerStatus> named = status.getChunkServersList().stream()
                .filter(each -> each.getServer().getName().equalsIgnoreCase(server)
                        || each.getServer().getAddress().equalsIgnoreCase(server))
                .toList();
        if (!named.isEmpty() && named.stream().noneMatch(ChunkServerStatus::getDraining)) {
            throw FsException.of(Code.EINTR, "%s has been put back in service.", server);
        }
        return named.stream().mapToLong(ChunkServerStatus::getCopies).sum();
    }
}
