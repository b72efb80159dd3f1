package io.varve.protocol.rpc;

import java.io.IOException;

/** Makes and accepts one process's connections: the {@link Transport}, or the simulation's network. */
public interface Network extends Dialer {
    /** Reading from a connection pauses while that many of its calls are unanswered. */
    Listener listen(String address, Service service, int maxCallsPerConnection) throws IOException;
}
