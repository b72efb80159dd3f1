package io.varve.protocol.rpc;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.unix.DomainSocketChannel;
import io.netty.util.ReferenceCounted;
import io.varve.protocol.error.FsException;
import io.varve.protocol.identity.Peer;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Empty;
import io.varve.protocol.wire.Failure;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A connection on a Netty channel.
 *
 * <p>An end that is working on a call says so twice a second. That tells a frozen peer from a slow disk: silence closes
 * the connection within seconds, while a call's own time limit can be generous.
 *
 * <p>That limit is on lack of progress. It starts again whenever bytes of the call or of its answer arrive, or those of
 * an earlier call, behind which it may be queued. So a slow link fails no call, and since a call has only so many before
 * it, every wait ends.
 */
final class NettyConnection implements Connection {
    private static final Logger LOG = LoggerFactory.getLogger(Connection.class);
    private static final long TICK_MILLIS = 500;
    /** Counted in ticks rather than on a clock, so that a pause of this process is not blamed on the peer. */
    private static final int MAX_SILENT_TICKS = 6;

    private final Channel channel;
    private final String description;
    private final Peer peer;
    private final Service service;
    private final int maxCallsInProgress;
    private final CompletableFuture<Void> closed = new CompletableFuture<>();
    private final Outbox outbox;
    private final Map<Long, Pending<?>> pending = new ConcurrentHashMap<>();
    private final AtomicInteger callsInProgress = new AtomicInteger();
    private final AtomicLong lastId = new AtomicLong();
    private final AtomicLong ticks = new AtomicLong();
    private volatile boolean spokeSinceTick;
    /** When a read last ended within a reply; long ago if the latest did not. */
    private volatile long midReplyTick = -MAX_SILENT_TICKS;

    private volatile @Nullable FsException closeReason;

    // The rest belongs to the event loop.
    private final FrameReader reader = new FrameReader();
    private final Deque<Frame> waitingCalls = new ArrayDeque<>();
    private int silentTicks;
    private boolean heardSinceTick;
    /** The earliest call that has made progress since the last tick. */
    private long advancedSinceTick = Long.MAX_VALUE;

    private record Pending<T>(Parser<T> parser, CompletableFuture<Reply<T>> future, long startTick, Duration limit) {
        Pending<T> restartedAt(long tick) {
            return new Pending<>(parser, future, tick, limit);
        }

        boolean isLateAt(long tick) {
            return tick - startTick > limit.toMillis() / TICK_MILLIS;
        }
    }

    /** Runs on the channel's event loop. */
    NettyConnection(Channel channel, String description, Peer peer, Service service, int maxCallsInProgress) {
        this.channel = channel;
        this.description = description;
        this.peer = peer;
        this.service = service;
        this.maxCallsInProgress = maxCallsInProgress;
        outbox = new Outbox(channel);
        channel.pipeline().addLast(new Inbound());
        Future<?> ticker =
                channel.eventLoop().scheduleWithFixedDelay(this::tick, TICK_MILLIS, TICK_MILLIS, TimeUnit.MILLISECONDS);
        channel.closeFuture().addListener(ignored -> {
            ticker.cancel(false);
            // TLS closes the channel first and only then says why.
            enqueue(this::onClosed, this::onClosed);
        });
    }

    @Override
    public Peer peer() {
        return peer;
    }

    @Override
    public boolean isLocal() {
        return channel instanceof DomainSocketChannel;
    }

    @Override
    public boolean isOpen() {
        return channel.isOpen();
    }

    @Override
    public boolean isReceivingReply() {
        return ticks.get() - midReplyTick <= 2;
    }

    @Override
    public CompletableFuture<Void> closed() {
        return closed;
    }

    @Override
    public <T> CompletableFuture<T> call(
            MessageLite header, Parser<T> parser, Duration limit, CompletableFuture<T> answer) {
        CompletableFuture<Reply<T>> reply = new CompletableFuture<>();
        reply.whenComplete((received, failure) -> {
            if (failure != null) {
                answer.completeExceptionally(failure);
            } else {
                received.payload().release();
                answer.complete(received.header());
            }
        });
        start(header, List.of(), parser, limit, reply);
        return answer;
    }

    @Override
    public <T> CompletableFuture<Reply<T>> exchange(
            MessageLite header, ByteBuf payload, Parser<T> parser, Duration limit) {
        CompletableFuture<Reply<T>> reply = new CompletableFuture<>();
        start(header, List.of(payload), parser, limit, reply);
        return reply;
    }

    @Override
    public void close() {
        outbox.finishWith(channel::close);
    }

    @Override
    public String toString() {
        return description;
    }

    private void answer(Frame.Kind kind, long id, MessageLite header, List<? extends ReferenceCounted> payload) {
        // A call stays in progress until its answer has left, so a peer that does not read is not served.
        if (send(kind, id, header, payload, this::endCall)) {
            endCall();
        }
    }

    private void endCall() {
        if (callsInProgress.getAndDecrement() >= maxCallsInProgress) {
            enqueue(this::dispatch, () -> {});
        }
    }

    private <T> void start(
            MessageLite header,
            List<ByteBuf> payload,
            Parser<T> parser,
            Duration limit,
            CompletableFuture<Reply<T>> reply) {
        long id = lastId.incrementAndGet();
        pending.put(id, new Pending<>(parser, reply, ticks.get(), limit));
        send(Frame.Kind.CALL, id, header, payload, () -> {});
        // If it is open now, its closing will find this call.
        if (!channel.isOpen()) {
            enqueue(this::failPending, this::failPending);
        }
    }

    private void enqueue(Runnable task, Runnable ifShutDown) {
        try {
            channel.eventLoop().execute(task);
        } catch (RejectedExecutionException e) {
            ifShutDown.run();
        }
    }

