package io.varve.chunk.format;

import io.netty.buffer.ByteBuf;
import java.nio.ByteBuffer;
import java.util.List;

/** Bytes on their way into a chunk file, with checksums that are known to be theirs. */
public record NewFrame(int length, List<Integer> checksums, List<ByteBuffer> data) {
    /** Shares the buffer's memory, so the buffer must outlive the writing. */
    public static NewFrame of(ByteBuf bytes, int index, int length, List<Integer> checksums) {
        return new NewFrame(length, checksums, List.of(bytes.nioBuffers(index, length)));
    }
}
