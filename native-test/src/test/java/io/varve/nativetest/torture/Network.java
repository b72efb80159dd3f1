package io.varve.nativetest.torture;

import com.google.common.base.Preconditions;
import io.varve.nativetest.harness.Shell;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A network namespace for each machine. They are routed through this process's own, where nftables cuts the links. */
final class Network {
    private final Shell shell = Shell.in(Path.of("/"));
    /** Each namespace is kept alive by a process that reads from a pipe of ours, and so ends when this JVM does. */
    private final Map<String, Process> holders = new LinkedHashMap<>();

    private int cuts;

    Network(List<String> machines) throws IOException {
        if (!shell.ok("ip -oneline link show up").isEmpty()) {
            throw new IllegalStateException("This needs an empty network namespace; run it with 'make torture'.");
        }
        shell.ok("ip link set lo up; echo 1 > /proc/sys/net/ipv4/ip_forward");
        for (String machine : machines) {
            Process holder = new ProcessBuilder("unshare", "--net", "sh", "-c", "echo; exec cat").start();
            Preconditions.checkState(holder.getInputStream().read() >= 0, "Cannot make a network namespace.");
            holders.put(machine, holder);
            shell.with("PID", holder.pid()).with("N", holders.size()).ok("""
                    ip link add "to$N" type veth peer name uplink netns "$PID"
                    ip address add "10.77.$N.1/24" dev "to$N"
                    ip link set "to$N" up
                    nsenter --net --target "$PID" ip -batch - <<END
                    link set lo up
                    address add 10.77.$N.2/24 dev uplink
                    link set uplink up
                    route add default via 10.77.$N.1
                    END""");
        }
    }

    String address(String machine) {
        return "10.77." + (List.copyOf(holders.keySet()).indexOf(machine) + 1) + ".2";
    }

    /** The prefix that runs a command on that machine. It gets its own session, and so its own share of the CPU. */
    List<String> on(String machine) {
        return List.of(
                "nsenter",
                "--net",
                "--target",
                Long.toString(holders.get(machine).pid()));
    }

    /** Drops all packets between the two sides. Running the result restores the link. */
    Runnable cut(Collection<String> side, Collection<String> other) {
        return filter(between(side, other) + " drop; " + between(other, side) + " drop");
    }

    Runnable isolate(Collection<String> side) {
        return cut(
                side,
                holders.keySet().stream()
                        .filter(machine -> !side.contains(machine))
                        .toList());
    }

    /** Lets requests through, and breaks each connection as its server answers. */
    Runnable loseReplies(Collection<String> servers, Collection<String> clients) {
        return filter(between(servers, clients) + " tcp flags & (syn | rst) == 0 reject with tcp reset");
    }

    private Runnable filter(String rules) {
        String table = "table ip cut" + ++cuts;
        shell.with("RULES", table + " { chain links { type filter hook forward priority 0; " + rules + "; }; }")
                .ok("nft \"$RULES\"");
        return () -> shell.ok("nft delete " + table);
    }

    private String between(Collection<String> from, Collection<String> to) {
        return "ip saddr " + set(from) + " ip daddr " + set(to);
    }

    private String set(Collection<String> machines) {
        return machines.stream().map(this::address).collect(Collectors.joining(", ", "{ ", " }"));
    }
}
