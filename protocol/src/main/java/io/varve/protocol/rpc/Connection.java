package io.varve.protocol.rpc;

import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import io.netty.buffer.ByteBuf;
import io.varve.protocol.identity.Peer;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/**
 * An authenticated connection on which either end may call the other. Messages leave in the order in which they were
 * handed over, whichever threads did that, and futures complete on the event loop in order of arrival.
 *
 * <p>A peer that goes silent while it owes an answer is cut off within seconds. A call's own limit is on lack of
 * progress, so it can be generous.
 */
public interface Connection extends AutoCloseable {
    Peer peer();

    /** Whether this is a Unix socket, on which files can be sent without passing through the JVM. */
    boolean isLocal();

    boolean isOpen();

    /** Whether a reply is arriving piece by piece, so that what waits behind it is waiting for the link and not the peer. */
    boolean isReceivingReply();

    CompletableFuture<Void> closed();

    /** Fails with UNREACHABLE if the connection breaks or the limit passes. */
    default <T> CompletableFuture<T> call(MessageLite header, Parser<T> parser, Duration limit) {
        return call(header, parser, limit, new CompletableFuture<>());
    }

    /** Completes the given future, so that what already depends on it runs in order of arrival. */
    <T> CompletableFuture<T> call(MessageLite header, Parser<T> parser, Duration limit, CompletableFuture<T> answer);

    /** A call with raw bytes either way. It takes over the payload. */
    <T> CompletableFuture<Reply<T>> exchange(MessageLite header, ByteBuf payload, Parser<T> parser, Duration limit);

    /** Closes after what has already been handed over. */
    @Override
    void close();
}
