package io.varve.meta.state;

import io.varve.protocol.wire.ServiceDaemon;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The compute and web daemons that the cluster should have. */
public final class DaemonTable {
    private final Map<String, ServiceDaemon> byKey = new TreeMap<>();

    DaemonTable(List<ServiceDaemon> daemons) {
        daemons.forEach(this::put);
    }

    /** The address alone would not do, since every host can have a web daemon at the same loopback address. */
    public static String key(ServiceDaemon daemon) {
        return daemon.getAddress() + " " + daemon.getIdentity();
    }

    public List<ServiceDaemon> all() {
        return List.copyOf(byKey.values());
    }

    public boolean has(ServiceDaemon daemon) {
        return Objects.equals(daemon, byKey.get(key(daemon)));
    }

    /** It replaces whatever had its key. */
    public void put(ServiceDaemon daemon) {
        byKey.put(key(daemon), daemon);
    }

    public void forget(ServiceDaemon daemon) {
        byKey.remove(key(daemon));
    }
}
