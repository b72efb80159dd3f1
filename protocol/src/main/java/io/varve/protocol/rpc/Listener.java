package io.varve.protocol.rpc;

/** A server's sockets. Closing it also closes the connections that it accepted. */
public interface Listener extends AutoCloseable {
    /** Callers see their calls fail, and connect again. */
    void dropConnections();

    @Override
    void close();
}
