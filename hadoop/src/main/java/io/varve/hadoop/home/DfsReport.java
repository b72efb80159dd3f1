package io.varve.hadoop.home;

import io.varve.protocol.error.ErrorLine;
import io.varve.protocol.wire.ChunkServerStatus;
import io.varve.protocol.wire.ClusterStatus;
import io.varve.protocol.wire.Server;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import org.apache.hadoop.util.StringUtils;

/** The text of {@code hdfs dfsadmin -report}, with chunk servers as datanodes and chunks as blocks. */
final class DfsReport {
    private record Section(String option, String title, Predicate<ChunkServerStatus> holds) {}

    private static final List<Section> SECTIONS = List.of(
            new Section("-live", "Live", ChunkServerStatus::getUp),
            new Section("-dead", "Dead", server -> !server.getUp()),
            new Section(
                    "-decommissioning", "Decommissioning", server -> server.getDraining() && server.getCopies() > 0),
            // Maintenance begins at once.
            new Section("-enteringmaintenance", "Entering maintenance", server -> false),
            new Section("-inmaintenance", "In maintenance", server -> server.getMaintenanceMillis() > 0));
    static final List<String> OPTIONS = SECTIONS.stream().map(Section::option).toList();

    private DfsReport() {}

    /** Lists the sections that the options name or, without options, all that are not empty. */
    static String of(ClusterStatus status, List<String> options) {
        long used = sumOfLive(status, ChunkServerStatus::getStoredBytes);
        long free = sumOfLive(status, ChunkServerStatus::getFreeBytes);
        StringBuilder text = new StringBuilder(status.getWritable() ? "" : "Safe mode is ON\n")
                .append(bytes("Configured Capacity", sumOfLive(status, ChunkServerStatus::getCapacityBytes)))
                .append(bytes("Present Capacity", used + free))
                .append(bytes("DFS Remaining", free))
                .append(bytes("DFS Used", used))
                .append(percent("DFS Used%", used, used + free))
                .append("Replicated Blocks:\n")
                .append("\tUnder replicated blocks: " + status.getChunksAtRisk() + "\n")
                .append("\tMissing blocks: " + status.getChunksUnavailable() + "\n\n")
                .append("-".repeat(49) + "\n");
        for (Section section : SECTIONS) {
            List<ChunkServerStatus> servers = status.getChunkServersList().stream()
                    .filter(section.holds())
                    .toList();
            if (options.isEmpty() ? !servers.isEmpty() : options.contains(section.option())) {
                text.append(section.title() + " datanodes (" + servers.size() + "):\n\n");
                servers.forEach(server -> text.append(describe(server)));
            }
        }
        return text.toString();
    }

    private static String describe(ChunkServerStatus status) {
        Server server = status.getServer();
        long capacity = status.getCapacityBytes();
        String state = status.getDraining()
                ? status.getCopies() == 0 ? "Decommissioned" : "Decommission in progress"
                : status.getMaintenanceMillis() > 0 ? "In maintenance" : "Normal";
        return ErrorLine.printable("Name: " + server.getAddress() + " (" + server.getName() + ")") + "\n"
                + ErrorLine.printable("Hostname: " + server.getHost()) + "\n"
                + (server.getRack().isEmpty() ? "" : ErrorLine.printable("Rack: /" + server.getRack()) + "\n")
                + "Decommission Status : " + state + "\n"
                + bytes("Configured Capacity", capacity)
                + bytes("DFS Used", status.getStoredBytes())
                + bytes("Non DFS Used", Math.max(0, capacity - status.getStoredBytes() - status.getFreeBytes()))
                + bytes("DFS Remaining", status.getFreeBytes())
                + percent("DFS Used%", status.getStoredBytes(), capacity)
                + percent("DFS Remaining%", status.getFreeBytes(), capacity)
                + "Num of Blocks: " + status.getCopies() + "\n\n\n";
    }

    private static long sumOfLive(ClusterStatus status, ToLongFunction<ChunkServerStatus> figure) {
        return status.getChunkServersList().stream()
                .filter(ChunkServerStatus::getUp)
                .mapToLong(figure)
                .sum();
    }

    private static String bytes(String label, long count) {
        return label + ": " + count + " (" + StringUtils.byteDesc(count) + ")\n";
    }

    private static String percent(String label, long part, long whole) {
        return label + ": " + StringUtils.formatPercent(whole == 0 ? 0 : (double) part / whole, 2) + "\n";
    }
}
