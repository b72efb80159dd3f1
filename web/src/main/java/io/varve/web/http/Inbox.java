package io.varve.web.http;

import io.netty.channel.Channel;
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
    /** So that a flood of tiny requests fills it too. */
    private static final long BYTES_PER_MESSAGE = 4096;

    private final Channel channel;
    private final Deque<HttpObject> messages = new ArrayDeque<>();
    private long bytes;
    private boolean ended;

    Inbox(Channel channel) {
        this.channel = channel;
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

    private static long weight(HttpObject message) {
        return BYTES_PER_MESSAGE
                + (message instanceof HttpContent part ? part.content().readableBytes() : 0);
    }
}
