package io.varve.cli.job;

import io.netty.channel.IoEvent;
import io.netty.channel.IoEventLoopGroup;
import io.netty.channel.IoRegistration;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandle;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollIoOps;
import io.netty.channel.unix.FileDescriptor;
import io.varve.protocol.daemon.Threads;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Notices that the reader of stdout has gone even while there is nothing to write, as {@code tail -f} does. */
final class ClosedPipe implements EpollIoHandle {
    private static final int STDOUT = 1;

    private final FileDescriptor stdout = new FileDescriptor(STDOUT);
    private final Runnable action;

    private ClosedPipe(Runnable action) {
        this.action = action;
    }

    /** The watch lasts until the process exits. */
    static void watch(Runnable action) throws IOException {
        if (Files.readSymbolicLink(Path.of("/proc/self/fd/" + STDOUT))
                .toString()
                .startsWith("pipe:")) {
            IoEventLoopGroup loop =
                    new MultiThreadIoEventLoopGroup(1, Threads.named("varve-stdout"), EpollIoHandler.newFactory());
            loop.next().register(new ClosedPipe(action)).addListener(registered -> {
                if (registered.getNow() instanceof IoRegistration registration) {
                    registration.submit(EpollIoOps.EPOLLERR);
                }
            });
        }
    }

    @Override
    public FileDescriptor fd() {
        return stdout;
    }

    @Override
    public void handle(IoRegistration registration, IoEvent event) {
        registration.cancel();
        action.run();
    }

    @Override
    public void close() {}
}
