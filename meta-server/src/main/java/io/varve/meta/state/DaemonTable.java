package io.varve.meta.state;

import io.varve.protocol.wire.ServiceDaemon;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The compute and web daemons that the cluster should have. */
public final class DaemonTable {
    private final Map<String, ServiceDaemon> byAddress = new TreeMap<>();

    public DaemonTable(List<ServiceDaemon> daemons) {
        daemons.forEach(daemon -> byAddress.put(daemon.getAddress(), daemon));
    }

    public List<ServiceDaemon> all() {
        return List.copyOf(byAddress.values());
    }

    public boolean has(ServiceDaemon daemon) {
        return Objects.equals(daemon, byAddress.get(daemon.getAddress()));
    }

    /** It replaces whatever had its address. */
    public void put(ServiceDaemon daemon) {

        byAddress.put(daemon.getAddress(), daemon);
    }

    public void forget(String address) {
        byAddress.remove(address);
    }
}
