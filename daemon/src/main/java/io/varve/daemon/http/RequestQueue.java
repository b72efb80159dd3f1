package io.varve.daemon.http;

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

/** The decoded HTTP messages of a connection that are not yet consumed. While it is full, the socket is not read. */
final class RequestQueue {
    private static final int FULL_BYTES = 512 << 10;
    // One read can decode into hundreds of messages, so reads stay small until a handler has authenticated the request
    // and asked for its body.
    private static final int SMALL_READ_BYTES = 2 << 10;
    private static final int LARGE_READ_BYTES = 64 << 10;
    /** The overhead charged for each part, since even a small one keeps its whole read buffer alive. */
    private static final long BYTES_PER_PART = 16 << 10;

    private final Channel channel;
    private final Deque<HttpObject> messages = new ArrayDeque<>();
    private long bytes;
    private boolean ended;
    private volatile boolean streaming;

    RequestQueue(Channel channel) {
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

    /** Records that the connection has closed. */
    synchronized void end() {
        ended = true;
        notifyAll();
    }

    /** The next request, or null. Unread parts of earlier requests' bodies are discarded. */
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
        throw new HttpException(400, "The request's body was cut short.");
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
        // Auto-read is switched only on the event loop, so that a pause and a resume cannot be reordered.
        if (channel.eventLoop().inEventLoop()) {
            regulate();
        } else if (!ended && !channel.config().isAutoRead() && bytes < FULL_BYTES) {
            channel.eventLoop().execute(this::regulate);
        }
    }

    private synchronized void regulate() {
        channel.config().setAutoRead(bytes < FULL_BYTES);
    }

    /** A pipelined request counts as almost the whole capacity, so that little can queue behind it. */
    private static long weight(HttpObject message) {
        return message instanceof HttpContent part
                ? BYTES_PER_PART + part.content().readableBytes()
                : FULL_BYTES - 1;
    }
}
