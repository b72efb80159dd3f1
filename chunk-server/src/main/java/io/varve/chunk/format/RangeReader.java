package io.varve.chunk.format;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.DefaultFileRegion;
import io.netty.util.ReferenceCounted;
import io.varve.protocol.chunk.Checksums;
import io.varve.protocol.error.FsException;
import io.varve.protocol.rpc.Reply;
import io.varve.protocol.rpc.Transport;
import io.varve.protocol.wire.Code;
import io.varve.protocol.wire.Piece;
import io.varve.protocol.wire.ReadReply;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads one range of a chunk file, widened to whole blocks. Checking the bytes is up to whoever receives them. */
public final class RangeReader {
    /** Below this, a copy costs less than a system call of its own. */
    private static final int LARGE_BYTES = 64 << 10;
    /** Blocks that lie this close to their checksums and to each other are read together. */
    private static final int NEAR_BYTES = 8 << 10;

    /** For the headers and short blocks of a few frames, so that an encrypted read's buffer seldom has to grow. */
    private static final int SPARE_BLOCKS = 32;

    private final ChunkFile file;
    private final BlockCipher.@Nullable Pass decryption;
    private final List<Frame.Blocks> wanted = new ArrayList<>();
    private final ReadReply.Builder reply = ReadReply.newBuilder();

    /** A reply whose payload the receiver releases. */
    public record Regions(ReadReply header, List<ReferenceCounted> payload) {}

    public RangeReader(ChunkFile file, long offset, int length, boolean skipGone) throws FsException {
        this.file = file;
        BlockCipher cipher = file.key().cipher();
        decryption = cipher == null ? null : cipher.begin();
        for (Frame frame : file.frames(offset, offset + length)) {
            if (!frame.isGone()) {
                wanted.add(frame.blocks(offset, offset + length));
            } else if (!skipGone) {
                throw FsException.of(
                        Code.RANGE_GONE,
                        "Bytes %d to %d of chunk %016x have been reclaimed.",
                        frame.offset(),
                        frame.end(),
                        file.key().chunk());
            }
        }
    }

    /** Whether {@link #toRegions} is possible, and pays. */
    public boolean hasLargePieces() {
        return decryption == null && !wanted.isEmpty() && bytes() / wanted.size() >= LARGE_BYTES;
    }

    public int bytes() {
        return wanted.stream().mapToInt(Frame.Blocks::length).sum();
    }

    /** Reads into a pooled buffer, which the caller releases. */
    public Reply<ReadReply> toBuffer() throws FsException {
        int room = decryption == null ? 0 : (Checksums.blocks(bytes()) + SPARE_BLOCKS) * BlockCipher.OVERHEAD_BYTES;
        ByteBuf payload = Transport.BUFFERS.directBuffer(bytes() + room);
        try {
            for (int first = 0; first < wanted.size(); ) {
                if (decryption != null) {
                    first = decryptRun(decryption, first, payload);
                    continue;
                }
                int end = endOfRun(first);
                if (end > first) {
                    readRun(wanted.subList(first, end), payload);
                    first = end;
                } else {
                    Frame.Blocks blocks = wanted.get(first++);
                    readChecksums(blocks);
                    fill(payload, blocks.dataPosition(), blocks.length());
                }
            }
            return new Reply<>(reply.build(), payload);
        } catch (IOException e) {
            payload.release();
            throw unreadable(e);
        }
    }

    /**
     * Leaves the data in the file, for the kernel to send. It passes through the sink first, which copies nothing but
     * fills the page cache: the event loop then neither waits for the disk nor meets its errors in mid-reply.
     */
    public Regions toRegions(FileChannel sink) throws FsException {
        try {
            for (Frame.Blocks blocks : wanted) {
                readChecksums(blocks);
                for (long at = blocks.dataPosition(); at < blocks.endPosition(); ) {
                    long step = file.channel().transferTo(at, blocks.endPosition() - at, sink);
                    if (step <= 0) {
                        throw new EOFException("the file is cut short");
                    }
                    at += step;
                }
            }
        } catch (IOException e) {
            throw unreadable(e);
        }
        return new Regions(
                reply.build(),
                wanted.stream()
                        .<ReferenceCounted>map(blocks -> new SharedRegion(file, blocks))
                        .toList());
    }

