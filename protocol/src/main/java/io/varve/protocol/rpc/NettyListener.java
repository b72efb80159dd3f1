package io.varve.protocol.rpc;

import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.ChannelMatchers;

/** A server's Netty channels. */
final class NettyListener implements Listener {
    private static final long CLOSE_LIMIT_MILLIS = 5000;

    private final ChannelGroup channels;

    NettyListener(ChannelGroup channels) {
        this.channels = channels;
    }

    @Override
    public void dropConnections() {
        channels.close(ChannelMatchers.isNonServerChannel());
    }

    @Override
    public void close() {
        channels.close().awaitUninterruptibly(CLOSE_LIMIT_MILLIS);
    }
}
