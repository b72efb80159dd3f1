package io.varve.cli.cluster;

import com.google.common.base.Splitter;
import com.google.common.net.InetAddresses;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.IOException;
import java.net.BindException;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Picks loopback ports outside the ephemeral range, so that no outgoing connection can take a port while its server is
 * down.
 */
final class FreePorts {
    static final String HOST = "127.0.0.1";
    private static final Path EPHEMERAL_RANGE = Path.of("/proc/sys/net/ipv4/ip_local_port_range");
    private static final int FIRST = 10_000;
    private static final int LAST = 65_535;
    private static final int MAX_TRIES = 2000;

    private final Iterator<Integer> candidates;
    private final Set<Integer> unused;

    /** {@code taken} holds the ports of configured servers, which look free while those servers are stopped. */
    FreePorts(Set<Integer> taken) throws IOException {
        // Not readString, which reads in two steps: a sysctl file returns data only for a read at offset 0.
        List<Integer> ephemeral = Splitter.onPattern("\\s+")
                .splitToStream(Files.readAllLines(EPHEMERAL_RANGE).get(0).strip())
                .map(Integer::valueOf)
                .toList();
        List<Integer> outside = IntStream.rangeClosed(FIRST, LAST)
                .filter(port -> port < ephemeral.get(0) || port > ephemeral.get(1))
                .boxed()
                .collect(Collectors.toCollection(ArrayList::new));
        if (outside.size() < MAX_TRIES) {
            // This machine has made nearly every port ephemeral.
            outside = IntStream.rangeClosed(FIRST, LAST).boxed().collect(Collectors.toCollection(ArrayList::new));
        }
        outside.removeAll(taken);
        unused = new HashSet<>(outside);
        Collections.shuffle(outside);
        candidates = outside.stream().limit(MAX_TRIES).iterator();
    }

    int next() throws IOException {
        while (candidates.hasNext()) {
            int port = candidates.next();
            if (unused.remove(port) && isFree(port)) {
                return port;
            }
        }
        throw FsException.of(Code.EBUSY, "There is no free port on %s; is the loopback interface up?", HOST);
    }

    /** The first of two consecutive free ports. */
    int nextTwo() throws IOException {
        int port = next();
        while (!unused.remove(port + 1) || !isFree(port + 1)) {
            port = next();
        }
        return port;
    }

    private static boolean isFree(int port) throws IOException {
        try {
            new ServerSocket(port, 1, InetAddresses.forString(HOST)).close();
            return true;
        } catch (BindException e) {
            return false;
        }
    }
}
