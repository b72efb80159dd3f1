package io.varve.web.http;

import io.netty.channel.Channel;
import io.netty.channel.DefaultMaxMessagesRecvByteBufAllocator;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.util.ReferenceCountUtil;
import io.varve.protocol.error.FsException;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** What has arrived on a connection and is not yet used. While it is full, the socket is left unread. */
final class Inbox {
    private static final int FULL_BYTES = 512 << 10;
    // A read may become hundreds of messages, so reads are small until a handler, which knows the user, asks for a
    // body.
    private static final int SMALL_READ_BYTES = 2 << 10;
    private static final int LARGE_READ_BYTES = 64 << 10;
    /** However small a part is, it keeps the buffer of its read alive. */
    private static final long BYTES_PER_PART = 16 << 10;

    private final Channel channel;
    private final Deque<HttpObject> messages = new ArrayDeque<>();
    private long bytes;
    private boolean ended;
    private volatile boolean streaming;

    Inbox(Channel channel) {
        this.channel = channel;
        channel.config().setRecvByteBufAllocator(new DefaultMaxMessagesRecvByteBufAllocator() {
            @Override
            public ExtendedHandle newHandle() {
                return new MaxMessageHandle() {
                    @Override
                    public int guess() {
                        return streaming ? LARGE_READ_BYTES : SMALL_READ_BYTES;
                    }
                };
            }
        });
    }

    void setStreaming(boolean bodyIsWanted) {
        streaming = bodyIsWanted;
    }

    synchronized void add(HttpObject message) {
        messages.add(message);
        account(weight(message));
        notifyAll();
    }

    /** Nothing more will come. */
    synchronized void end() {
        ended = true;
        notifyAll();
    }

    /** Drops what is left of earlier requests' bodies. */
    synchronized @Nullable HttpRequest pollRequest() {
        while (!messages.isEmpty()) {
            HttpObject message = remove();
            if (message instanceof HttpRequest request) {
                return request;
            }
            ReferenceCountUtil.release(message);
        }
        return null;
    }

    /** The next part of the current request's body, for the caller to release. */
    synchronized HttpContent takeContent(Duration limit) throws IOException {
        long deadline = System.nanoTime() + limit.toNanos();
        while (messages.isEmpty() && !ended && System.nanoTime() - deadline < 0) {
            try {
                TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
            } catch (InterruptedException e) {
                throw FsException.interrupted();
            }
        }
        if (messages.peek() instanceof HttpContent content
                && content.decoderResult().isSuccess()) {
            remove();
            return content;
        }
        throw new Refusal(400, "The request's body was cut short.");
    }

    synchronized void clear() {
        while (!messages.isEmpty()) {
            ReferenceCountUtil.release(remove());
        }
    }

    private HttpObject remove() {
        HttpObject message = messages.remove();
        account(-weight(message));
        return message;
    }

    private void account(long change) {
        bytes += change;
        // Decided on the event loop, so that stopping and resuming cannot overtake each other.
        if (channel.eventLoop().inEventLoop()) {
            regulate();
        } else if (!ended && !channel.config().isAutoRead() && bytes < FULL_BYTES) {
            channel.eventLoop().execute(this::regulate);
        }
    }

    private synchronized void regulate() {
        channel.config().setAutoRead(bytes < FULL_BYTES);
    }

    /** A request that waits its turn all but fills the inbox. */
    private static long weight(HttpObject message) {
        return message instanceof HttpContent part
                ? BYTES_PER_PART + part.content().readableBytes()
                : FULL_BYTES - 1;
    }
}
