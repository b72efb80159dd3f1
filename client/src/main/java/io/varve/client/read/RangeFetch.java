package io.varve.client.read;

import io.netty.buffer.ByteBuf;
import io.netty.util.AbstractReferenceCounted;
import io.netty.util.ReferenceCounted;
import io.varve.client.async.Async;
import io.varve.client.async.Waiter;
import io.varve.protocol.chunk.Checksums;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A range of one version of a file, on its way from the chunk servers. What no part covers is a hole. */
final class RangeFetch extends AbstractReferenceCounted {
    private static final ByteBuffer ZEROS =
            ByteBuffer.allocate(Checksums.MAX_FRAME_BYTES).asReadOnlyBuffer();

    final long end;
    final long version;
    /** Some of its bytes were known to be bad on every copy. */
    final boolean touchesLost;

    private final List<Part> parts;
    private final Runnable onRelease;

    /** Bytes of one extent, which are fetched once, at the latest when they are needed. */
    static final class Part {
        private final long fileOffset;
        private final int length;
        private final Supplier<CompletableFuture<ByteBuf>> fetch;
        private @Nullable CompletableFuture<ByteBuf> bytes;

        Part(long fileOffset, int length, Supplier<CompletableFuture<ByteBuf>> fetch) {
            this.fileOffset = fileOffset;
            this.length = length;
            this.fetch = fetch;
        }

        Part start() {
            bytes();
            return this;
        }

        private synchronized CompletableFuture<ByteBuf> bytes() {
            if (bytes == null) {
                bytes = fetch.get();
            }
            return bytes;
        }

        private synchronized void release() {
            if (bytes != null) {
                bytes.thenAccept(ByteBuf::release);
            }
        }
    }

    RangeFetch(long end, long version, List<Part> parts, boolean touchesLost, Runnable onRelease) {
        this.end = end;
        this.version = version;
        this.parts = parts;
        this.touchesLost = touchesLost;
        this.onRelease = onRelease;
    }

    /** Puts the file's bytes [from, to) into the target, whose position moves only if all of them are there. */
    CompletableFuture<Void> copyTo(Waiter waiter, ByteBuffer target, long from, long to) {
        ByteBuffer out = target.slice();
        // Parts that were to be read in place may need a server after all, and are then fetched side by side.
        parts.forEach(Part::start);
        return Async.forEach(parts, part -> {
                    long first = Math.max(from, part.fileOffset);
                    long last = Math.min(to, part.fileOffset + part.length);
                    if (first >= last) {
                        return Async.done();
                    }
                    return waiter.awaitShared(part.bytes()).thenAccept(bytes -> {
                        fillWithZeros(out, first - from);
                        for (ByteBuffer piece :
                                bytes.nioBuffers((int) (first - part.fileOffset), (int) (last - first))) {
                            out.put(piece);
                        }
                    });
                })
                .thenRun(() -> {
                    fillWithZeros(out, to - from);
                    target.position(target.position() + out.position());
                });
    }

    private static void fillWithZeros(ByteBuffer out, long upTo) {
        out.put(ZEROS.slice(0, (int) upTo - out.position()));
    }

    @Override
    protected void deallocate() {
        parts.forEach(Part::release);
        onRelease.run();
    }

    @Override
    public ReferenceCounted touch(Object hint) {
        return this;
    }
}
