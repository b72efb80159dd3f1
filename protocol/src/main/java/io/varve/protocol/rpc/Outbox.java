package io.varve.protocol.rpc;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.unix.DomainSocketChannel;
import io.netty.util.ReferenceCounted;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * Sends a connection's messages in the order in which they were handed over, and never blocks. On a busy Unix socket the
 * sender's own thread writes a small one, since waking the event loop costs more than the write.
 */
final class Outbox {
    /** So that brief commands never pay for loading jnr-ffi. */
    private static final int SMALL_MESSAGES_WHEN_BUSY = 256;

    private final Channel channel;

    private @Nullable SecondDescriptor shortCut;
    private int smallMessages;
    /** Handed to the event loop, and not yet written whole. Nothing may overtake them. */
    private int backlog;
    /** Those of them that the event loop has not seen yet. */
    private int unseen;

    Outbox(Channel channel) {
        this.channel = channel;
        channel.closeFuture().addListener(ignored -> closeShortCut());
    }

    /**
     * Takes over the payload. Returns true if the message has left already; otherwise the task runs on the event loop
     * when it has, or when the connection has failed.
     */
    synchronized boolean send(byte[] head, List<? extends ReferenceCounted> payload, Runnable whenLeft) {
        ReferenceCounted only = payload.isEmpty() ? Unpooled.EMPTY_BUFFER : payload.get(0);
        int headWritten = 0;
        if (payload.size() <= 1 && only instanceof ByteBuf bytes && SecondDescriptor.isSmall(head, bytes)) {
            int written = shortCut == null || backlog > 0 ? 0 : shortCut.write(head, bytes);
            if (written == head.length + bytes.readableBytes()) {
                bytes.release();
                return true;
            }
            headWritten = Math.min(written, head.length);
            bytes.skipBytes(written - headWritten);
            smallMessages++;
        }
        ByteBuf rest = Unpooled.wrappedBuffer(head, headWritten, head.length - headWritten);
        backlog++;
        try {
            channel.eventLoop().execute(() -> write(rest, payload, whenLeft));
            unseen++;
        } catch (RejectedExecutionException shutDown) {
            payload.forEach(ReferenceCounted::release);
        }
        return false;
    }

    /** Runs the task on the event loop after what has been handed over. Nothing later leaves before it has run. */
    synchronized void finishWith(Runnable closing) {
        backlog++;
        try {
            channel.eventLoop().execute(() -> {
                channel.flush();
                closing.run();
            });
        } catch (RejectedExecutionException shutDown) {
            // The event loop closed its channels as it stopped.
        }
    }

    private void write(ByteBuf head, List<? extends ReferenceCounted> payload, Runnable whenLeft) {
        // Without it, the peer would take the payload for a frame.
        ChannelFuture written = channel.write(head).addListener(ChannelFutureListener.CLOSE_ON_FAILURE);
        for (ReferenceCounted part : payload) {
            written = channel.write(part);
        }
        written.addListener(result -> {
            if (result.isSuccess()) {
                synchronized (this) {
                    backlog--;
                }
            } else {
                // Half a frame would put the stream out of step.
                channel.close();
            }
            whenLeft.run();
        });
        // What is handed over together leaves in one system call.
        if (seeOne() || !channel.isWritable()) {
            channel.flush();
        }
        openShortCutIfBusy();
    }

    /** Returns whether it was the last. */
    private synchronized boolean seeOne() {
        return --unseen == 0;
    }

    private synchronized void openShortCutIfBusy() {
        if (shortCut == null
                && smallMessages >= SMALL_MESSAGES_WHEN_BUSY
                && channel instanceof DomainSocketChannel local) {
            smallMessages = 0;
            shortCut = SecondDescriptor.of(local);
        }
    }

    private synchronized void closeShortCut() throws IOException {
        SecondDescriptor open = shortCut;
        shortCut = null;
        if (open != null) {
            open.close();
        }
    }
}
