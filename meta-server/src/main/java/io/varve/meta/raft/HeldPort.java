package io.varve.meta.raft;

import com.google.common.net.HostAndPort;
import com.google.common.util.concurrent.Uninterruptibles;
import io.varve.protocol.daemon.Threads;
import io.varve.protocol.error.FsException;
import io.varve.protocol.wire.Code;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.time.Duration;

/** Keeps a port for later, and hangs up on whoever calls. A wrong address or a firewall then shows before it matters. */
final class HeldPort implements Closeable {
    private final ServerSocket socket = new ServerSocket();
    private final Thread acceptor = Threads.named("varve-port").newThread(this::hangUp);

    HeldPort(String address) throws IOException {
        HostAndPort parts = HostAndPort.fromString(address);
        try {
            socket.bind(new InetSocketAddress(parts.getHost(), parts.getPort()));
        } catch (IOException e) {
            socket.close();
            throw FsException.of(Code.EBUSY, "Cannot listen on %s (%s).", address, e.getMessage());
        }
        acceptor.start();
    }

    /** The port is free once this returns. */
    @Override
    public void close() throws IOException {
        socket.close();
        Uninterruptibles.joinUninterruptibly(acceptor);
    }

    private void hangUp() {
        while (!socket.isClosed()) {
            try {
                socket.accept().close();
            } catch (IOException e) {
                Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(10));
            }
        }
    }
}
