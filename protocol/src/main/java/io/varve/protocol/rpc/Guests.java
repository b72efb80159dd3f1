package io.varve.protocol.rpc;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.varve.protocol.identity.Peer;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The connections of those who come to join. Anyone can make one, so they are few, brief and small. */
final class Guests {
    private static final int MAX_AT_ONCE = 16;
    private static final long STAY_SECONDS = 30;
    private static final int MAX_BYTES = 16 << 10;

    private final @Nullable Service service;
    private final Semaphore places = new Semaphore(MAX_AT_ONCE);

    Guests(@Nullable Service service) {
        this.service = service;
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

    private static final class Allowance extends ChannelInboundHandlerAdapter {
        private long receivedBytes;

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            ByteBuf bytes = (ByteBuf) message;
            receivedBytes += bytes.readableBytes();
            if (receivedBytes <= MAX_BYTES) {
                context.fireChannelRead(bytes);
            } else {
                bytes.release();
                context.close();
            }
        }
    }
}
