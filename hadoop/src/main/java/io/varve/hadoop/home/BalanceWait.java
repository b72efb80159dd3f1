package io.varve.hadoop.home;

import io.varve.protocol.error.Waits;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import java.io.IOException;
import java.text.DateFormat;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.apache.hadoop.util.StringUtils;

/** {@code hdfs balancer}. The cluster balances itself, so this only waits for as long as that makes progress. */
final class BalanceWait extends HomeTool {
    private static final int NO_PROGRESS = -3;
    private static final Duration ITERATION = Duration.ofSeconds(5);

    @Override
    String usage() {
        return "[-threshold PERCENT] [-idleiterations N] [-policy datanode]";
    }

    @Override
    int run(List<String> arguments) throws IOException {
        String threshold = option("-threshold", "10", arguments);
        String idleLimit = option("-idleiterations", "5", arguments);
        // There is one block pool, so both policies mean the same.
        option("-policy", "", arguments);
        refuseTheRest(arguments);
        if (!threshold.matches("100|[1-9][0-9]?(\\.[0-9]+)?") || !idleLimit.matches("-1|[0-9]{1,9}")) {
            throw misuse();
        }
        System.out.println("Time Stamp               Iteration#  Bytes Already Moved  Bytes Left To Move");
        long first = -1;
        long least = Long.MAX_VALUE;
        for (int iteration = 0, idle = 0; ; iteration++) {
            long left = bytesToMove(status(), Double.parseDouble(threshold) / 100);
            first = first < 0 ? left : first;
            idle = left < least ? 0 : idle + 1;
            least = Math.min(least, left);
            System.out.printf(
                    "%-24s %10d  %19s  %18s%n",
                    DateFormat.getDateTimeInstance().format(System.currentTimeMillis()),
                    iteration,
                    StringUtils.byteDesc(Math.max(0, first - left)),
                    StringUtils.byteDesc(left));
            if (left == 0) {
                System.out.println("The cluster is balanced. Exiting...");
                return 0;
            } else if (idle == Integer.parseInt(idleLimit)) {
                System.out.println("No block has been moved for " + idle + " iterations. Exiting...");
                return NO_PROGRESS;
            }
            Waits.pause(ITERATION);
        }
    }

    /** What must move until each server's fullness is within the threshold, a fraction, of the cluster's. */
    static long bytesToMove(ClusterStatus status, double threshold) {
        List<ChunkServerStatus> servers = status.getChunkServersList().stream()
                .filter(server -> server.getUp() && !server.getDraining())
                .toList();
        double average = (double) servers.stream()
                        .mapToLong(ChunkServerStatus::getStoredBytes)
                        .sum()
                / Math.max(1, servers.stream().mapToLong(BalanceWait::room).sum());
        long surplus = 0;
        long lack = 0;
        for (ChunkServerStatus server : servers) {
            surplus += Math.max(0, server.getStoredBytes() - Math.round((average + threshold) * room(server)));
            lack += Math.max(0, Math.round((average - threshold) * room(server)) - server.getStoredBytes());
        }
        return Math.max(surplus, lack);
    }

    private static long room(ChunkServerStatus server) {
        return server.getStoredBytes() + server.getFreeBytes();
    }

    private static String option(String name, String otherwise, List<String> arguments) {
        return Objects.requireNonNullElse(StringUtils.popOptionWithArgument(name, arguments), otherwise);
    }
}
