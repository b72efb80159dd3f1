package io.varve.daemon.http;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.util.ReferenceCountUtil;
import java.io.IOException;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hands a connection's requests to a worker, one at a time. All of it runs on the event loop. */
final class HttpConnection extends ChannelInboundHandlerAdapter {
    private static final Logger LOG = LoggerFactory.getLogger(HttpConnection.class);
    /** The time allowed for writing the last response and receiving the next request's headers. */
    private static final long IDLE_LIMIT_SECONDS = 60;

    private final Channel channel;
    private final RequestQueue queue;
    private final HttpServer.Handler handler;
    private final Executor workers;
    private final Set<Channel> idle;
    private boolean busy;
    private boolean working;
    private @Nullable Future<?> closing;

    HttpConnection(Channel channel, HttpServer.Handler handler, Executor workers, Set<Channel> idle) {
        this.idle = idle;
        this.channel = channel;
        this.handler = handler;
        this.workers = workers;
        queue = new RequestQueue(channel);
        startIdleTimer();
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        queue.add((HttpObject) message);
        next();
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        stopIdleTimer();
        queue.end();
        if (!working) {
            queue.clear();
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        LOG.debug("Closing {}: {}", channel.remoteAddress(), cause.toString());
        context.close();
    }

    private void next() {
        HttpRequest request = busy ? null : queue.pollRequest();
        if (request == null) {
            return;
        }
        busy = true;
        working = true;
        stopIdleTimer();
        Exchange exchange = new Exchange(channel, request, queue);
        ReferenceCountUtil.release(request);
        try {
            workers.execute(() -> {
                try {
                    serve(exchange);
                } finally {
                    if (!channel.eventLoop().isShuttingDown()) {
                        channel.eventLoop().execute(() -> finish(exchange));
                    }
                }
            });
        } catch (RejectedExecutionException e) {
            exchange.sendText(503, "The server is busy; try again.");
            finish(exchange);
        }
    }

    private void serve(Exchange exchange) {
        try {
            exchange.requireWellFormed();
            handler.handle(exchange);
        } catch (HttpException refusal) {
            exchange.sendText(refusal.status(), String.valueOf(refusal.getMessage()));
        } catch (IOException | RuntimeException e) {
            // The URL is not logged, since it may contain a token.
            LOG.error("A request failed", e);
            exchange.sendText(500, "The request failed; the server's log says why.");
        }
    }

    private void finish(Exchange exchange) {
        working = false;
        queue.setStreaming(false);
        if (!channel.isActive()) {
            queue.clear();
            return;
        }
        startIdleTimer();
        exchange.lastWrite().addListener(written -> {
            if (written.isSuccess() && exchange.leavesConnectionUsable()) {
                busy = false;
                next();
            } else {
                channel.close();
            }
        });
    }

    private void startIdleTimer() {
        idle.add(channel);
        closing = channel.eventLoop().schedule(() -> channel.close(), IDLE_LIMIT_SECONDS, TimeUnit.SECONDS);
    }

    private void stopIdleTimer() {
        idle.remove(channel);
        if (closing != null) {
            closing.cancel(false);
        }
    }
}