    private boolean send(
            Frame.Kind kind, long id, MessageLite header, List<? extends ReferenceCounted> payload, Runnable whenLeft) {
        spokeSinceTick = true;
        return outbox.send(Frame.head(kind, id, header, payload), payload, whenLeft);
    }

    private void receive(Frame frame) throws IOException {
        if (frame.kind() == Frame.Kind.CALL) {
            waitingCalls.add(frame);
            dispatch();
            return;
        }
        if (frame.id() != 0) {
            advancedSinceTick = Math.min(advancedSinceTick, Math.abs(frame.id()));
        }
        Pending<?> call = pending.get(frame.id());
        if (frame.kind() == Frame.Kind.REPLY && call != null) {
            complete(call, frame);
        } else {
            frame.payload().release();
            if (frame.kind() == Frame.Kind.FAILURE) {
                FsException failure = new FsException(Failure.parseFrom(frame.header()));
                if (frame.id() == 0) {
                    abort(failure);
                } else if (call != null) {
                    call.future().completeExceptionally(failure);
                }
            }
        }
        pending.remove(frame.id());
    }

    private static <T> void complete(Pending<T> call, Frame frame) throws InvalidProtocolBufferException {
        boolean taken = false;
        try {
            taken = call.future().complete(new Reply<>(call.parser().parseFrom(frame.header()), frame.payload()));
        } finally {
            if (!taken) {
                frame.payload().release();
            }
        }
    }

    private void dispatch() {
        while (callsInProgress.get() < maxCallsInProgress && !waitingCalls.isEmpty()) {
            Frame frame = waitingCalls.remove();
            long id = frame.id();
            Call call = new Call(
                    this,
                    frame.header(),
                    frame.payload(),
                    (failed, header, payload) ->
                            answer(failed ? Frame.Kind.FAILURE : Frame.Kind.REPLY, id, header, payload));
            callsInProgress.incrementAndGet();
            try {
                service.handle(call);
            } catch (IOException e) {
                call.fail(e);
            } catch (RuntimeException e) {
                LOG.error("A call from {} failed", description, e);
                call.fail(e);
            }
        }
        channel.config().setAutoRead(waitingCalls.isEmpty());
    }

    private void tick() {
        long now = ticks.incrementAndGet();
        long arrivingCall = heardSinceTick ? reader.arriving(Frame.Kind.CALL) : 0;
        long arrivingReply = heardSinceTick ? reader.arriving(Frame.Kind.REPLY) : 0;
        boolean working = callsInProgress.get() > 0 || arrivingReply != 0;
        if ((arrivingCall != 0 || (working && !spokeSinceTick)) && channel.isWritable()) {
            send(Frame.Kind.BUSY, -arrivingCall, Empty.getDefaultInstance(), List.of(), () -> {});
        }
        long advanced = arrivingReply == 0 ? advancedSinceTick : Math.min(advancedSinceTick, arrivingReply);
        advancedSinceTick = Long.MAX_VALUE;
        pending.replaceAll((id, call) -> id >= advanced ? call.restartedAt(now) : call);
        silentTicks = heardSinceTick || pending.isEmpty() || !waitingCalls.isEmpty() ? 0 : silentTicks + 1;
        heardSinceTick = false;
        spokeSinceTick = false;
        if (silentTicks >= MAX_SILENT_TICKS) {
            abort(FsException.of(Code.UNREACHABLE, "%s has gone silent.", description));
        }
        if (!pending.isEmpty()) {
            failLateCalls(now);
        }
    }

    private void failLateCalls(long now) {
        List<Long> late = pending.entrySet().stream()
                .filter(entry -> entry.getValue().isLateAt(now))
                .map(Map.Entry::getKey)
                .toList();
        for (long id : late) {
            Pending<?> call = pending.remove(id);
            if (call != null) {
                call.future()
                        .completeExceptionally(FsException.of(
                                Code.UNREACHABLE,
                                "%s did not answer within %d s.",
                                description,
                                call.limit().toSeconds()));
            }
        }
    }

    private void abort(FsException reason) {
        if (closeReason == null) {
            closeReason = reason;
        }
        // From the pipeline's head, so that TLS does not wait to say goodbye to a peer that is not listening.
        channel.pipeline().firstContext().close();
    }

    private FsException reasonForClosing() {
        return closeReason != null
                ? closeReason
                : FsException.of(Code.UNREACHABLE, "The connection to %s has closed.", description);
    }

    private void onClosed() {
        reader.release();
        waitingCalls.forEach(frame -> frame.payload().release());
        waitingCalls.clear();
        closed.complete(null);
        failPending();
    }

    private void failPending() {
        for (long id : List.copyOf(pending.keySet())) {
            Pending<?> call = pending.remove(id);
            if (call != null) {
                call.future().completeExceptionally(reasonForClosing());
            }
        }
    }

    private final class Inbound extends ChannelInboundHandlerAdapter {
        private boolean outOfStep;

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) throws IOException {
            if (closed.isDone() || outOfStep) {
                ((ByteBuf) message).release();
                return;
            }
            heardSinceTick = true;
            reader.add((ByteBuf) message);
            for (Frame frame = reader.next(); frame != null; frame = reader.next()) {
                receive(frame);
            }
            midReplyTick = reader.arriving(Frame.Kind.REPLY) != 0 ? ticks.get() : -MAX_SILENT_TICKS;
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            if (cause instanceof FsException malformed) {
                LOG.warn("Dropping {}: {}", description, malformed.getMessage());
                outOfStep = true;
                send(Frame.Kind.FAILURE, 0, malformed.failure(), List.of(), () -> {});
                outbox.finishWith(() -> abort(malformed));
            } else {
                abort(TlsHandshake.explain(description, cause));
            }
        }
    }
}