    /** Reads as many pieces at once as lie within a frame's length of the first. Returns the number of the next. */
    private int decryptRun(BlockCipher.Pass pass, int first, ByteBuf payload) throws IOException {
        long start = wanted.get(first).dataPosition();
        int end = first + 1;
        while (end < wanted.size() && wanted.get(end).endPosition() - start <= Checksums.MAX_FRAME_BYTES) {
            end++;
        }
        int length = (int) (wanted.get(end - 1).endPosition() - start);
        // Into the payload itself, which spares a second buffer: each block then moves down to its place.
        int index = payload.ensureWritable(length).writerIndex();
        FileBytes.read(file.channel(), start, payload.nioBuffer(index, length));
        for (Frame.Blocks blocks : wanted.subList(first, end)) {
            reply.addPieces(pass.decrypt(blocks, payload, index + (int) (blocks.dataPosition() - start), payload));
        }
        return end;
    }

    private int endOfRun(int first) {
        int end = first;
        for (long at = wanted.get(first).checksumPosition(); end < wanted.size(); end++) {
            Frame.Blocks next = wanted.get(end);
            if (next.length() >= LARGE_BYTES || next.dataPosition() - at > NEAR_BYTES) {
                break;
            }
            at = next.endPosition();
        }
        return end;
    }

    private void readRun(List<Frame.Blocks> run, ByteBuf payload) throws IOException {
        long start = run.get(0).checksumPosition();
        int length = (int) (run.get(run.size() - 1).endPosition() - start);
        ByteBuf span = Transport.BUFFERS.directBuffer(length);
        try {
            fill(span, start, length);
            for (Frame.Blocks blocks : run) {
                addPiece(blocks, span, (int) (blocks.checksumPosition() - start));
                payload.writeBytes(span, (int) (blocks.dataPosition() - start), blocks.length());
            }
        } finally {
            span.release();
        }
    }

    private void readChecksums(Frame.Blocks blocks) throws IOException {
        byte[] stored = new byte[Checksums.blocks(blocks.length()) * Integer.BYTES];
        FileBytes.read(file.channel(), blocks.checksumPosition(), ByteBuffer.wrap(stored));
        addPiece(blocks, Unpooled.wrappedBuffer(stored), 0);
    }

    private void addPiece(Frame.Blocks blocks, ByteBuf stored, int index) {
        Piece.Builder piece = Piece.newBuilder().setOffset(blocks.offset()).setLength(blocks.length());
        for (int block = 0; block < Checksums.blocks(blocks.length()); block++) {
            long blockOffset = blocks.offset() + (long) block * Checksums.BLOCK_BYTES;
            piece.addChecksums(file.key().mask(stored.getInt(index + block * Integer.BYTES), blockOffset));
        }
        reply.addPieces(piece);
    }

    private void fill(ByteBuf target, long position, int length) throws IOException {
        FileBytes.read(file.channel(), position, target.nioBuffer(target.writerIndex(), length));
        target.writerIndex(target.writerIndex() + length);
    }

    private FsException unreadable(IOException cause) {
        return cause instanceof ClosedChannelException
                ? FsException.from(cause)
                : FsException.of(
                        Code.CHUNK_DAMAGED,
                        "The copy of chunk %016x cannot be read: %s.",
                        file.key().chunk(),
                        cause.getMessage());
    }

    /** Keeps the file open until it has been sent, and leaves the closing to the file's last user. */
    private static final class SharedRegion extends DefaultFileRegion {
        private final ChunkFile owner;

        SharedRegion(ChunkFile owner, Frame.Blocks blocks) {
            super(owner.channel(), blocks.dataPosition(), blocks.length());
            this.owner = owner;
            owner.retain();
        }

        @Override
        protected void deallocate() {
            owner.release();
        }
    }
}
