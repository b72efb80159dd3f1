package io.varve.protocol.rpc;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.varve.protocol.identity.Peer;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The connections of those who come to join or for a Kerberos pass. Anyone can make one, so they are few, brief and small. */
final class Guests {
    private static final long STAY_SECONDS = 30;

    private final @Nullable Service service;
    private final Semaphore places;
    private final int maxBytes;

    /** Under Kerberos every program of a user begins as a guest, and Active Directory's tickets reach 48,000 bytes. */
    Guests(@Nullable Service service, boolean kerberos) {
        this.service = service;
        places = new Semaphore(kerberos ? 256 : 16);
        maxBytes = kerberos ? 64 << 10 : 16 << 10;
    }

    void admit(Channel channel, String name, Peer guest) {
        if (service == null || !places.tryAcquire()) {
            channel.close();
            return;
        }
        var eviction = channel.eventLoop().schedule(() -> channel.close(), STAY_SECONDS, TimeUnit.SECONDS);
        channel.closeFuture().addListener(closed -> {
            eviction.cancel(false);
            places.release();
        });
        channel.pipeline().addLast(new Allowance());
        new NettyConnection(channel, name, guest, service, 1);
    }

    private final class Allowance extends ChannelInboundHandlerAdapter {
        private long receivedBytes;

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            ByteBuf bytes = (ByteBuf) message;
            receivedBytes += bytes.readableBytes();
            if (receivedBytes <= maxBytes) {
                context.fireChannelRead(bytes);
            } else {
                bytes.release();
                context.close();
            }
        }
    }
}
