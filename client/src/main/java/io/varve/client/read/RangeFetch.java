package io.varve.client.read;

import io.netty.buffer.ByteBuf;
import io.netty.util.AbstractReferenceCounted;
import io.netty.util.ReferenceCounted;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.error.Waits;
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
    void copyTo(ByteBuffer target, long from, long to) throws FsException {
        ByteBuffer out = target.slice();
        long at = from;
        // Those that turn out not to be in memory are then fetched side by side.
        parts.forEach(Part::start);
        for (Part part : parts) {
            long first = Math.max(at, part.fileOffset);
            long last = Math.min(to, part.fileOffset + part.length);
            if (first < last) {
                out.put(ZEROS.slice(0, (int) (first - at)));
                ByteBuf bytes = Waits.await(part.bytes());
                for (ByteBuffer piece : bytes.nioBuffers((int) (first - part.fileOffset), (int) (last - first))) {
                    out.put(piece);
                }
                at = last;
            }
        }
        out.put(ZEROS.slice(0, (int) (to - at)));
        target.position(target.position() + out.position());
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
